"""System call filters, for what neither namespaces nor Landlock cover."""

import errno
import os
import struct
from functools import cache
from socket import AF_INET, AF_INET6, AF_UNIX, SOCK_SEQPACKET, SOCK_STREAM

from .linux import AF_NETLINK, O_PATH

_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
_NUMBERS = {
    "socket": (41, 198),
    "socketpair": (53, 199),
    "connect": (42, 203),
    "bind": (49, 200),
    "listen": (50, 201),
    "sendto": (44, 206),
    "sendmsg": (46, 211),
    "sendmmsg": (307, 269),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "io_uring_setup": (425, 425),
    "seccomp": (317, 277),
    "fallocate": (285, 47),
    "ioctl": (16, 29),
    "prlimit64": (302, 261),
    "open": (2, -1),
    "openat": (257, 56),
    "link": (86, -1),
    "linkat": (265, 37),
    "unlink": (87, -1),
    "unlinkat": (263, 35),
    "rename": (82, -1),
    "renameat": (264, 38),
    "renameat2": (316, 276),
    "chmod": (90, -1),
    "fchmod": (91, 52),
    "fchmodat": (268, 53),
    "fchmodat2": (452, 452),
    "chown": (92, -1),
    "fchown": (93, 55),
    "lchown": (94, -1),
    "fchownat": (260, 54),
    "utime": (132, -1),
    "utimes": (235, -1),
    "futimesat": (261, -1),
    "utimensat": (280, 88),
    "setxattr": (188, 5),
    "lsetxattr": (189, 6),
    "fsetxattr": (190, 7),
    "removexattr": (197, 14),
    "lremovexattr": (198, 15),
    "fremovexattr": (199, 16),
    "setxattrat": (463, 463),
    "removexattrat": (466, 466),
    "file_setattr": (469, 469),
    "shmget": (29, 194),
    "shmat": (30, 196),
    "shmctl": (31, 195),
    "semget": (64, 190),
    "semop": (65, 193),
    "semctl": (66, 191),
    "semtimedop": (220, 192),
    "msgget": (68, 186),
    "msgsnd": (69, 189),
    "msgrcv": (70, 188),
    "msgctl": (71, 187),
    "mq_open": (240, 180),
    "mq_unlink": (241, 181),
}
"""On each machine, or -1 where it has no such call."""
_ALLOW, _ASK, _KILL = 0x7FFF0000, 0x7FC00000, 0x80000000
_REFUSE, _ABSENT = 0x50000 | errno.EACCES, 0x50000 | errno.ENOSYS
_UNSUPPORTED = 0x50000 | errno.EOPNOTSUPP
_MSG_FASTOPEN = 0x20000000
_SET_FILE_FLAGS = (0x40086602, 0x401C5820)

Code = list[bytes]


def _machine() -> tuple[int, int]:
    if (name := os.uname().machine) not in _MACHINES:
        raise OSError(f"there is no system call filter for {name}")
    return _MACHINES[name]


def number(name: str) -> int:
    return _NUMBERS[name][_machine()[0]]


def _step(operation: int, value: int, yes: int = 0, no: int = 0) -> Code:
    return [struct.pack("HBBI", operation, yes, no, value)]


def _give(verdict: int) -> Code:
    return _step(0x06, verdict)


def _argument(index: int, mask: int = 0xFFFFFFFF) -> Code:
    return _step(0x20, 16 + 8 * index) + _step(0x54, mask)


def _cases(cases: dict[int, Code], otherwise: Code) -> Code:
    """Branches on the value last loaded. Each branch ends in a verdict."""
    code: Code = []
    for value, body in cases.items():
        code += _step(0x15, value, 0, len(body)) + body
    return code + otherwise


def _one_of(values: tuple[int, ...], then: Code) -> Code:
    return _cases(dict.fromkeys(values, then), _give(_REFUSE))


