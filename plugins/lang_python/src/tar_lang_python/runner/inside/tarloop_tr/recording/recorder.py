"""Decides which unit of tests each thing that happens belongs to."""

from __future__ import annotations

import os
import sys

from .. import facts
from . import caches
from .log import Log
from .system import Places, Real, as_text, read, write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType

_RUNNER = b"TARLOOP_TR_RUNNER"
"""Names the file in which the process that runs the tests says where new processes are to log."""
_TOP = "top"
_CALLS_TESTS = frozenset(("pytest_pyfunc_call", "call_fixture_func", "_callTestMethod"))
_IMPORTS = ("_call_with_frames_removed", "exec_module")
_COMPILERS = (b"import numba", b"from numba", b"import triton", b"import taichi")
_FRESH_LOOKS = 3
"""In how many units a function that keeps results gets all that it calls reported anew."""
_MAX_ENTRIES = 1000
"""How many starts of such a function a unit hears of. After that, it may be running at any time."""
_SUSPENDS = 0x20 | 0x80 | 0x200
"""The flags of generators and coroutines."""
_AFTER_ALL_LINES = 1 << 30
"""Stands for loading a source, since its first line may be in a function."""


class Unit:
    """A test, or a stretch of the run that serves several."""

    def __init__(self, name: str, place: str) -> None:
        self.name = name
        self.place = place
        """The folder for the logs of the processes that start in it."""
        self.facts: set[str] = set()
        self.scopes: dict[int, tuple[CodeType, str]] = {}
        """By its `id`, code that ran in it and beneath which all counts for another unit too."""
        self.passing: set[int] = set()
        """The scopes that are dropped once they have ended, as their next start is reported."""
        self.entries: dict[int, int] = {}
        self.is_test = name.startswith(facts.TEST)
        self.seconds = 0.0
        self.state = _process_state() if self.is_test else None


def _process_state() -> object:
    """What a test can leave changed for later ones, outside the project's own objects."""
    try:
        folder = Real.getcwd()
    except OSError:
        folder = ""
    return folder, list(sys.path), Real.environ.copy()


