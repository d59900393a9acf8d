"""Keeps the bytecode cache of test runs from going stale.

Python and pytest accept a .pyc if its source has the same size and was changed in the same second,
so a quick edit can go unseen. Tests therefore run under a `PYTHONPYCACHEPREFIX` of ours, which
hides the project's own `__pycache__` folders. When a run ends, it writes down exactly which file
each new .pyc was compiled from. The next run deletes every .pyc that is not on that list, or whose
source is no longer that file.

A source that differs between runs at the same path, as a mutant does, is kept out of the cache.

This runs before the check, so it imports as little as it can.
"""

from __future__ import annotations

import atexit
import marshal
import os
import site
import sys
import time

from .options import REPLACED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

FOLDER = "tr-bytecode"
WITH_PROBES = "-probes-2"
"""Ends the name of the folder for code that was compiled to be recorded."""
_INSTALLED = tuple(f"{path}/" for path in (os.path.dirname(os.__file__), *site.getsitepackages()))
_INDEX = "/sources.index"
_TAG = f".{sys.implementation.cache_tag}"
_SECOND_NS = 1_000_000_000
_CLOCK_TICK_NS = 20_000_000
_kept_out: set[str] = set()
"""Sources, without their suffix."""


def keep_out(sources: Iterable[str]) -> None:
    """Have this process compile these sources each time, and leave their cached bytecode alone.

    Python and pytest both carry on without a .pyc that they cannot open.
    """
    was_empty = not _kept_out
    _kept_out.update(source[:-3] for source in sources if source.endswith(".py"))
    if was_empty and _kept_out:
        sys.addaudithook(_refuse_kept_out)


