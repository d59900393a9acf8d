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


def main(folders, *command):
    call("unshare", _NEW_MOUNTS)
    call("mount", b"", b"/", None, _RECURSIVE | _PRIVATE, None)
    wanted = sorted({Path(name).resolve() for name in folders.split(":") if os.path.isdir(name)})
    pinned = {folder: os.open(folder, os.O_PATH) for folder in wanted}
    os.umask(0o022)
    for folder, fd in pinned.items():
        for above in reversed(folder.parents):
            if above.exists() and not above.stat().st_mode & 0o001:
                call("mount", b"tmpfs", bytes(above), b"tmpfs", 0, b"mode=755")
        if not folder.exists():
            folder.mkdir(parents=True)
            call("mount", b"/proc/self/fd/%d" % fd, bytes(folder), None, _BIND | _RECURSIVE, None)
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)
    os.execv(command[0], command)


main(*sys.argv[1:])
