"""The environment that a child gets: an allow list, without the traces of our own."""

import os
import sys
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path

from ..languages import installed
from ..workspace import Workspace
from .installs import managers
from .policy import within

ImportRoots = dict[tuple[str, str], list[str]]
"""By a search path's variable and an interpreter's folder: the other folders it imports from."""
_ALLOWED = (
    *("LANG", "LANGUAGE", "LC_*", "TZ", "USER", "LOGNAME", "LD_LIBRARY_PATH", "SOURCE_DATE_EPOCH"),
    *("CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "PKG_CONFIG_PATH", "JAVA_HOME"),
    *("OMP_NUM_THREADS", "OPENBLAS_*", "MKL_NUM_THREADS", "ASDF_*_VERSION"),
)
_UNATTENDED = {
    "TERM": "dumb",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_DISCOVERY_ACROSS_FILESYSTEM": "1",  # The workspace is a mount of its own.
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
    """The user's variables that a command gets, with those that keep it from asking questions."""
    wanted = (*_ALLOWED, *(name for pack in installed() for name in pack.sandbox.variables))
    passed = {k: v for k, v in matching(wanted).items() if not (v[:1] == "/" and is_ours(v))}
    env = {"LANG": "C.UTF-8", **passed, **_UNATTENDED, **managers()}
    return env | {"PATH": os.pathsep.join(path)} | matching(granted)


def defaults(cache: Path) -> dict[str, str]:
    """The variables that the language packs set, unless the user's are passed on."""
    values = {name: text for pack in installed() for name, text in pack.sandbox.defaults.items()}
    return {name: text.format(cache=cache, home=Path.home()) for name, text in values.items()}


def search_paths(
    program: str, env: dict[str, str], import_roots: ImportRoots, workspace: Workspace
) -> dict[str, str]:
    """The variables that point a program's imports at a view or a copy, not at the real files."""
    root, origin = str(workspace.root), str(workspace.origin)
    first = env["PATH"].partition(os.pathsep)[0]
    found = {}
    for variable in filter(None, (pack.sandbox.search_path for pack in installed())):
        known = import_roots.get((variable, os.path.dirname(program)))
        known = known or import_roots.get((variable, first), [])
        given = filter(None, env.get(variable, "").split(os.pathsep))
        if moved := [
            root + path.removeprefix(origin)
            if within(path, origin) and not within(path, root)
            else path
            for path in (*given, *(folder for folder in known if within(folder, origin)))
        ]:
            found[variable] = os.pathsep.join(moved)
    return found
