"""One process's log. `facts` has its format."""

from __future__ import annotations

from itertools import count

from ..facts import LOG
from .system import Real, write


class Log:
    """Any thread may add to it at any time, so each change is a single step of a list or dict."""

    def __init__(self, folder: str) -> None:
        self.name = f"{Real.getpid()}-{Real.urandom(6).hex()}"
        self._folder = folder
        self._is_made = False
        self._numbers: dict[str, str] = {}
        self._counter = count()
        self._pending: list[str] = []

    def add(self, unit: str, facts: list[str]) -> None:
        """Append that the facts hold of the unit."""
        numbers, pending = self._numbers, self._pending
        words = [numbers.get(text) or self._define(text) for text in (unit, *facts)]
        pending.append(" ".join(words) + "\n")
        taken = []
        try:
            while True:
                taken.append(pending.pop())
        except IndexError:
            text = "".join(taken)
        if not self._is_made:
            self._make_folder()
        if not write(f"{self._folder}/{self.name}{LOG}", text, Real.APPEND):
            pending.append(text)  # A test may have used up the descriptors for a while.

    def _define(self, text: str) -> str:
        number, line = str(next(self._counter)), text.replace("\n", "\0")
        self._pending.append(f"={number} {line}\n")
        self._numbers[text] = number
        return number

    def _make_folder(self) -> None:
        try:
            Real.mkdir(self._folder)
        except FileExistsError:
            pass
        except OSError:
            return
        self._is_made = True
