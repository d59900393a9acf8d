"""Throw-away environments: the user's own, with some packages exchanged."""

import os
import shutil
import sys
from collections.abc import Mapping
from importlib.metadata import PathDistribution
from pathlib import Path

from tar_toolkit.packages import PackageReport, TrialEnvironment, compare_tests, mark_untested
from tarloop import CannotCheck, in_thread

from .resolver import Resolution, Resolver
from .state import State


async def test(
    resolver: Resolver, report: PackageReport, before: Resolution, after: Resolution
) -> PackageReport:
    # The comparison is with the environment as it is, filled up with what it lacks.
    installed = resolver.state.installed
    lacking = {k: v for k, v in before.versions.items() if k not in installed}
    gone = before.versions.keys() - after.versions.keys()
    try:
        old = await _side(resolver, "before", lacking, set())
        new = await _side(resolver, "after", after.versions, gone)
    except CannotCheck as error:
        return mark_untested(report, str(error))
    return await compare_tests(resolver.manager, report, old, new)


async def _side(
    resolver: Resolver, label: str, versions: Mapping[str, str], gone: set[str]
) -> TrialEnvironment:
    state = resolver.state
    pins = {
        name: version
        for name, version in versions.items()
        if name not in resolver.held and state.installed.versions.get(name) != version
    }
    # What the change leaves unneeded goes, unless something undeclared still uses it.
    staying = state.installed.keys() - versions.keys() - gone
    gone = gone - {n.name for k in staying for n in state.installed[k].needs if state.holds(n)}
    linked = [p for p in state.manifest.locals.values() if p.name not in state.installed]
    if not pins and not gone and not (linked and (state.root / "src").is_dir()):
        return TrialEnvironment()
    series = ".".join(state.python.version.split(".")[:2])
    ours = resolver.interpreter == Path(os.path.realpath(sys.executable))
    if ours and series != f"{sys.version_info.major}.{sys.version_info.minor}":
        raise CannotCheck(f"There is no Python {series} outside the project's environment.")
    folder = resolver.scratch / label
    python = folder / "bin" / "python"
    done = await resolver.uv("venv", "--no-project", "--python", resolver.interpreter, folder)
    if pins and not done.returncode:
        listing = resolver.write(f"{name}=={version}" for name, version in pins.items())
        done = await resolver.uv(
            *("pip", "install", "--requirements", listing, "--python", python, "--no-deps"),
            *(
                "--no-build",
                "--no-compile-bytecode",
                "--link-mode",
                "copy",
                *resolver.index.options,
            ),
        )
    if done.returncode:
        raise resolver.manager.unanswered("uv could not install the packages", done.stderr)
    site = next(folder.glob("lib/*/site-packages"))
    await in_thread(lambda: _fill(state, folder, site, pins.keys() | gone))
    # A package of the workspace that is not installed is used where it lies, with no build.
    sources = [
        p.folder / "src" if (p.folder / "src").is_dir() else p.folder for p in linked if p.folder
    ]
    (site / "workspace.pth").write_text("".join(f"{source}\n" for source in sources))
    return TrialEnvironment(environment={"python": python})


def _fill(state: State, folder: Path, site: Path, replaced: set[str]) -> None:
    """Copy in the rest of the user's environment. Links stay links, so none is read through."""
    installed = state.installed
    skipped = {str(installed.paths[name]) for name in replaced if name in installed}
    for path in map(Path, list(skipped)):
        if (files := PathDistribution(path).files) is None:
            raise CannotCheck(f"{path.name} does not list its files, so it cannot be exchanged.")
        skipped |= {os.path.normpath(path.parent / file) for file in files}
    for source in dict.fromkeys(path.resolve() for path in state.python.site_packages):
        _copy(source, site, skipped)
    scripts = state.python.prefix / "bin"
    if state.isolated and not scripts.is_symlink():
        for script in scripts.iterdir():
            target = folder / "bin" / script.name
            if str(script) in skipped or script.is_symlink() or os.path.lexists(target):
                continue
            if script.is_file():
                data = script.read_bytes()
                if data.startswith(b"#!"):
                    data = data.replace(os.fsencode(scripts), os.fsencode(target.parent))
                target.write_bytes(data)
                target.chmod(0o755)


def _copy(source: Path, target: Path, skipped: set[str]) -> None:
    """Folders are made only for files: an empty one would import as a namespace package."""
    if not source.is_dir() or target.is_symlink():
        return
    for entry in os.scandir(source):
        if entry.path in skipped or entry.name == "__pycache__":
            continue
        if entry.is_dir(follow_symlinks=False):
            _copy(Path(entry.path), target / entry.name, skipped)
        elif not os.path.lexists(target / entry.name):
            target.mkdir(parents=True, exist_ok=True)
            shutil.copy2(entry.path, target / entry.name, follow_symlinks=False)
