"""Observes code before Python 3.12, by calls that are put into modules as they are imported.

A trace function would take the place of coverage.py's or a debugger's, and slow down every call of
every library. A probe is a call of a cache that is written in C, so it adds no frame. Only when the
cache misses does it raise an audit event, and tracers do not see into audit hooks.
"""

from __future__ import annotations

import _ast
import builtins
import sys
from _frozen_importlib_external import SourceFileLoader
from _functools import _lru_cache_wrapper, partial  # type: ignore[import-not-found]

from .. import bytecode, facts
from .instrument import PROBE, Instrumenter
from .observer import IS_FUNCTION, Observer, nested, place
from .system import Real, as_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

    from .effects import Handlers

_EVENT = "tarloop.ran"


class Probes(Observer):
    """Code with probes has a bytecode cache of its own, which only recorded processes use."""

    def start(self, handlers: Handlers, checks_cache: bool) -> bool:
        """Begin to observe, and return whether that is possible."""
        if not (sys.pycache_prefix or "").endswith(bytecode.FOLDER):
            return False
        recorder = self.recorder
        self._parsed = ""
        self._with_lines: set[str] = set()
        bytecode.keep_out(recorder.places.root + path for path in recorder.watched)
        bytecode.use_cache_with_probes(checks_cache)
        probe = _lru_cache_wrapper(partial(sys.audit, _EVENT), None, False, tuple)
        setattr(builtins, PROBE, probe)
        recorder.rearm = probe.cache_clear
        handlers.update({_EVENT: self._on_probe, "exec": self.on_exec, "compile": self._on_compile})
        plain: Any = SourceFileLoader.source_to_code

        def source_to_code(loader: Any, data: Any, path: Any, *more: Any, **named: Any) -> Any:
            is_import = Real.frame(1).f_code.co_name == "get_code"  # Else it may be for a file.
            if is_import and (source := recorder.source(as_text(path))):
                try:
                    tree = compile(data, path, "exec", _ast.PyCF_ONLY_AST, dont_inherit=True)
                    self._parsed = ""
                    self._instrument(tree, source)
                    return plain(loader, tree, path, *more, **named)
                except (SyntaxError, ValueError, RecursionError):
                    self._with_lines.discard(source)
            return plain(loader, data, path, *more, **named)

        SourceFileLoader.source_to_code = source_to_code  # type: ignore[method-assign,assignment]
        return True

    def _on_compile(self, frame: FrameType | None, source: object, file: object) -> None:
        """A loader that rewrites modules, as pytest's does, parses one and then compiles it."""
        if not isinstance(source, _ast.Module):
            self._parsed = as_text(file)
            return
        path, self._parsed = self.recorder.source(self._parsed), ""
        while path and frame and not self.recorder.source(frame.f_code.co_filename):
            if frame.f_code.co_name == "<module>":
                return
            if frame.f_code.co_name == "exec_module":
                self._instrument(source, path)
                return
            frame = frame.f_back

    def _instrument(self, tree: Any, path: str) -> None:
        if not self.recorder.is_compiled_further(path):
            instrumenter = Instrumenter(path, path in self.recorder.watched)
            instrumenter.add_probes(tree)
            if instrumenter.is_watched:
                self._with_lines.add(path)
                self.recorder.note(facts.CODE_LINES + place(instrumenter.code_lines, path))

    def _on_probe(self, frame: FrameType, key: str) -> None:
        """A key is a place, after `>` if a function starts there and `+` if it is only that."""
        if key[0] in ">+":
            self.recorder.function_starts(key[1:], frame)
        if key[0] != "+":
            self.recorder.note(facts.LINES + key.lstrip(">"), frame)

    def prepare(self, code: CodeType, path: str) -> bool:
        if path in self.recorder.watched:
            was_probed = path in self._with_lines
            self._with_lines.discard(path)
            return was_probed
        functions = (c for c in nested(code) if c.co_flags & IS_FUNCTION and c.co_name[0] != "<")
        first = next(functions, None)
        return first is None or PROBE in first.co_names
