"""Mounts a command's private layer with overlayfs, and lets the command rename folders in it.

Without privileges, overlayfs refuses to rename a folder that exists in a lower layer (EXDEV). So
the supervisor sees each rename first. It rebuilds such a folder in the upper layer, and then lets
the call go on to the kernel, which checks and performs it as usual.
"""

import ctypes
import errno
import os
import stat
import struct
from typing import Any

from .linux import O_PATH, call
from .notices import Handlers, Notice

_NEW_MOUNTS, _NOSUID, _NODEV, _RECURSIVE, _PRIVATE = 0x20000, 2, 4, 0x4000, 0x40000
_OPENAT2, _RESOLVE_IN_ROOT, _CWD, _EXCHANGE = 437, 0x10, -100, 2
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class Overlay:
    """A mounted overlay. The process must be in a user namespace of its own.

    Args:
        spec: The folders `lowers` (topmost first), `upper`, `work` and `merged`, and `shown_at`,
            the paths at which the command will see `merged`.
    """

    def __init__(self, spec: dict[str, Any]) -> None:
        self._spec = spec
        call("unshare", _NEW_MOUNTS)
        call("mount", b"none", b"/", None, _RECURSIVE | _PRIVATE, None)
        # By descriptor, since a path may hold the commas and colons that separate these options.
        fds = [os.open(p, O_PATH) for p in (spec["upper"], spec["work"], *spec["lowers"])]
        upper, work, *lowers = (f"/proc/self/fd/{fd}" for fd in fds)
        # Without `volatile`, unmounting would write the whole disk's pending data.
        options = f"lowerdir={':'.join(lowers)},upperdir={upper},workdir={work},userxattr,volatile"
        arguments = (b"overlay", os.fsencode(spec["merged"]), b"overlay", _NOSUID | _NODEV)
        call("mount", *arguments, options.encode(), doing="cannot mount an overlay")
        for fd in fds:
            os.close(fd)
        self._device = os.stat(spec["merged"]).st_dev
        self.handlers: Handlers = {
            "rename": lambda notice, old, new, *_: self._rename(notice, _CWD, old, _CWD, new, 0),
            "renameat": lambda notice, *arguments: self._rename(notice, *arguments[:4], 0),
            "renameat2": self._rename,
        }

    def _rename(self, notice: Notice, *arguments: int) -> None:
        old_folder, old, new_folder, new, flags = arguments[:5]
        try:
            self._prepare(notice, old_folder, old)
            if flags & _EXCHANGE:
                self._prepare(notice, new_folder, new)
        except OSError, OverflowError, RecursionError:
            pass  # The kernel will give the command the proper error.
        notice.go_on()

    def _prepare(self, notice: Notice, folder: int, pointer: int) -> None:
        """Rebuild what the command names in the upper layer, if it is a folder of a lower one."""
        process, folder = f"/proc/{notice.pid}", ctypes.c_int(folder).value
        path = notice.text(pointer).rstrip("/")
        if not path.startswith("/"):
            start = os.readlink(f"{process}/cwd" if folder == _CWD else f"{process}/fd/{folder}")
            path = f"{start}/{path}"
        found = _open_below(f"{process}/root", path)
        try:
            if os.fstat(found).st_dev != self._device:
                return
            real = os.readlink(f"/proc/self/fd/{found}")
        finally:
            os.close(found)
        for top in self._spec["shown_at"]:
            name = real.removeprefix(f"{top}/")
            if name != real and any(os.path.isdir(f"{low}/{name}") for low in self._spec["lowers"]):
                above, _, last = name.rpartition("/")
                parent = _open_below(self._spec["merged"], above or ".")
                try:
                    _rebuild(parent, last)
                finally:
                    os.close(parent)


def _open_below(root: str, path: str) -> int:
    """Open a folder as if `root` were `/`, so that no link of the command's can lead elsewhere."""
    top = os.open(root, O_PATH)
    try:
        how = struct.pack("3Q", O_PATH | _FOLDER | os.O_CLOEXEC, 0, _RESOLVE_IN_ROOT)
        return call("syscall", _OPENAT2, top, os.fsencode(path), how, len(how))
    finally:
        os.close(top)


def _rebuild(parent: int, name: str) -> None:
    spare = f".tarloop-{os.urandom(8).hex()}"
    _move(parent, name, parent, spare)
    os.rename(spare, name, src_dir_fd=parent, dst_dir_fd=parent)


def _move(old_parent: int, old: str, new_parent: int, new: str) -> None:
    """Rename a file, or a folder: entry by entry, where overlayfs cannot do so at once."""
    try:
        return os.rename(old, new, src_dir_fd=old_parent, dst_dir_fd=new_parent)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
    os.mkdir(new, dir_fd=new_parent)
    source = os.open(old, _FOLDER, dir_fd=old_parent)
    target = os.open(new, _FOLDER, dir_fd=new_parent)
    try:
        status = os.fstat(source)
        for entry in os.listdir(source):
            _move(source, entry, target, entry)
        os.fchmod(target, stat.S_IMODE(status.st_mode))
        os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))
    finally:
        os.close(source)
        os.close(target)
    return os.rmdir(old, dir_fd=old_parent)
