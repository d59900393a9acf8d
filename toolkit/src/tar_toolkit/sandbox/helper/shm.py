"""A private /dev/shm without a mount, for the Landlock back end, which denies the real one.

It serves the calls by which the C library makes semaphores and shared memory, from another folder.
"""

import os

from .notices import Handlers, Notice

_SHARED = "/dev/shm/"
_FLAGS = os.O_ACCMODE | os.O_CREAT | os.O_EXCL | os.O_TRUNC


def handlers(folder: str | None) -> Handlers:
    """Without a folder, all calls go on to Landlock."""

    def private(notice: Notice, pointer: int) -> str | None:
        try:
            path = notice.text(pointer)
        except OSError:
            return None
        name = path.removeprefix(_SHARED)
        return f"{folder}/{name}" if folder and name != path and "/" not in name else None

    def open_(notice: Notice, name: int, flags: int, *_: int) -> None:
        if not (path := private(notice, name)):
            return notice.go_on()
        fd = os.open(path, flags & _FLAGS | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600)
        try:
            if os.path.isdir(fd):
                raise IsADirectoryError
            return notice.reply(notice.give(fd, flags))
        finally:
            os.close(fd)

    def link(notice: Notice, old: int, new: int, *_: int) -> None:
        if not (source := private(notice, old)) or not (target := private(notice, new)):
            return notice.go_on()
        os.link(source, target, follow_symlinks=False)
        return notice.reply()

    def unlink(notice: Notice, name: int, *_: int) -> None:
        if not (path := private(notice, name)):
            return notice.go_on()
        os.unlink(path)
        return notice.reply()

    return {
        "open": open_,
        "openat": lambda notice, _, *rest: open_(notice, *rest),
        "link": link,
        "linkat": lambda notice, *words: link(notice, words[1], words[3]),
        "unlink": unlink,
        "unlinkat": lambda notice, _, *rest: unlink(notice, *rest),
    }
