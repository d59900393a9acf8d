"""Observes code through `sys.monitoring`, from Python 3.12."""

from __future__ import annotations

import sys

from .. import facts
from .observer import IS_FUNCTION, Observer, nested, place
from .system import Real

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

    from .effects import Handlers

_MONITORING: Any = getattr(sys, "monitoring", None)
_UNCLAIMED_TOOLS = (4, 3)
_CODE = type(place.__code__)


class Monitor(Observer):
    """Each place reports once, and then costs nothing until the events are restarted.

    Only the workspace's code has events. Code cannot come to run without an audit event that names
    it: it is executed, or made into a function, or is within code of which that is true.
    """

    def start(self, handlers: Handlers) -> bool:
        """Begin to observe, and return whether that is possible."""
        free = [tool for tool in _UNCLAIMED_TOOLS if _MONITORING.get_tool(tool) is None]
        if not free:
            return False
        self._tool, events = free[0], _MONITORING.events
        self._known: dict[int, tuple[CodeType, str, str]] = {}  # With the code, so its id stays.
        _MONITORING.use_tool_id(self._tool, "tarloop")
        _MONITORING.register_callback(self._tool, events.PY_START, self._on_start)
        _MONITORING.register_callback(self._tool, events.PY_RESUME, self._on_start)
        _MONITORING.register_callback(self._tool, events.LINE, self._on_line)
        self._repeating: set[str] = set()  # The functions that go on reporting their starts.
        self.recorder.rearm = self._rearm
        handlers["exec"] = self.on_exec
        handlers["function.__new__"] = lambda frame, code: self._arm(code)
        handlers["object.__setattr__"] = lambda frame, target, name, value: self._arm(value)
        for event in ("settrace", "setprofile", "addaudithook", "monitoring.register_callback"):
            handlers[f"sys.{event}"] = self._on_tracer
        return True

    def _rearm(self) -> None:
        self._repeating.clear()
        _MONITORING.restart_events()

    def on_exec(self, caller: FrameType | None, code: CodeType) -> None:
        self._arm(code)
        super().on_exec(caller, code)

    def _arm(self, code: Any) -> None:
        if type(code) is not _CODE or not (path := self.recorder.source(code.co_filename)):
            return
        events, is_watched = _MONITORING.events, path in self.recorder.watched
        wanted = events.PY_START | events.PY_RESUME | (events.LINE if is_watched else 0)
        for part in nested(code):
            if is_watched or part.co_flags & IS_FUNCTION:
                _MONITORING.set_local_events(self._tool, part, wanted)

    def _on_start(self, code: CodeType, offset: int) -> object:
        try:
            _, function, fact = self._known.get(id(code)) or self._learn(code)
            frame = Real.frame(1)
            repeats = function and self.recorder.function_starts(function, frame, can_repeat=True)
            if fact and function not in self._repeating:
                self.recorder.note(fact, frame)
            if repeats:
                self._repeating.add(function)
                return None
        except RecursionError:
            return None
        return _MONITORING.DISABLE

    def _learn(self, code: CodeType) -> tuple[CodeType, str, str]:
        """The code, its place if it is a function, and the fact that its start makes true."""
        path = self.recorder.source(code.co_filename) or ""
        function = place([_own_line(code)], path) if code.co_flags & IS_FUNCTION else ""
        fact = "" if path in self.recorder.watched else facts.LINES + function
        if fact and not path.endswith(".py"):  # A template's code has lines of its own.
            function, fact = "", facts.READ + path
        self._known[id(code)] = code, function, fact
        return code, function, fact

    def _on_line(self, code: CodeType, line: int) -> object:
        try:
            path = self.recorder.source(code.co_filename)
            self.recorder.note(f"{facts.LINES}{line} {path}", Real.frame(1))
        except RecursionError:
            return None
        return _MONITORING.DISABLE

    def prepare(self, code: CodeType, path: str) -> bool:
        if path in self.recorder.watched:
            parts = (part for part in nested(code) if part.co_name != "__annotate__")
            lines = {line for part in parts for line in _lines(part)}
            self.recorder.note(facts.CODE_LINES + place(lines, path))
        return not self.recorder.is_compiled_further(path)

    def _on_tracer(self, caller: FrameType | None, *_: object) -> None:
        """Python reports nothing of what runs within a tracer, which may be the project's own."""
        if caller and self.recorder.source(caller.f_code.co_filename):
            self.recorder.note(facts.PARTIAL, caller)
            self.recorder.note(facts.BLIND)


def _lines(code: Any) -> list[int]:
    return [line for _, _, line in code.co_lines() if line]


def _own_line(code: CodeType) -> int:
    """A line of a function's body that is in no function within it, or else its first line."""
    inner = [
        (part.co_firstlineno, max(_lines(part), default=0))
        for part in nested(code)
        if part is not code and not part.co_name.startswith("<")
    ]
    body = (line for line in _lines(code) if line != code.co_firstlineno)
    own = (line for line in body if not any(first <= line <= last for first, last in inner))
    return next(own, code.co_firstlineno)