def _refuse_kept_out(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and isinstance(path := arguments[0], str) and ".pyc" in path:
        prefix = sys.pycache_prefix
        if prefix and path.startswith(prefix) and _is_kept_out(path[len(prefix) :]):
            raise PermissionError(f"This run does not use {path}.")


def _is_kept_out(cached: str) -> bool:
    return cached.rpartition(_TAG)[0] in _kept_out


def use_cache() -> None:
    """Delete stale bytecode now, and record what is new when this process exits."""
    prefix = sys.pycache_prefix
    if not prefix:
        return
    keep_out(os.environ.get(REPLACED, "").split("\n"))
    started_ns, known = time.time_ns(), _read_index(prefix)
    for cached in _cached_files(prefix):
        stamp = _stamp(prefix, cached)
        # A source that this run cannot see may belong to another view of the workspace.
        if cached not in known or stamp not in (None, known[cached]):
            _attempt(os.unlink, prefix + cached)
    atexit.register(_record, prefix, started_ns, os.getpid())
    # The hook finds no module. It only hears of each folder before Python imports from it.
    if _on_new_folder not in sys.path_hooks:
        sys.path_hooks.insert(-1, _on_new_folder)
    for folder in list(sys.path_importer_cache):
        _link_installed(folder)


def use_cache_with_probes(checks: bool) -> None:
    """Go over to the cache for recorded code. Installed code has no probes, and stays shared.

    Args:
        checks: Whether this process is the first of its run, and has called `use_cache`.
    """
    plain = sys.pycache_prefix
    sys.pycache_prefix = f"{plain}{WITH_PROBES}"
    if not checks:
        return
    for folder in _INSTALLED:
        if not any(folder.startswith(other) and folder != other for other in _INSTALLED):
            _attempt(os.makedirs, f"{plain}{folder}")
            _attempt(_link, f"{plain}{folder}", f"{sys.pycache_prefix}{folder[:-1]}")
    use_cache()


def _record(prefix: str, started_ns: int, pid: int) -> None:
    """List each .pyc whose source stayed the same all through this run."""
    if os.getpid() != pid:  # A test forked.
        return
    known, index = _read_index(prefix), {}
    for cached in _cached_files(prefix):
        stamp = _stamp(prefix, cached)
        if stamp is None and cached in known:
            index[cached] = known[cached]
        elif stamp and _is_before(stamp[0], started_ns):
            index[cached] = stamp
    if index != known:
        _attempt(_write_index, prefix, index)


def _is_before(changed_ns: int, moment_ns: int) -> bool:
    in_whole_seconds = changed_ns % _SECOND_NS == 0  # Some file systems keep no finer times.
    return changed_ns + (2 * _SECOND_NS if in_whole_seconds else _CLOCK_TICK_NS) < moment_ns


def _stamp(prefix: str, cached: str) -> tuple[int, ...] | None:
    """What identifies a .pyc and its source, with the source's time first. None if one is gone."""
    if _is_kept_out(cached):  # This run cannot tell, so it leaves what others know.
        return None
    folder, _, name = cached.rpartition("/")
    try:
        source = os.stat(f"{folder}/{name.partition('.')[0]}.py")
        compiled = os.stat(prefix + cached)
    except OSError:
        return None
    # uv links one file into many environments, and each new link moves its change time.
    changed_ns = source.st_mtime_ns if source.st_nlink > 1 else source.st_ctime_ns
    return changed_ns, source.st_ino, source.st_size, compiled.st_mtime_ns, compiled.st_size


def _cached_files(prefix: str) -> list[str]:
    """The paths below the prefix of the files that runs have compiled. Empty folders go."""
    found, folders = [], [""]
    while folders:
        folder = folders.pop()
        try:
            entries = list(os.scandir(prefix + folder))
        except OSError:
            continue
        if folder and not entries:
            _attempt(os.rmdir, prefix + folder)
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                folders.append(f"{folder}/{entry.name}")
            elif entry.name.endswith(".pyc") and not entry.is_symlink():
                found.append(f"{folder}/{entry.name}")
    return found


def _read_index(prefix: str) -> dict[str, tuple[int, ...]]:
    try:
        with open(prefix + _INDEX, "rb") as file:
            return dict(marshal.loads(file.read()))
    except (OSError, EOFError, ValueError, TypeError):
        return {}


def _write_index(prefix: str, index: dict[str, tuple[int, ...]]) -> None:
    draft = f"{prefix}{_INDEX}.{os.urandom(8).hex()}"
    with open(draft, "xb") as file:
        file.write(marshal.dumps(index, 4))  # Every Python from 3.4 reads this version.
    os.replace(draft, prefix + _INDEX)


def _on_new_folder(folder: str) -> Any:
    _link_installed(folder)
    raise ImportError("This hook leaves every folder to the next one.")


def _link_installed(folder: str) -> None:
    """Let a folder of installed code use the bytecode that it came with, as plain Python would.

    Python checks a linked file as it checks any other, and replaces the link if it is out of date.
    """
    if not (isinstance(folder, str) and f"{folder}/".startswith(_INSTALLED)):
        return
    try:  # Installing a package changes the folder's time, and so has it linked again.
        mark = f"{sys.pycache_prefix}{folder}/{_TAG}.{os.stat(folder).st_mtime_ns}.linked"
    except OSError:
        return
    if not sys.pycache_prefix or os.path.lexists(mark):
        return
    wanted = [(folder, name) for name in _names(f"{folder}/__pycache__") if _TAG in name]
    # A package's __init__ is loaded before Python asks about the package's folder.
    packages = (f"{folder}/{name}" for name in _names(folder) if "." not in name)
    wanted += [(package, f"__init__{_TAG}.pyc") for package in packages]
    for home, name in wanted:
        original = f"{home}/__pycache__/{name}"
        if os.path.isfile(original):
            _attempt(_link, original, f"{sys.pycache_prefix}{home}/{name}")
    _attempt(_link, folder, mark)


def _link(target: str, path: str) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    os.symlink(target, path)


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _attempt(action: Callable[..., None], *arguments: object) -> None:
    """Another run may be changing the cache too, and a run works without one."""
    try:
        action(*arguments)
    except OSError:
        return
