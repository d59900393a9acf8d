"""Knows a part of a private key that comes without its first line, by the file that it is from."""

import os
import re
from collections.abc import Callable, Iterable

from tarloop import Context, ToolError

_RUN = re.compile(r"[A-Za-z0-9+/]{12,}=*")
_SHORT_RUN = re.compile(r"[A-Za-z0-9+/]{8,}=*")
_UNLIKE_A_NAME = re.compile(r"[A-Z][A-Z0-9+]|[0-9+][A-Z]|=$")
_KEY = re.compile(r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----(.*?)(?=-----|\Z)", re.S)
_FULL_LINE = re.compile(r"[A-Za-z0-9+/]{32}")
_PATHS = (
    re.compile(r"[^\s:'\"`,()]+"),
    re.compile(r"^(?:--- a/|\+\+\+ b/)?([^:\n]+)", re.M),  # This one may hold spaces.
)
_WORD = re.compile(r"[^\s'\"`;&|<>()=]+")
_MAX_COMMAND_CHARS = 2_000
_MAX_REMEMBERED = 2_000


def _bodies_in(text: str) -> list[str]:
    return list(filter(_FULL_LINE.search, _KEY.findall(text)))


def _is_random(run: str) -> bool:
    return not run.isupper() and bool(_UNLIKE_A_NAME.search(run))


class Keys:
    """The private keys that were met whole, and those in the files that results have named.

    `on_text` gets the text of each such file, to learn its other secrets.
    """

    def __init__(self, ctx: Context, on_text: Callable[[str], object]) -> None:
        self._ctx, self._on_text = ctx, on_text
        self._read: dict[str, tuple[int, int]] = {}
        self._bodies: dict[str, str] = {}

    def learn(self, text: str, names: Callable[[], Iterable[str]] = tuple) -> bool:
        """Whether there is a new key in the text, or in a file that it or one of `names` names.

        No file is opened unless the text has something that looks like part of a key.
        """
        if not any(map(_is_random, _SHORT_RUN.findall(text))):
            return False
        met = {body: body for body in _bodies_in(text) if body not in self._bodies}
        self._bodies |= met
        found = {name for pattern in _PATHS for name in pattern.findall(text)}
        for name in names():  # It may be a command line.
            found.update([name], _WORD.findall(name[:_MAX_COMMAND_CHARS]))
        return sum(map(self._look_in, found)) + len(met) > 0

    def _look_in(self, name: str) -> bool:
        from tar_toolkit.text import decode
        from tar_toolkit.workspace import Workspace

        if not os.path.isfile(path := os.path.join(self._ctx.workspace, name)):
            return False
        try:
            status = os.stat(path)
            if self._read.get(name) == (stamp := (status.st_ino, status.st_ctime_ns)):
                return False
            # Never a hidden file: what is redacted would tell whether a guess at it is right.
            data = self._ctx.service(Workspace).read(name)
        except OSError, ToolError:
            return False
        if len(self._read) > _MAX_REMEMBERED:
            self._read.clear()
        self._read[name] = stamp
        self._on_text(text := decode(data))
        if keys := "\n".join(_bodies_in(text)):
            self._bodies[name] = keys
        return bool(keys)

    def redact(self, text: str, mark: Callable[[str], str]) -> str:
        def replace(found: re.Match[str]) -> str:
            # Its first character may be a diff's `+`, or the `n` of an escaped line break.
            known = _is_random(run := found[0]) and any(run[1:] in b for b in self._bodies.values())
            return "+" * (run[0] == "+") + mark(run) if known else run

        return _RUN.sub(replace, text) if self._bodies else text
