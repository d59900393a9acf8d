"""A Python environment, and how it is read."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tar_toolkit.files import entries, key_values
from tar_toolkit.sandbox import Sandbox
from tar_toolkit.toolchains import Toolchain
from tarloop import CannotCheck

from .interpreters import is_python_environment

_PROBE = (
    "import json, platform, site, sys; user = [site.getusersitepackages()] * "
    "bool(site.ENABLE_USER_SITE); print(); print(json.dumps([sys.executable, sys.prefix, "
    "platform.python_version(), user + site.getsitepackages()]))"
)


@dataclass(frozen=True, kw_only=True)
class Python(Toolchain):
    executable: Path
    prefix: Path
    version: str
    """Such as "3.12.4"."""
    site_packages: tuple[Path, ...]
    editables: tuple[str, ...] = ()
    """The folders that editable installs add to those where modules are sought."""

    def install_command(self, name: str) -> str:
        if self.setup:  # This Python is the machine's, and no place for a project's packages.
            return f"{self.setup} {name}" if "/pip install" in self.setup else self.setup
        if not is_python_environment(self.prefix):
            return f"python3 -m venv .venv && .venv/bin/pip install {name}"
        python = shlex.quote(str(self.executable))
        if "uv" in key_values(self.prefix / "pyvenv.cfg"):
            return f"uv pip install --python {python} {name}"
        return f"{python} -m pip install {name}"

    def watched(self) -> Iterator[str | Path]:
        yield from (self.executable, self.prefix / "pyvenv.cfg")
        for folder in self.site_packages:
            for name in entries(folder):
                if name != "__pycache__":
                    yield f"{folder}/{name}" + "/RECORD" * name.endswith(".dist-info")


class Layout(NamedTuple):
    executable: Path
    prefix: Path
    version: str
    site_packages: tuple[Path, ...]


def read_layout(executable: Path) -> Layout | None:
    """That of a plain virtual environment, which its files tell without running anything."""
    prefix = executable.parent.parent
    config = key_values(prefix / "pyvenv.cfg")
    version = re.match(r"(\d+\.\d+)\.\d+", config.get("version_info") or config.get("version", ""))
    if not version or config.get("include-system-site-packages", "").lower() == "true":
        return None
    packages = prefix / f"lib/python{version[1]}/site-packages"
    # Callers read it outside the sandbox, so it must not be a link to somewhere else.
    if not packages.is_dir() or not packages.resolve().is_relative_to(prefix.resolve()):
        return None
    return Layout(executable, prefix, version[0], (packages,))


async def ask_layout(sandbox: Sandbox, executable: Path, cwd: Path) -> Layout:
    """Ask the interpreter, or the shim that stands for it."""
    # -c would put the working folder first on the path, where a json.py of the project's may be.
    argv = [str(executable), "-c", f"import sys; del sys.path[0]; {_PROBE}"]
    done = await sandbox.run(argv, cwd=cwd, read_only=True, timeout_s=30)
    try:
        real, prefix, version, folders = json.loads(done.stdout.splitlines()[-1])
        return Layout(Path(real), Path(prefix), str(version), tuple(map(Path, folders)))
    except ValueError, IndexError, TypeError:
        why = sandbox.blame(done.output) or done.stderr.strip()[-300:]
        raise CannotCheck(f"The interpreter {executable} does not run. {why}") from None


def is_interpreter(path: Path) -> bool:
    real = path.resolve()
    return real.name.startswith(("python", "pypy")) and real.is_file() and os.access(real, os.X_OK)


def is_site_folder(folder: Path) -> bool:
    """An interpreter's word on its folders counts only for those that are what it says."""
    return os.path.basename(os.path.realpath(folder)) in ("site-packages", "dist-packages")
