"""System calls that Python's `os` lacks, and numbers that it has only on Linux."""

import ctypes
import os

libc = ctypes.CDLL(None, use_errno=True)

O_PATH = 0o10000000
AF_NETLINK = 16
PR_SET_PDEATHSIG = 1
PR_SET_DUMPABLE = 4
PR_SET_CHILD_SUBREAPER = 36
PR_SET_NO_NEW_PRIVS = 38


def call(name: str, *arguments: object, doing: str = "") -> int:
    words = [ctypes.c_long(word) if isinstance(word, int) else word for word in arguments]
    result: int = getattr(libc, name)(*words)
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{doing or name}: {os.strerror(number)}")
    return result


def prctl(option: int, value: int) -> None:
    call("prctl", option, value, 0, 0, 0)


def pin(path: str, under: str = "", proc: str = "/proc") -> int | None:
    """A descriptor for a real path, or None if it is gone or a link has been put in its way."""
    try:
        fd = os.open(under + path, O_PATH)
    except OSError:
        return None
    if os.readlink(f"{proc}/self/fd/{fd}") == under + path:
        return fd
    os.close(fd)
    return None


def drop_privileges() -> None:
    """Give up every capability for good: no program, set-uid or run by root, gets one back."""
    prctl(PR_SET_NO_NEW_PRIVS, 1)
    call("capset", (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)())


def install_filter(program: bytes, flags: int = 0) -> int:
    from .seccomp import number

    code = ctypes.create_string_buffer(program)
    header = (ctypes.c_ulong * 2)(len(program) // 8, ctypes.addressof(code))
    return call("syscall", number("seccomp"), 1, flags, header, doing="seccomp")
