"""The back end on user namespaces: what bubblewrap does, for machines that lack it."""

import fcntl
import os
import socket
import struct

from .linux import call, pin

_USER, _MOUNT, _PID, _NET, _IPC = 0x10000000, 0x20000, 0x20000000, 0x40000000, 0x8000000
_NOSUID, _NODEV, _NOEXEC, _BIND, _RECURSIVE, _PRIVATE = 2, 4, 8, 0x1000, 0x4000, 0x40000
_MOUNT_SETATTR, _AT_FDCWD, _AT_RECURSIVE = 442, -100, 0x8000
_PIVOT_ROOT = {"x86_64": 155, "aarch64": 41}
_SIOCSIFFLAGS, _UP = 0x8914, 1
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
_LINKS = {"fd": "/proc/self/fd", "ptmx": "pts/ptmx"} | {
    name: f"/proc/self/fd/{fd}" for fd, name in enumerate(("stdin", "stdout", "stderr"))
}


def enter() -> None:
    """Make the namespaces. The next child is the first process in them."""
    enter_as_user(_PID | _IPC | _NET)
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _UP))


def enter_as_user(others: int = 0) -> None:
    """Make a user namespace in which we keep our ids, and the namespaces that `others` flags."""
    user, group = os.getuid(), os.getgid()
    call("unshare", _USER | others, doing="cannot make a user namespace")
    maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in maps.items():
        with open(f"/proc/self/{name}", "wb", buffering=0) as file:
            file.write(text.encode())


def build_root(rules: list[tuple[str, str, str]], scratch_bytes: int) -> None:
    """Replace the file tree by one that holds only what the rules name."""
    call("unshare", _MOUNT)  # Only now: the supervisor must keep the host's /proc.
    _mount("none", "/", "", _RECURSIVE | _PRIVATE)
    _mount("tmpfs", "/tmp", "tmpfs")
    os.chdir("/tmp")
    os.mkdir("old")
    _pivot("old")
    _fresh("/new", "tmpfs")
    _fresh("/new/proc", "proc", _NOSUID | _NODEV | _NOEXEC)
    for name in ("sys", "sysrq-trigger", "irq", "bus"):  # Root needs no capability to write these.
        if os.path.exists(path := f"/new/proc/{name}"):
            _bind(path, path, read_only=True)
    _devices()
    for path in ("/new/tmp", "/new/dev/shm"):
        _fresh(path, "tmpfs", data=b"size=%d" % scratch_bytes)
    sealed = ["/new", "/new/dev"]
    for access, path, source in rules:
        target = f"/new{path}"
        if os.path.realpath(target) != target:
            raise OSError(f"{path} has become a link")
        if access == "link":
            os.makedirs(os.path.dirname(target), exist_ok=True)
            os.symlink(source, target)
        elif access != "hide":
            if (fd := pin(source, "/old", "/new/proc")) is not None:
                _bind(f"/new/proc/self/fd/{fd}", target, read_only=access == "read")
                os.close(fd)
        elif os.path.isdir(f"/old{source}"):
            _fresh(target, "tmpfs")
            sealed.append(target)
        else:
            _bind("/old/dev/null", target, read_only=True)
    for path in sealed:
        _restrict(path, read_only=True, flags=0)
    os.chdir("/new")
    _pivot(".")
    call("umount2", b".", 2)
    os.chdir("/")


def _devices() -> None:
    # Not sticky, as is the default: only its owner could then open /dev/null with O_CREAT.
    _fresh("/new/dev", "tmpfs", _NOSUID, b"mode=755")
    for name in _DEVICES:
        if os.path.exists(source := f"/old/dev/{name}"):
            _mount_point(source, f"/new/dev/{name}")
            _mount(source, f"/new/dev/{name}", "", _BIND)
    _fresh("/new/dev/pts", "devpts", _NOSUID | _NOEXEC, b"newinstance,ptmxmode=0666,mode=620")
    for name, text in _LINKS.items():
        os.symlink(text, f"/new/dev/{name}")


def _pivot(old: str) -> None:
    call("syscall", _PIVOT_ROOT[os.uname().machine], b".", old.encode(), doing="pivot_root")


def _mount(
    source: str, target: str, kind: str, flags: int = _NOSUID | _NODEV, data: bytes | None = None
) -> None:
    names = map(os.fsencode, (source, target, kind))
    call("mount", *names, flags, data, doing=f"cannot mount {target.removeprefix('/new')}")


def _fresh(
    target: str, kind: str, flags: int = _NOSUID | _NODEV, data: bytes | None = None
) -> None:
    os.makedirs(target, exist_ok=True)
    _mount(kind, target, kind, flags, data)


def _mount_point(source: str, target: str) -> None:
    if os.path.isdir(source):
        os.makedirs(target, exist_ok=True)
    elif not os.path.lexists(target):
        os.makedirs(os.path.dirname(target), exist_ok=True)
        os.close(os.open(target, os.O_CREAT | os.O_WRONLY))


def _bind(source: str, target: str, read_only: bool) -> None:
    _mount_point(source, target)
    _mount(source, target, "", _BIND | _RECURSIVE)
    _restrict(target, read_only, _AT_RECURSIVE)


def _restrict(path: str, read_only: bool, flags: int) -> None:
    attributes = struct.pack("4Q", _NOSUID | _NODEV | read_only, 0, 0, 0)
    arguments = (_AT_FDCWD, os.fsencode(path), flags, attributes, len(attributes))
    call("syscall", _MOUNT_SETATTR, *arguments, doing="mount_setattr (Linux 5.12)")