def _program(calls: dict[str, Code]) -> bytes:
    # Key rings hold the user's secrets, and io_uring makes sockets behind a filter's back.
    absent = dict.fromkeys(("add_key", "request_key", "keyctl", "io_uring_setup"), _give(_ABSENT))
    absent["fallocate"] = _give(_UNSUPPORTED)  # It takes disk space faster than it is checked.
    native = _step(0x20, 4) + _step(0x15, _machine()[1], 1, 0) + _give(_KILL)
    not_x32 = _step(0x20, 0) + _step(0x35, 0x40000000, 0, 1) + _give(_ABSENT)
    cases = {number(name): code for name, code in (absent | calls).items() if number(name) >= 0}
    return b"".join(native + not_x32 + _cases(cases, _give(_ALLOW)))


def _connected_pairs() -> Code:
    """One of a pair of datagram sockets could still send to any address."""
    return _argument(1, 0xF) + _one_of((SOCK_STREAM, SOCK_SEQPACKET), _give(_ALLOW))


@cache
def namespace_filter() -> bytes:
    families = _one_of((AF_UNIX, AF_INET, AF_INET6, AF_NETLINK), _give(_ALLOW))
    return _program({"socket": _argument(0) + families})


def rename_filter() -> bytes:
    """For an overlay, in which the supervisor may have to prepare a folder for its rename."""
    return _program(dict.fromkeys(("rename", "renameat", "renameat2"), _give(_ASK)))


def gate_filter() -> bytes:
    """For Landlock. Stream sockets only, each made and connected by the supervisor."""
    stream = _argument(1, 0xF) + _one_of((SOCK_STREAM,), _give(_ASK))
    families = dict.fromkeys((AF_UNIX, AF_INET, AF_INET6), stream) | {AF_NETLINK: _give(_ALLOW)}
    calls = {
        "socket": _argument(0) + _cases(dict(families.items()), _give(_REFUSE)),
        "socketpair": _connected_pairs(),
        **dict.fromkeys(("connect", "bind", "listen"), _give(_ASK)),
    }
    for name, flags in (("sendto", 3), ("sendmsg", 2), ("sendmmsg", 3)):  # This flag connects.
        calls[name] = _argument(flags, _MSG_FASTOPEN) + _one_of((0,), _give(_ALLOW))
    calls["prlimit64"] = _argument(0) + _one_of((0,), _give(_ALLOW))  # Its own limits alone.
    return _program(calls | _metadata() | _shared_memory())


def _metadata() -> dict[str, Code]:
    asked = ("chmod", "fchmod", "fchmodat", "chown", "fchown", "lchown", "fchownat", "utimensat")
    absent = ("fchmodat2", "utime", "utimes", "futimesat", "file_setattr")  # Libraries do without.
    flags = _cases(dict.fromkeys(_SET_FILE_FLAGS, _give(_UNSUPPORTED)), _give(_ALLOW))
    return {
        **dict.fromkeys(asked, _give(_ASK)),
        **dict.fromkeys(absent, _give(_ABSENT)),
        **{name: _give(_UNSUPPORTED) for name in _NUMBERS if "xattr" in name},
        "ioctl": _argument(1) + flags,
    }


def _shared_memory() -> dict[str, Code]:
    """Asks about the calls that may be for /dev/shm. The other kinds cannot be kept apart."""
    calls = {name: _give(_ABSENT) for name in _NUMBERS if name[:3] in ("shm", "sem", "msg", "mq_")}
    for name in ("link", "unlink"):
        calls[name if number(name) >= 0 else f"{name}at"] = _give(_ASK)
    for name, flags in (("open", 1), ("openat", 2)):
        new = _argument(flags, os.O_ACCMODE | os.O_EXCL)
        new += _cases({os.O_RDWR | os.O_EXCL: _give(_ASK)}, _give(_ALLOW))
        old = _argument(flags, os.O_NOFOLLOW | os.O_DIRECTORY | os.O_WRONLY | O_PATH)
        calls[name] = old + _cases({os.O_NOFOLLOW: _give(_ASK)}, new)
    return calls
