"""Makes a copy of the workspace pass for the workspace itself.

The workspace's path is replaced by the copy's in all that goes in, and back in all that comes out.
"""

import json
import os
import re
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from glob import escape, glob
from pathlib import Path

from ...files.removal import FOLDER
from ..policy import Command
from ..process import Process

_MAX_REWRITTEN_BYTES = 256 << 20
_FILE = os.O_RDWR | os.O_NONBLOCK | os.O_NOFOLLOW
_PATH_START = rb"(?:(?<![\w.])|(?<=\\[nrt])|(?<=\B-[A-Za-z]))"
"""Not the end of a longer path, though it may follow an escape or an option such as -I."""


class PathTranslation:
    """Args:
    kept: Paths in the workspace that stay as they are, such as its environments.
    temp: The sandbox's temp folder. The files that a command names there are translated too.
    """

    def __init__(self, real: Path, copy: Path, kept: list[str], temp: Path) -> None:
        self._real, self._copy, self._temp = os.fsencode(real), os.fsencode(copy), temp
        exceptions = b"".join(rb"(?!/%s\b)" % re.escape(os.fsencode(name)) for name in kept)
        forms = {self._real, json.dumps(str(real))[1:-1].encode()}
        either = b"|".join(map(re.escape, forms))
        self._pattern = re.compile(rb"%s(?:%s)(?![\w.-])%s" % (_PATH_START, either, exceptions))

    def _inward(self, data: bytes) -> bytes:
        return self._pattern.sub(lambda _: self._copy, data)

    def _outward(self, data: bytes) -> bytes:
        return data.replace(self._copy, self._real)

    def adapt(self, command: Command, process: Process) -> Command:
        """Return the command with the copy's paths, and have the process translate its pipes."""

        def inward(text: str) -> str:
            return os.fsdecode(self._inward(os.fsencode(text)))

        named = re.compile(re.escape(f"{self._temp}/") + r"[^\s:,'\"]+")
        texts = (*command.argv, *command.env.values())
        paths = {path for text in texts for path in named.findall(text)} - {command.env["HOME"]}

        def restore() -> None:
            for path in paths:
                for file in (path, *glob(f"{escape(path)}/*")):
                    _rewrite(self._temp, file, self._outward)

        for path in paths:
            _rewrite(self._temp, path, self._inward)
        process.cleanup.callback(restore)
        process.rewrite_input = self._inward
        process.rewrite_output = self._copy, self._real
        return replace(
            command,
            argv=list(map(inward, command.argv)),
            cwd=inward(command.cwd),
            env={name: inward(value) for name, value in command.env.items()},
        )


def _rewrite(top: Path, path: str, change: Callable[[bytes], bytes]) -> None:
    """Change a file below `top`, following no link: project code may have put one on the way."""
    *folders, name = Path(path).relative_to(top).parts or ["."]
    with suppress(OSError), ExitStack() as stack:
        stack.callback(os.close, folder := os.open(top, FOLDER))
        for step in folders:
            if step == "..":
                return
            stack.callback(os.close, folder := os.open(step, FOLDER, dir_fd=folder))
        stack.callback(os.close, fd := os.open(name, _FILE, dir_fd=folder))
        with open(fd, "r+b", closefd=False) as file:
            data = file.read(_MAX_REWRITTEN_BYTES)
            if not file.read(1) and (changed := change(data)) != data:
                file.seek(0)
                file.write(changed)
                file.truncate()
