"""Writes a run's events, one JSON object a line, as they happen. `read_events` reads them."""

from __future__ import annotations

import json
import os
import re
import site
import sys
import traceback
from collections.abc import Iterable
from functools import lru_cache
from types import FrameType
from typing import Any

from . import options
from .values import compared, local_values, shorten

VARIABLE = "TARLOOP_TR_JOB"
MAX_SELECTOR = 2000
_MARKS = re.compile(r"/|::|\[| > ")
_SIDES = {  # The parameters of unittest's comparisons.
    "assertEqual": ("first", "second"),
    "assertMultiLineEqual": ("first", "second"),
    "assertDictEqual": ("d1", "d2"),
    "assertSequenceEqual": ("seq1", "seq2"),
}

# Tests replace such things, and are reported on while they do.
_write, _encode = os.write, json.JSONEncoder().encode


@lru_cache(maxsize=None)
def library_folders() -> tuple[str, ...]:
    """Where the standard library and the installed packages are."""
    folders = [os.path.dirname(os.__file__), *site.getsitepackages()]
    folders += [f for f in sys.path if f.endswith(("/site-packages", "/dist-packages"))]
    return tuple({os.path.join(form, "") for f in folders for form in (f, os.path.realpath(f))})


def selectors(test: str) -> list[str]:
    """All that selects a test: its id, and each folder, file, class or group that holds it."""
    name = len(test.partition("::")[0])
    ends = (mark.start() for mark in _MARKS.finditer(test, 0, MAX_SELECTOR))
    return [test, *(test[:end] for end in ends if end >= name or test[end] == "/")]


class Job:
    """One run: which tests are wanted, and where their results go.

    Args:
        place: The job's folder and the workspace, on a line each.
    """

    def __init__(self, place: str) -> None:
        self.place = place
        folder, _, root = place.partition("\n")
        self.folder = folder
        self.root = os.path.join(root, "")
        with open(os.path.join(folder, "job.json"), "rb") as file:
            self.select = set(json.load(file))
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
        self._events = os.open(os.path.join(folder, "events.jsonl"), flags)
        self.is_verbose = options.is_set(options.VERBOSE)
        self._libraries = (*library_folders(), os.path.dirname(__file__))

    @classmethod
    def claim(cls) -> Job | None:
        """The job, for the first runner that asks. Runners that its tests start get none."""
        place = os.environ.pop(VARIABLE, None)
        return cls(place) if place else None

    def emit(self, event: str, **fields: Any) -> None:
        _write(self._events, _encode({"event": event, **fields}).encode() + b"\n")

    def emit_ids(self, event: str, ids: list[str]) -> None:
        for at in range(0, len(ids), 100):  # The reader takes no line of unlimited length.
            self.emit(event, ids=ids[at : at + 100])

    def relative(self, path: str) -> str:
        return path[len(self.root) :] if path.startswith(self.root) else path

    def wants(self, test: str) -> bool:
        return not self.select or not self.select.isdisjoint(selectors(test))

    def frames(self, stack: Iterable[tuple[FrameType, int]]) -> list[tuple[str, int]]:
        return self.own((frame.f_code.co_filename, line) for frame, line in stack)

    def own(self, places: Iterable[tuple[str, int]]) -> list[tuple[str, int]]:
        return [
            (self.relative(path), line)
            for path, line in places
            if line and path.startswith(self.root) and not path.startswith(self._libraries)
        ]

    def describe_skip(self, reason: str, error: BaseException | None) -> dict[str, Any]:
        """A skip's reason and, if it was raised, its frames in the project's code."""
        stack = traceback.walk_tb(error.__traceback__ if error else None)
        return {"message": shorten(reason), "frames": self.frames(stack)[-20:]}

    def describe(self, error: BaseException) -> dict[str, Any]:
        """An exception's message and its frames in the project's code, the deepest last."""
        stack = list(traceback.walk_tb(error.__traceback__))
        frames = self.frames(stack)
        failure: dict[str, Any] = {"message": _message(error)}
        if isinstance(error, SyntaxError):
            frames += self.own([(error.filename or "", error.lineno or 0)])
        cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
        for inner in [cause] if cause else list(getattr(error, "exceptions", ()))[:3]:
            where = self.frames(traceback.walk_tb(getattr(inner, "__traceback__", None)))
            at = " at {}:{}".format(*where[-1]) if where else ""
            failure["message"] += f"\nfrom {_message(inner)}{at}"
        for frame, _ in stack:
            sides = _SIDES.get(frame.f_code.co_name)
            if sides and sides[1] in frame.f_locals:
                failure.update(compared(*map(frame.f_locals.get, sides)))
                break
        if self.is_verbose:
            failure["details"] = self._locals(stack)
        return {**failure, "frames": frames[:1] + frames[1:][-20:]}

    def _locals(self, stack: list[tuple[FrameType, int]]) -> list[tuple[str, list[str]]]:
        """Those of the two deepest frames in the project's code, and of the outermost."""
        own = [(frame, line) for frame, line in stack if self.frames([(frame, line)])]
        outermost = [each for each in own[:-2] if each[0].f_code.co_name != "<module>"][:1]
        return [
            (f"locals of {frame.f_code.co_name}, line {line}", local_values(frame))
            for frame, line in own[::-1][:2] + outermost
        ]


def _message(error: BaseException) -> str:
    try:
        text = str(error.msg if isinstance(error, SyntaxError) else error)
    except Exception:
        text = ""
    if type(error) is AssertionError and text.startswith("assert "):
        return shorten(text)
    notes = [str(note) for note in getattr(error, "__notes__", ())]
    return shorten("\n".join([type(error).__name__ + (f": {text}" if text else ""), *notes]))
