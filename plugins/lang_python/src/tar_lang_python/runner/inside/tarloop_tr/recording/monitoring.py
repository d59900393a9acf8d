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


class Monitor(Observer):
    """Each place reports once, and then costs nothing until the events are restarted."""

    def start(self, handlers: Handlers) -> bool:
        """Begin to observe, and return whether that is possible."""
        free = [tool for tool in _UNCLAIMED_TOOLS if _MONITORING.get_tool(tool) is None]
        if not free:
            return False
        tool, events, disable = free[0], _MONITORING.events, _MONITORING.DISABLE
        recorder, frame = self.recorder, Real.frame
        foreign: set[str] = set()
        known: dict[int, tuple[CodeType, str, str]] = {}  # The code is kept, so its id stays its.

        def learn(code: CodeType) -> tuple[CodeType, str, str] | None:
            if not (path := recorder.source(code.co_filename)):
                foreign.add(code.co_filename)
                return None
            function = place([_own_line(code)], path) if code.co_flags & IS_FUNCTION else ""
            fact = function and facts.LINES + function
            if path in recorder.watched:
                _MONITORING.set_local_events(tool, code, events.LINE)
                fact = ""
            elif not path.endswith(".py"):  # A template's code has lines of its own.
                function, fact = "", facts.READ + path
            known[id(code)] = code, function, fact
            return known[id(code)]

        def on_start(code: CodeType, offset: int) -> object:
            if code.co_filename in foreign:
                return disable
            try:
                if found := known.get(id(code)) or learn(code):
                    running = frame(1)
                    if found[1]:
                        recorder.function_starts(found[1], running)
                    if found[2]:
                        recorder.note(found[2], running)
            except RecursionError:
                return None
            return disable

        def on_line(code: CodeType, line: int) -> object:
            try:
                recorder.note(f"{facts.LINES}{line} {recorder.source(code.co_filename)}", frame(1))
            except RecursionError:
                return None
            return disable

        _MONITORING.use_tool_id(tool, "tarloop")
        _MONITORING.register_callback(tool, events.PY_START, on_start)
        _MONITORING.register_callback(tool, events.PY_RESUME, on_start)
        _MONITORING.register_callback(tool, events.LINE, on_line)
        _MONITORING.set_events(tool, events.PY_START | events.PY_RESUME)
        recorder.rearm = _MONITORING.restart_events
        handlers["exec"] = self.on_exec
        for event in ("settrace", "setprofile", "addaudithook", "monitoring.register_callback"):
            handlers[f"sys.{event}"] = self._on_tracer
        return True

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
