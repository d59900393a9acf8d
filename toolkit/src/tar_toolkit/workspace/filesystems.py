"""What the kernel can tell about changes to files, which depends on their file system."""

import errno
import fcntl
import os
import re
import signal
import sys
from pathlib import Path

DISKS = frozenset({"ext2", "ext3", "ext4", "xfs", "btrfs", "f2fs", "zfs", "bcachefs"})
"""Here the first write through a new memory map always changes the file's times."""
LOCAL = DISKS | {"tmpfs", "overlay"}
"""Others, such as NFS and a virtual machine's shared folders, can change without this kernel."""


def file_systems(root: Path) -> set[str]:
    """The types of the file system that holds a folder, and of those mounted inside it."""
    kinds = {}
    try:
        mounts = Path("/proc/self/mounts").read_text(errors="surrogateescape")
    except OSError:
        return {"unknown"}
    for line in mounts.splitlines():
        _, point, kind, *_ = line.split(" ")
        kinds[re.sub(r"\\(\d{3})", lambda m: chr(int(m[1], 8)), point).rstrip("/") + "/"] = kind
    top = f"{root}/"
    holder = max((point for point in kinds if top.startswith(point)), key=len, default="")
    return {kinds.get(holder, "unknown"), *(kinds[p] for p in kinds if p.startswith(top))}


def is_open_for_writing(name: str, folder: int) -> bool | None:
    """Whether any process has a file of this open folder open or mapped for writing.

    A write to a mapped page that is already dirty changes no time and raises no event, so only
    such a file can change while its times stay the same. The kernel grants a read lease unless
    there is a writer (see fcntl(2)), and closing the file gives the lease straight back.

    Returns None if the kernel will not say, as for another user's file.
    """
    if sys.platform != "linux":
        return None
    try:
        handle = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    except OSError:  # Then its content cannot have been read either.
        return False
    try:
        # A writer that arrives meanwhile would send us SIGIO, which kills. This one is ignored.
        fcntl.fcntl(handle, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(handle, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:
        return True if error.errno == errno.EAGAIN else None
    finally:
        os.close(handle)
    return False
