"""What the toolchains of all languages have in common."""

import hashlib
import os
import shutil
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tarloop import CannotCheck


@dataclass(frozen=True, kw_only=True)
class Toolchain:
    description: str
    """Which one this is, in a few words for a result."""
    env: dict[str, str] = field(hash=False)
    """For the sandbox's `env`."""
    folders: tuple[Path, ...]
    """For the sandbox's `readable`."""
    bins: tuple[Path, ...]
    """Where its programs are looked for."""

    def find(self, name: str) -> Path | None:
        return which(name, self.bins)

    def program(self, name: str, install: str | None = None) -> Path:
        if found := self.find(name):
            return found
        command = install or self.install_command(name)
        raise CannotCheck(f"{name} is not installed for {self.description}. Run: {command}")

    def install_command(self, name: str) -> str:
        raise NotImplementedError

    def watched(self) -> Iterable[str | Path]:
        raise NotImplementedError

    def fingerprint(self) -> str:
        """Changes when the toolchain is replaced, or a package is added, removed or upgraded."""
        state = (self.description, self.env, [(str(path), stamp(path)) for path in self.watched()])
        return hashlib.sha256(repr(state).encode()).hexdigest()[:16]


def stamp(path: str | Path) -> tuple[int, ...]:
    try:
        status = os.stat(path)
    except OSError:
        return ()
    return status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size


def which(name: str, folders: Iterable[str | Path]) -> Path | None:
    found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    return Path(found) if found else None


def upward(folder: Path, top: Path) -> Iterator[Path]:
    """A folder and those above it, as far as `top`."""
    while folder.is_relative_to(top):
        yield folder
        if folder == top:
            return
        folder = folder.parent


def shown(path: Path, workspace: Path) -> str:
    if path.is_relative_to(workspace):
        return str(path.relative_to(workspace))
    return f"~/{path.relative_to(Path.home())}" if path.is_relative_to(Path.home()) else str(path)


def own_program(name: str) -> Path:
    """A program that was installed with tarloop, such as ty, ruff or uv."""
    user = sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user"))
    if found := which(name, (sysconfig.get_path("scripts"), user)):
        return found
    raise CannotCheck(f"{name} is missing. Run: {sys.executable} -m pip install {name}")
