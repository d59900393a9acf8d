"""What the user's shell has and a sandboxed command lacks, and the grant for each such thing."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..workspace import Workspace
from .helper.procfs import listeners
from .installs import holds_home
from .policy import Policy, within
from .settings import grant

_SYSTEM_FOLDERS = {
    *("/dev", "/etc", "/home", "/media", "/mnt", "/opt", "/proc", "/root", "/run", "/srv", "/sys"),
    *("/tmp", "/usr", "/usr/local", "/var", "/var/cache", "/var/lib", "/var/log", "/var/tmp"),
}


@dataclass(frozen=True)
class Withheld:
    """Made by `Sandbox.withheld`. Each method gives a sentence that names the grant to add.

    It gives None if the sandbox does not withhold the thing, or if the host lacks it too. No
    sentence holds the value of a variable.
    """

    policy: Policy
    workspace: Workspace
    variables: dict[str, str]
    """Those that a command gets."""
    granted: list[Path]
    keys: Sequence[str]

    def variable(self, name: str) -> str | None:
        """For a variable that a command lacks, or gets with another value."""
        value = os.environ.get(name)
        if value is None or value == self.variables.get(name) or name in ("PWD", "PATH"):
            return None
        if value in self.keys:
            return f"The sandbox never passes on {name}, which holds the model's API key."
        return grant(f"does not pass on {name}", f"variables = [{json.dumps(name)}]")

    def ports(self, numbers: Iterable[int]) -> str | None:
        """For those of these TCP ports on which the host listens."""
        closed = set(numbers) - set(self.policy.ports)
        ports = sorted(closed & self._listening) if closed else []
        return grant("has a loopback of its own", f"ports = {ports}") if ports else None

    @cached_property
    def _listening(self) -> set[int]:
        return {port for port, _ in listeners()}

    def path(self, name: str | Path) -> str | None:
        """For a file or folder, which is absolute or counted from the workspace."""
        origin = str(self.workspace.origin)
        if not os.path.exists(full := os.path.join(origin, name)):
            return None
        if is_too_wide(path := os.path.realpath(full), self.workspace.origin):
            return None
        if within(path, origin):
            granted = any(within(path, str(folder)) for folder in self.granted)
            hidden = self.workspace.is_secret(os.path.relpath(path, origin)) and not granted
        else:
            hidden = not self.policy.visible(path)
        return grant_to_see(path, self.workspace.origin) if hidden else None

    def program(self, name: str) -> str | None:
        """For a program on the user's PATH."""
        found = shutil.which(name, path=self.variables["PATH"])
        return self.path(found) if found else None


def is_too_wide(path: str, root: Path) -> bool:
    """Whether no advice may name this real path, as it holds far more than one command needs.

    Such are the home folder, its folders that all programs share, the workspace, the folder for
    temporary files, all that lies above one of these, and the system's own top folders.
    """
    home = os.path.realpath(Path.home())
    shared = (f"{home}/{name}" for name in (".cache", ".config", ".local/share", ".local/state"))
    wide = (str(root), os.path.realpath(tempfile.gettempdir()), *shared)
    return (
        holds_home(path)
        or path in _SYSTEM_FOLDERS
        or any(within(folder, path) for folder in wide)
        or path.startswith(("/proc/", "/dev/", "/sys/"))
    )


def grant_to_see(path: str, root: Path) -> str:
    """The advice for a hidden path. To connect to a socket, one must be allowed to write it."""
    key = "writable" if Path(path).is_socket() else "readable"
    return grant(f"hides {shown_name(path, root)}", path_setting(key, path, root))


def shown_name(path: str, root: Path) -> str:
    """The path as a setting takes it: relative if it is in the workspace."""
    return os.path.relpath(path, root) if within(path, str(root)) else path


def path_setting(key: str, path: str, root: Path) -> str:
    """A line of TOML that grants one path."""
    return f"{key} = [{json.dumps(shown_name(path, root), ensure_ascii=False)}]"
