"""The bubblewrap back end: turns a request's rules into a `bwrap` command."""

import os
from collections.abc import Iterator
from typing import Any

from .linux import call, pin
from .seccomp import namespace_filter


def wrap(request: dict[str, Any]) -> dict[str, Any]:
    """Return a request that runs `bwrap`, which in turn runs the given request's command.

    It opens descriptors for `bwrap` to inherit, so call it in the process that will execute it.
    """
    seccomp = _in_memory(namespace_filter())
    words = [*map(os.fsencode, _options(request)), b"--seccomp", b"%d" % seccomp]
    options = _in_memory(b"\0".join(words) + b"\0")  # Keeps variables out of `ps`.
    argv = [request["bwrap"], "--args", str(options), "--", *request["argv"]]
    return request | {"argv": argv, "env": {}, "cwd": "/"}


def _in_memory(data: bytes) -> int:
    fd = call("memfd_create", b"tarloop", 0)
    os.pwrite(fd, data, 0)
    return fd


def _options(request: dict[str, Any]) -> Iterator[str | bytes]:
    yield from ("--unshare-all", "--die-with-parent", "--cap-drop", "ALL")
    yield from ("--proc", "/proc", "--dev", "/dev")
    for path in ("/tmp", "/dev/shm"):
        yield from ("--size", str(request["scratch_bytes"]), "--tmpfs", path)
    # Root may write here without any capability, and bubblewrap leaves it open to root.
    if os.getuid() == 0:
        yield from ("--ro-bind", "/proc/sys", "/proc/sys")
    sealed = ["/", "/dev"]
    for access, path, source in request["rules"]:
        if access == "link":
            yield from ("--symlink", source, path)
        elif access != "hide":
            # By descriptor, since running project code could swap a folder for a link meanwhile.
            if (fd := pin(source)) is not None:
                os.set_inheritable(fd, True)
                yield from ("--bind-fd" if access == "write" else "--ro-bind-fd", str(fd), path)
        elif os.path.isdir(source):
            yield from ("--tmpfs", path)
            sealed.append(path)
        else:  # Mounted without devices: it is no regular file, and cannot be opened.
            yield from ("--ro-bind", os.devnull, path)
    for path in sealed:
        yield from ("--remount-ro", path)
    for name, value in request["env"].items():
        yield from ("--setenv", name, value)
    yield from ("--chdir", request["cwd"])
