"""Makes a `Recording` of what was compiled into each test program, and of what probes saw."""

import os
from collections import defaultdict

from tar_toolkit.runners import SOMEWHERE, Footprint, Job, Recording, within

from ..messages import Artifact
from .attempts import Attempt
from .layout import Layout
from .recorder import Recorder, Thread
from .results import Ran

_COMPILERS = ("rustc", "rustdoc", "build-script-build")


def recording_of(job: Job, done: Attempt, layout: Layout | None, recorder: Recorder) -> Recording:
    """Put together what is known of a run. It blocks.

    Args:
        layout: Without it, every package counts as a part of every program.
    """
    recording = Recording(languages={"rust"}, knows_reads=False)
    build, tested = _Build(job, done, layout), set[str]()
    for ran in done.ran:
        if tests := list(ran.ids.values()):
            inputs = build.inputs_of(ran)
            tested |= inputs
            sources = {path: {SOMEWHERE} for path in inputs if path.endswith(".rs")}
            read = inputs - sources.keys()
            recording.footprints.append(Footprint(tests, sources, read, is_shared=True))
            recording.seconds |= dict.fromkeys(tests, ran.program.seconds / len(tests))
    if built_only := build.all_inputs - tested:  # No test runs if one of these fails to compile.
        recording.footprints.append(Footprint(read=built_only, is_shared=True))
    _add_probed(recording, build, recorder)
    recording.unmeasured = {
        path: reason
        for path, reason in recorder.unmeasured.items()
        if (path in build.all_inputs if done.has_built else within(path, job.suite.name))
    }
    return recording


def _add_probed(recording: Recording, build: _Build, recorder: Recorder) -> None:
    units: dict[tuple[tuple[str, ...], bool], Footprint] = {}
    reached = defaultdict[str, set[int]](set)
    for thread, by_source in recorder.read().items():
        tests, is_shared = build.tests_of(thread), os.path.basename(thread.program) in _COMPILERS
        unit = units.setdefault((tests, is_shared), Footprint(list(tests), is_shared=is_shared))
        for path, numbers in by_source.items():
            reached[path] |= numbers
            lines = unit.lines.setdefault(path, set())
            lines.update(*(recorder.probes[path][n].lines or {SOMEWHERE} for n in numbers))
    recording.footprints += units.values()
    for path, probes in recorder.probes.items():
        if path in build.all_inputs and path not in recorder.unmeasured:
            lines = recording.code_lines[path] = set()
            for number, probe in enumerate(probes):
                lines |= probe.lines if number in reached[path] else probe.lines | probe.later_lines


class _Build:
    """Which files and tests belong to which program. Paths are from the workspace's root."""

    def __init__(self, job: Job, done: Attempt, layout: Layout | None) -> None:
        self._root, self._project, self._layout = done.seen_at, job.suite.name, layout
        self._built = [
            (one, self._folder(one), inputs | self._inside({one.manifest}))
            for one, inputs in done.built
        ]
        self._programs = {
            os.path.basename(ran.program.path): ran for ran in done.ran if ran.program.path
        }
        self._docs = [ran for ran in done.ran if ran.program.crate]
        self._settings = self._inside({"Cargo.toml", "Cargo.lock"})
        self.all_inputs = {path for _, _, inputs in self._built for path in inputs}

    def inputs_of(self, ran: Ran) -> set[str]:
        """The files that went into a program, or into those of the project that it may start."""
        found, folder, is_outer = set(self._settings), self._documented(ran), False
        name = os.path.basename(ran.program.path or "")
        for one, package, inputs in self._built:
            if one.program and os.path.basename(one.program) == name:
                found |= inputs
                folder, is_outer = package, not {"test", "bench"}.isdisjoint(one.kinds)
        parts = [part for part in self._built if not part[0].is_test]
        packages = self._reached_from(folder)
        for one, package, inputs in parts:
            if is_outer and "bin" in one.kinds:
                found |= inputs
                packages |= self._reached_from(package)
        for one, package, inputs in parts:
            if package in packages and {"bin", "example"}.isdisjoint(one.kinds):
                found |= inputs
        return found

    def tests_of(self, thread: Thread) -> tuple[str, ...]:
        """The tests for which a thread may have worked. Empty if it could be any."""
        program, parent = map(os.path.basename, (thread.program, thread.parent))
        if ran := self._programs.get(program):
            test = ran.ids.get(thread.name)  # libtest names a thread after its test.
            return (test,) if test else tuple(ran.ids.values())
        if ran := self._programs.get(parent):
            return tuple(ran.ids.values())
        if "/rustdoctest" in thread.program:
            folder = os.path.relpath(thread.package or self._root, self._root)
            own = [ran for ran in self._docs if self._documented(ran) == folder] or self._docs
            return tuple(test for ran in own for test in ran.ids.values())
        return ()

    def _documented(self, ran: Ran) -> str | None:
        """The folder of the package whose documentation tests these are, if that is known."""
        targets = self._layout.targets if self._layout else ()
        libraries = (target for target in targets if target.kind == "lib")
        named = (one for one in libraries if one.name.replace("-", "_") == ran.program.crate)
        return next((one.folder for one in named), None)

    def _reached_from(self, folder: str | None) -> set[str]:
        every = {package for _, package, _ in self._built}
        if not self._layout or folder is None:
            return every
        reached = self._layout.reached_from(folder)
        # Of a patch, or a package that is no member, the layout does not say who needs it.
        return reached if every <= self._layout.needs.keys() else every

    def _folder(self, artifact: Artifact) -> str:
        return os.path.relpath(os.path.dirname(artifact.manifest), self._root)

    def _inside(self, paths: set[str]) -> set[str]:
        relative = (os.path.relpath(self._root / self._project / p, self._root) for p in paths)
        return {path for path in relative if not path.startswith("../")}
