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
    """The programs and installed packages that one project uses. A pack may subclass it."""

    description: str
    """Which one this is, in a few words for a result."""
    env: dict[str, str] = field(hash=False)
    """For the sandbox's `env`."""
    folders: tuple[Path, ...]
    """For the sandbox's `readable`."""
    bins: tuple[Path, ...]
    """Where its programs are looked for."""
    setup: str | None = None
    """If the project's own environment has not been made yet: the shell command that makes it."""

    def find(self, name: str) -> Path | None:
        """A program of this toolchain, or None if it has none of that name."""
        return which(name, self.bins)

    def program(self, name: str, install: str | None = None) -> Path:
        """As `find`, but raises `CannotCheck` with `install`, or else with `install_command`."""
        if found := self.find(name):
            return found
        command = install or self.install_command(name)
        advice = f" Run: {command}" if command else ""
        raise CannotCheck(f"{name} is not installed for {self.description}.{advice}")

    def install_command(self, name: str) -> str:
        """The shell command that installs a program or package, or "" if that is not known."""
        return ""

    def watched(self) -> Iterable[str | Path]:
        """The files that change when the toolchain is replaced, or one of its packages is."""
        return self.folders

    def fingerprint(self) -> str:
        """Changes when the toolchain is replaced, or a package is added, removed or upgraded."""
        state = (self.description, self.env, [(str(path), stamp(path)) for path in self.watched()])
        return hashlib.sha256(repr(state).encode()).hexdigest()[:16]


def stamp(path: str | Path) -> tuple[int, ...]:
    """A value that changes when a file does. It is empty if there is no such file."""
    try:
        status = os.stat(path)
    except OSError:
        return ()
    return status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size


def which(name: str, folders: Iterable[str | Path]) -> Path | None:
    """The first program of this name in these folders, if any."""
    found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    return Path(found) if found else None


def upward(folder: Path, top: Path) -> Iterator[Path]:
    """A folder and those above it, as far as `top`."""
    while folder.is_relative_to(top):
        yield folder
        if folder == top:
            return
        folder = folder.parent


def repository_top(workspace: Path) -> Path:
    """The root of the repository around a workspace, whose environment may lie further up."""
    home = Path(os.path.expanduser("~"))
    for folder in (workspace, *workspace.parents):
        if home.is_relative_to(folder):
            break
        if os.path.exists(folder / ".git"):
            return folder
    return workspace


def shown(path: Path, workspace: Path) -> str:
    """A path as a result shows it: from the workspace, or from `~`, if it lies there."""
    if path.is_relative_to(workspace):
        return str(path.relative_to(workspace))
    return f"~/{path.relative_to(Path.home())}" if path.is_relative_to(Path.home()) else str(path)


def own_program(name: str) -> Path:
    """A program that was installed beside tarloop. Raises `CannotCheck` if it is missing."""
    user = sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user"))
    if found := which(name, (sysconfig.get_path("scripts"), user)):
        return found
    raise CannotCheck(f"{name} is missing. Run: {sys.executable} -m pip install {name}")
