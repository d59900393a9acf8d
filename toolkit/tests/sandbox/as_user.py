"""For root: runs a command as `nobody`, who can reach the given folders and no more than before.

Usage: as_user.py FOLDERS COMMAND..., with the folders joined as in PATH. Python may lie under
/root, so in a private mount namespace each closed folder above them is replaced by an open one.
"""

import ctypes
import os
import sys
from pathlib import Path

NOBODY = 65534
_NEW_MOUNTS, _BIND, _RECURSIVE, _PRIVATE = 0x20000, 0x1000, 0x4000, 0x40000
libc = ctypes.CDLL(None, use_errno=True)


def call(name, *arguments):
    if getattr(libc, name)(*arguments):
        raise OSError(ctypes.get_errno(), f"{name}{arguments}")


def is_closed(folder):
    return folder.exists() and folder.stat().st_uid != NOBODY and not folder.stat().st_mode & 0o001


def main(folders, *command):
    call("unshare", _NEW_MOUNTS)
    call("mount", b"", b"/", None, _RECURSIVE | _PRIVATE, None)
    named = {Path(name) for name in folders.split(":") if os.path.isdir(name)}
    wanted = named | {path.resolve() for path in named}
    wanted |= {path for top in filter(is_closed, wanted) for path in top.iterdir() if path.exists()}
    pinned = {path: os.open(path, os.O_PATH) for path in sorted(wanted)}
    os.umask(0o022)
    for path, fd in pinned.items():
        for above in filter(is_closed, reversed(path.parents)):
            call("mount", b"tmpfs", bytes(above), b"tmpfs", 0, b"mode=755")
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.mkdir() if os.path.isdir(fd) else path.touch()
            call("mount", b"/proc/self/fd/%d" % fd, bytes(path), None, _BIND | _RECURSIVE, None)
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)
    os.execv(command[0], command)


main(*sys.argv[1:])