class Recorder:
    """Takes each fact from an observer of code or of effects, and logs it.

    An observer reports a piece of code once, and then not until `rearm` is called. A test's facts
    are written at its end. All others are written at once, as a process may end without warning.
    """

    def __init__(self, folder: str) -> None:
        root, *watched = as_text(read(f"{folder}/{facts.SETTINGS}")).split("\0")
        if not root:
            raise FileNotFoundError(folder)
        self.folder, self.places, self.watched = folder, Places(root), frozenset(watched)
        self.rearm: Callable[[], object] = lambda: None
        self._sources: dict[str, str | None] = {}
        self._texts: dict[str, tuple[list[bytes], bytes]] = {}
        self._keepers: dict[str, str] = {}
        self._looks: dict[str, int] = {}
        runner = as_text(Real.environ.get(_RUNNER))
        self._begin(as_text(read(f"{folder}/{runner}", 100)).strip() or _TOP)
        os.register_at_fork(after_in_child=self._after_fork)

    def _begin(self, place: str) -> None:
        self._log = Log(f"{self.folder}/{place}")
        self._units = [Unit(facts.PROCESS, place)]
        self._logged: set[tuple[str, str]] = set()
        self._entered = 0
        self._since = Real.clock()
        self._log.add(facts.PROCESS, [])

    def _after_fork(self) -> None:
        self._begin(self._units[-1].place)
        self.rearm()

    @property
    def is_for_all(self) -> bool:
        """Whether this process runs tests, so that what it loads in one may serve the others."""
        return self._entered > 0

    def enter(self, name: str) -> Unit:
        """Count all that follows for this unit, until it is left."""
        if not self._entered:
            Real.environ[_RUNNER] = self._log.name.encode()
        self._entered += 1
        unit = Unit(name, f"{self._log.name}-{self._entered:09}")
        self._switch([*self._units, unit])
        return unit

    def leave(self, unit: Unit) -> None:
        """End a unit. In a process that was forked within it, that does nothing."""
        if unit not in self._units:
            return
        if unit.is_test and Real.threads():
            self._note_other_threads()
        self._switch([other for other in self._units if other is not unit])
        found = self._children(unit.place)
        if unit.is_test:
            found += [*unit.facts, f"{facts.SECONDS}{unit.seconds:.6f}"]
            found += [facts.LEFT_STATE] * (unit.state != _process_state())
        if found:
            self._log.add(unit.name, found)

    def _note_other_threads(self) -> None:
        """A thread from an earlier test can serve this one without entering its function again."""
        for thread, top in Real.frames().items():
            frame = None if thread == Real.thread() else top
            while frame:
                if frame.f_lineno and (path := self.source(frame.f_code.co_filename)):
                    self.note(f"{facts.LINES}{frame.f_lineno} {path}")
                frame = frame.f_back

    def _switch(self, units: list[Unit]) -> None:
        now = Real.clock()
        self._units[-1].seconds += now - self._since
        self._units, self._since = units, now
        place = units[-1].place.ljust(60)  # Of one length, so that it is never seen half written.
        write(f"{self.folder}/{self._log.name}", place, Real.OVERWRITE)
        self.rearm()

    def _children(self, place: str) -> list[str]:
        folder, found = f"{self.folder}/{place}", []
        for name in Real.listdir(folder) if Real.access(folder, 0) else ():
            try:
                Real.kill(int(name.partition("-")[0]), 0)  # No signal: it only asks.
                found.append(facts.OUTLIVED + name)
            except (OSError, ValueError):
                found.append(facts.ENDED + name)
        return found

    def note(self, fact: str, frame: FrameType | None = None) -> None:
        """Log a fact of the current unit, and of each scope that the frame is beneath."""
        unit = self._units[-1]
        if unit.is_test:
            unit.facts.add(fact)
        else:
            self.note_for(unit.name, fact)
        for _, scope in list(unit.scopes.values()) if unit.scopes else ():
            if (scope, fact) not in self._logged:
                for name in self._scopes_above(frame, unit):
                    self.note_for(name, fact)
                return

    def note_for(self, unit: str, fact: str) -> None:
        """Log a fact of the unit that has this name."""
        if (unit, fact) not in self._logged:
            self._log.add(unit, [fact])
            self._logged.add((unit, fact))

    def _scopes_above(self, frame: FrameType | None, unit: Unit) -> list[str]:
        """Going up the stack is the recorder's largest cost, so scopes that have ended go."""
        found = []
        is_only_stack = frame and not Real.threads() and "greenlet" not in sys.modules
        ended = set(unit.passing) if is_only_stack else set()
        while frame and (code := frame.f_code).co_name not in _CALLS_TESTS:
            if scope := unit.scopes.get(key := id(code)):
                found.append(scope[1])
                ended.discard(key)
            frame = frame.f_back
        for key in ended:
            unit.scopes.pop(key, None)
        unit.passing -= ended
        return found

    def source(self, filename: str) -> str | None:
        """The workspace's file that code was compiled from, if any."""
        if filename not in self._sources:
            is_made_up = not filename or filename.startswith("<")
            self._sources[filename] = None if is_made_up else self.places.own(filename)
        return self._sources[filename]

    def is_compiled_further(self, path: str) -> bool:
        """Whether a source's functions may be turned into machine code, and so never entered."""
        text = read(self.places.root + path)
        return any(compiler in text for compiler in _COMPILERS)

    def module_starts(self, code: CodeType, caller: FrameType | None, is_visible: bool) -> None:
        """Hear of a file's body that is about to run, be it the workspace's or not."""
        unit, path = self._units[-1], self.source(code.co_filename)
        shared = facts.IMPORTS if unit.name == facts.PROCESS else facts.SHARED
        is_import = caller is not None and caller.f_code.co_name in _IMPORTS
        if is_import:
            if unit.name != facts.PROCESS and shared not in self._scopes_above(caller, unit):
                self.rearm()
            if unit.name != facts.PROCESS or self._units[0].place != _TOP:
                unit.scopes[id(code)] = code, shared
        if path:
            found = [f"{facts.LINES}{1 if path in self.watched else _AFTER_ALL_LINES} {path}"]
            if not is_visible:
                found += [f"{facts.LINES}0 {path}", facts.UNSEEN + path]
            for fact in found:
                self.note(fact, caller)
                if is_import:
                    self.note_for(shared, fact)

    def function_starts(self, place: str, frame: FrameType, can_repeat: bool = False) -> bool:
        """Hear of a function of the workspace, which `place` names as `line path`.

        Returns whether its next start must be reported too, which is only if `can_repeat`.
        """
        unit = self._units[-1]
        if unit.name == facts.PROCESS:
            return False
        if (scope := self._keepers.get(place)) is None:
            scope = self._keepers[place] = self._scope_of(place, frame)
        if not scope:
            return False
        key = id(code := frame.f_code)
        unit.scopes[key] = code, scope
        unit.entries[key] = entries = unit.entries.get(key, 0) + 1
        if can_repeat and entries < _MAX_ENTRIES and not code.co_flags & _SUSPENDS:
            unit.passing.add(key)
        else:
            unit.passing.discard(key)
        if entries == 1:
            if scope != facts.SHARED:
                self.note(facts.USES + scope)
            # What the unit has already run would go unreported beneath it.
            self._looks[place] = looks = self._looks.get(place, 0) + 1
            if looks <= _FRESH_LOOKS:
                self.rearm()
        return key in unit.passing

    def _scope_of(self, place: str, frame: FrameType) -> str:
        path, code = place.partition(" ")[2], frame.f_code
        if path not in self._texts:
            lines = read(self.places.root + path).splitlines()
            self._texts[path] = lines, b"".join(line for line in lines if b"cache" in line)
        if caches.is_wrapped(code, *self._texts[path]):
            return facts.SHARED
        return facts.MEMO + place if caches.keeps_results(code, frame.f_globals) else ""
