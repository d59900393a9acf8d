"""The base classes of the `tasks` capability. A codebase is given as each file's bytes, by path."""

import json
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from ..text import decode

if TYPE_CHECKING:
    from ..toolchains import Toolchain


class PackageInstaller(ABC):
    """Installs the packages that a task lists. No package's code may run meanwhile."""

    folder: ClassVar[str]
    """Where a workspace has its packages."""
    requirement: ClassVar[re.Pattern[str]]
    """Matches a name and its versions in whole, but no path, address or option."""

    @abstractmethod
    def declared(self, files: Mapping[str, bytes]) -> Iterable[str]:
        """Return the requirements of a codebase's tests, as its own files declare them."""

    @abstractmethod
    def command(self, target: Path) -> list[str]:
        """Return the command that installs into an empty folder. The requirements are appended."""

    @abstractmethod
    def pins(self, installed: Path) -> Iterable[str]:
        """Return requirements that would install the same versions again."""

    @abstractmethod
    def add(self, installed: Path, root: Path) -> Path | None:
        """Copy the packages into a workspace. Return the pack's `[toolchains]` value, if any.

        Raises:
            CannotCheck: They include a release of the workspace's own project.
        """


class TaskSupport:
    """Subclass it, override what differs, and name the subclass in the pack's `tasks`."""

    installer: ClassVar[PackageInstaller | None] = None
    """For the list under the pack's `name_for("packages")` in a task's `environment`."""
    protected: ClassVar[tuple[str, ...]] = ()
    """More files that decide how tests run, as in .gitignore, so that no answer may change them.
    The pack's tests, manifests, test settings and folders of packages need no mention."""
    tests_by_folder: ClassVar[bool] = True
    """Whether the runner takes any source file directly in a folder of tests for a test file."""
    programs: ClassVar[tuple[str, ...]] = ()
    """Regular expressions for the commands that run or check code, besides the sandbox's
    `programs`."""
    shell_variables: ClassVar[Mapping[str, str]] = {}
    """For a model's shell commands, whose writes are kept."""

    def stand_ins(self, changed: Iterable[str], known: Collection[str]) -> Iterable[str]:
        """Return the changed paths that would be loaded in place of a part of the test runner.

        Args:
            known: The paths of the codebase and of the reference solution.
        """
        return ()

    def own_names(self, files: Mapping[str, bytes]) -> Iterable[str]:
        """Return the names under which a codebase may have been released."""
        return ()

    def releases(self, names: Collection[str], toolchain: Toolchain) -> Iterable[Path]:
        """Return where this machine may have releases of these names, to be hidden from a model."""
        return ()

    def probe(self, root: Path) -> Mapping[str, bytes]:
        """Return a tiny project whose one test fills the build cache for a workspace, or none."""
        return {}

    def move_cache(self, cache: Path, old_root: Path, root: Path) -> None:
        """Adapt a copy of the cache that the probe filled at `old_root` to the workspace `root`."""


def manifest_table(files: Mapping[str, bytes], path: str) -> dict[str, Any]:
    """A TOML or JSON file's table. It is empty if missing or broken: the runner will say why."""
    import tomli

    try:
        found = (tomli.loads if path.endswith(".toml") else json.loads)(decode(files[path]))
    except KeyError, ValueError, RecursionError:
        return {}
    return found if isinstance(found, dict) else {}


def read_manifest(path: Path) -> dict[str, Any]:
    """As `manifest_table`, for a file on disk. A link is not followed."""
    if path.is_symlink() or not path.is_file():
        return {}
    return manifest_table({path.name: path.read_bytes()}, path.name)


def vacate(path: Path) -> Path:
    """Remove whatever a codebase has at a path, such as a link that leads out. Returns the path."""
    if path.is_symlink() or path.is_file():
        path.unlink()
    shutil.rmtree(path, ignore_errors=True)
    return path
