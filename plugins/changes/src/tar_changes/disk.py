"""Changes several files at once: all of them, or none."""

import os
import stat
import sys
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from tar_toolkit.changes import Version, Write, present
from tar_toolkit.languages import folder_names
from tar_toolkit.snapshots import create, digest_of, mode_of
from tarloop import ToolError


def missing_folders(root: Path, paths: Iterable[str]) -> list[str]:
    """The folders that these files need, parents first."""
    above = {str(folder) for path in paths for folder in Path(path).parents}
    return sorted(folder for folder in above if not is_folder(root / folder))


def staging_path(root: Path, path: str) -> Path:
    """Where new content waits. It is always the same, so that a killed write can be cleared up."""
    folder = next(folder for folder in (root / path).parents if is_folder(folder))
    return folder / f".tarloop-{digest_of(os.fsencode(path))[:16]}.tmp"


def changed_at(path: str) -> int:
    """When it last changed or, if it is gone, the latest that it can have been removed."""
    while not os.path.lexists(path):
        path = os.path.dirname(path)
    return os.lstat(path).st_ctime_ns


def is_folder(path: Path) -> bool:
    """Whether it is a folder that is reached through no link."""
    return os.path.isdir(path) and os.path.realpath(path) == str(path)


def apply(
    root: Path, writes: Sequence[Write], make: Iterable[str] = (), remove: Iterable[str] = ()
) -> None:
    """Replace each file in one step. Also make some folders, and remove others if empty."""
    path = ""
    try:
        with ExitStack() as rollback:
            staged, olds = {}, {}
            for path, _, new in writes:
                if new:
                    staged[path] = waiting = staging_path(root, path)
                    rollback.callback(waiting.unlink, missing_ok=True)
                    _stage(waiting, new, root / path)
            for path, expected, _ in writes:
                found, data = present(root, path)
                if found != expected:
                    raise ToolError(f"Nothing was changed: {path} has just changed. Read it again.")
                olds[path] = Version(mode_of(found), data) if found and data is not None else None
            for path in [write.path for write in writes if write.expected and not write.new]:
                os.unlink(root / path)
                rollback.callback(_put_back, root, path, olds[path])
            for path in sorted(remove, reverse=True):
                if _remove_if_empty(root / path):
                    rollback.callback(os.mkdir, root / path)
            for path in missing_folders(root, [*staged, *(f"{folder}/-" for folder in make)]):
                os.mkdir(root / path)
                rollback.callback(os.rmdir, root / path)
            for path in sorted(staged, key=lambda p: bool(olds[p])):  # Only new names need space.
                os.replace(staged[path], root / path)
                rollback.callback(_put_back, root, path, olds[path])
            rollback.pop_all()
    except OSError as error:
        raise ToolError(f"Nothing was changed. Cannot write {path}: {error.strerror}.") from None


def _stage(waiting: Path, new: Version, target: Path) -> None:
    waiting.unlink(missing_ok=True)
    create(waiting, new.mode, new.data, durable=True)
    with suppress(OSError):  # There may be no file yet, and only root can give one away.
        old, made = target.lstat(), waiting.lstat()
        if (old.st_uid, old.st_gid) != (made.st_uid, made.st_gid):
            os.lchown(waiting, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
    if sys.platform != "linux":  # Elsewhere, Python cannot read extended attributes.
        return
    with suppress(OSError):  # Access lists are among them.
        for name in os.listxattr(target, follow_symlinks=False):
            if not name.startswith("security.") or name == "security.selinux":
                value = os.getxattr(target, name, follow_symlinks=False)
                os.setxattr(waiting, name, value, follow_symlinks=False)
        if stat.S_ISREG(new.mode):
            os.chmod(waiting, stat.S_IMODE(new.mode))


def _put_back(root: Path, path: str, old: Version | None) -> None:
    if old:
        _stage(waiting := staging_path(root, path), old, root / path)
        os.replace(waiting, root / path)
    else:
        (root / path).unlink(missing_ok=True)


def _remove_if_empty(folder: Path) -> bool:
    """A folder that holds only bytecode counts as empty: it could still be imported."""
    if not is_folder(folder) or not folder_names().bytecode.issuperset(os.listdir(folder)):
        return False
    import shutil

    shutil.rmtree(folder)
    return True
