"""The helper process. It forks a supervisor for each command, which ends the command's tree."""

import fcntl
import marshal
import os
import select
import signal
import socket
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

from .procfs import descendants, limit_tasks

LINUX = sys.platform == "linux"
if LINUX:
    from . import bubblewrap, landlock, linux, metadata, namespaces, seccomp, shm
    from .gate import Gate
    from .notices import Notices
    from .overlay import Overlay

Request = dict[str, Any]
_NEW_LISTENER, _WAIT_KILLABLE = 8, 32


def main() -> None:
    channel = socket.socket(fileno=0)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while fds := socket.recv_fds(channel, 1, 8)[1]:
        _fork(fds[3], _supervise, *fds)
        for fd in fds:
            os.close(fd)


def _fork(errors: int, work: Callable[..., int], *arguments: Any) -> int:
    if pid := os.fork():
        return pid
    code = 125
    try:
        code = work(*arguments)
    except BaseException as error:
        reason = error.strerror if isinstance(error, OSError) and not error.filename else None
        os.write(errors, os.fsencode(f"tarloop: {reason or error}\n"))
    finally:
        os._exit(code)


def _fork_filtered(
    errors: int, program: bytes, work: Callable[..., int], *arguments: Any
) -> tuple[int, int | None]:
    """Like `_fork`, under a system call filter. Also returns the descriptor of its notices."""
    ours, theirs = socket.socketpair()

    def filtered() -> int:
        linux.prctl(linux.PR_SET_NO_NEW_PRIVS, 1)
        listener = linux.install_filter(program, _NEW_LISTENER | _WAIT_KILLABLE)
        socket.send_fds(theirs, [b"."], [listener])
        os.close(listener)
        return work(*arguments)

    with theirs:
        child = _fork(errors, filtered)
    with ours:
        return child, next(iter(socket.recv_fds(ours, 1, 1)[1]), None)


def _supervise(control_fd: int, *given: int) -> int:
    control, fds = socket.socket(fileno=control_fd), list(given)
    control.set_inheritable(False)
    os.dup2(1, 0)  # Lets go of the helper's channel.
    wake, alarm = os.pipe()
    os.set_blocking(alarm, False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(alarm, warn_on_full_buffer=False)
    size = int.from_bytes(control.recv(4, socket.MSG_WAITALL))
    request: Request = marshal.loads(control.recv(size, socket.MSG_WAITALL))
    control.sendall(b"%d\n" % os.getpid())
    gate = None
    if LINUX:
        linux.prctl(linux.PR_SET_CHILD_SUBREAPER, 1)
    if request["backend"] == "landlock":
        linux.drop_privileges()  # Ours too, since we act for the command.
        child, listener = _fork_filtered(fds[2], seccomp.gate_filter(), _landlocked, request, fds)
        gate = _gate(listener, request) if listener is not None else None
    else:
        start: Callable[..., int] = _execute
        if request["backend"] == "namespaces":
            namespaces.enter()
            start = partial(_init, control=control)
        elif request["backend"] == "bubblewrap":
            if request["overlay"]:
                namespaces.enter_as_user()
            start = _in_bubblewrap
        if request["overlay"]:
            overlay = Overlay(request["overlay"])
            child, listener = _fork_filtered(fds[2], seccomp.rename_filter(), start, request, fds)
            gate = Notices(listener, overlay.handlers) if listener is not None else None
        else:
            child = _fork(fds[2], start, request, fds)
    for fd in fds:
        os.close(fd)
    try:
        code = _wait(child, control.fileno(), wake, gate)
    finally:
        _end_all(child)
    control.sendall(b"%d\n" % code)
    return 0


def _gate(fd: int, request: Request) -> Notices:
    def writable(path: str) -> bool:
        return os.path.dirname(path) == private or landlock.is_writable(request["rules"], path)

    private = None if landlock.is_writable(request["rules"], "/dev/shm") else request["shm"]
    sockets = Gate(request["ports"], writable).handlers
    return Notices(fd, sockets | metadata.handlers(writable) | shm.handlers(private))


def _wait(child: int, control: int, wake: int, gate: Notices | None) -> int:
    events = select.poll()
    for fd in (control, wake, *([gate.fd] if gate else [])):
        events.register(fd, select.POLLIN)
    while True:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == child:
                return _exit_code(ended[1])
        for fd, event in events.poll():
            if fd == control:
                return 128 + signal.SIGKILL
            if fd == wake:
                os.read(wake, 4096)
            elif gate and event & select.POLLIN:
                gate.serve_one()


def _end_all(child: int) -> None:
    """Orphans come to us, so all have ended when we have no child left."""
    while True:
        for pid in descendants(os.getpid()) or [-child]:
            try:
                os.kill(pid, signal.SIGKILL)
            except OSError:
                continue
        try:
            os.wait()
        except ChildProcessError:
            return


def _exit_code(status: int) -> int:
    code = os.waitstatus_to_exitcode(status)
    return 128 - code if code < 0 else code


def _init(request: Request, fds: list[int], control: socket.socket) -> int:
    """The first process of the PID namespace. When it ends, the kernel ends the others."""
    control.close()
    linux.prctl(linux.PR_SET_PDEATHSIG, signal.SIGKILL)
    namespaces.build_root(request["rules"], request["scratch_bytes"])
    linux.drop_privileges()
    linux.prctl(linux.PR_SET_DUMPABLE, 0)
    linux.install_filter(seccomp.namespace_filter())
    child = _fork(fds[2], _execute, request, fds)
    for fd in fds:
        os.close(fd)
    while (ended := os.wait())[0] != child:
        pass
    return _exit_code(ended[1])


def _landlocked(request: Request, fds: list[int]) -> NoReturn:
    landlock.restrict(request["rules"])
    _execute(request, fds)


def _in_bubblewrap(request: Request, fds: list[int]) -> NoReturn:
    linux.prctl(linux.PR_SET_PDEATHSIG, signal.SIGKILL)
    # bwrap inherits further descriptors, whose numbers must not be those that the command gets.
    taken = [os.dup(0) for _ in range(max(request["numbers"]))]
    wrapped = bubblewrap.wrap(request)
    for fd in taken:
        os.close(fd)
    _execute(wrapped, fds)


def _execute(request: Request, fds: list[int]) -> NoReturn:
    os.setsid()
    if LINUX:
        limit_tasks(request["tasks"])
    os.chdir(request["cwd"])
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    numbers = request["numbers"]
    for fd in fds:
        os.set_inheritable(fd, False)
    moved = [fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, max(numbers) + 1) for fd in fds]
    for fd, number in zip(moved, numbers, strict=True):
        os.dup2(fd, number)
    os.execve(request["argv"][0], request["argv"], request["env"])
