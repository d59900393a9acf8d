"""The environment that a child gets: an allow list, without the traces of our own."""

import os
import sys
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path

from ..workspace import Workspace
from .installs import managers
from .policy import within

_ALLOWED = (
    *("LANG", "LANGUAGE", "LC_*", "TZ", "USER", "LOGNAME", "LD_LIBRARY_PATH", "SOURCE_DATE_EPOCH"),
    *("CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "PKG_CONFIG_PATH", "JAVA_HOME"),
    *("GOROOT", "GOFLAGS", "GOEXPERIMENT", "GOOS", "GOARCH", "CGO_*", "NODE_ENV"),
    *("PYENV_VERSION", "ASDF_*_VERSION", "PYTHONHASHSEED", "PYTHONUTF8", "DJANGO_SETTINGS_MODULE"),
    *("OMP_NUM_THREADS", "OPENBLAS_*", "MKL_NUM_THREADS"),
)
_UNATTENDED = {
    "TERM": "dumb",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_DISCOVERY_ACROSS_FILESYSTEM": "1",  # The workspace is a mount of its own.
    "GOTOOLCHAIN": "local",
    "GO_TELEMETRY_CHILD": "2",  # Or go leaves a process behind that goes on writing to HOME.
    "UV_PYTHON_DOWNLOADS": "never",
}


def matching(patterns: tuple[str, ...]) -> dict[str, str]:
    """Our variables that these names or patterns match. A pattern never matches an API key."""
    return {name: os.environ[name] for name in _names(patterns, tuple(os.environ))}


@lru_cache(maxsize=32)
def _names(patterns: tuple[str, ...], names: tuple[str, ...]) -> list[str]:
    wild = [pattern for pattern in patterns if "*" in pattern]
    return [
        name
        for name in names
        if name in patterns
        or (not name.endswith("_API_KEY") and any(fnmatchcase(name, p) for p in wild))
    ]


def is_ours(prefix: str | Path) -> bool:
    """Whether this is the virtual environment that tarloop itself runs in."""
    return sys.prefix != sys.base_prefix and os.path.realpath(prefix) == os.path.realpath(
        sys.prefix
    )


def user_path(workspace: Path) -> list[str]:
    """PATH without our own environment, and without what the repository could fill."""
    return [
        folder
        for folder in dict.fromkeys(map(os.path.normpath, os.get_exec_path()))
        if os.path.isabs(folder)
        and not is_ours(os.path.dirname(folder))
        and not within(folder, str(workspace))
        and not within(os.path.realpath(folder), str(workspace))
    ]


def allowed(path: list[str], granted: tuple[str, ...]) -> dict[str, str]:
    env = {"LANG": "C.UTF-8", **matching(_ALLOWED), **_UNATTENDED, **managers()}
    env["PATH"] = os.pathsep.join(path)
    if (active := os.environ.get("VIRTUAL_ENV")) and not is_ours(active):
        env["VIRTUAL_ENV"] = active
    env["PYTHONUSERBASE"] = os.environ.get("PYTHONUSERBASE") or str(Path.home() / ".local")
    return env | matching(granted)


def module_path(
    program: str, env: dict[str, str], import_roots: dict[str, list[str]], workspace: Workspace
) -> dict[str, str]:
    """The PYTHONPATH that points a Python's editable installs at a view or a copy."""
    root, origin = str(workspace.root), str(workspace.origin)
    first = env["PATH"].partition(os.pathsep)[0]
    known = import_roots.get(os.path.dirname(program)) or import_roots.get(first)
    given = filter(None, env.get("PYTHONPATH", "").split(os.pathsep))
    moved = [
        root + path.removeprefix(origin)
        if within(path, origin) and not within(path, root)
        else path
        for path in (*given, *(folder for folder in known or () if within(folder, origin)))
    ]
    return {"PYTHONPATH": os.pathsep.join(moved)} if moved else {}
