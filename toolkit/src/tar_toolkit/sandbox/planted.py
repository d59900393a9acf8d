"""Disarming a repository that a command has made.

No mount can forbid a name that does not exist yet. But a shell's prompt or an editor would run
what it holds, unasked and outside the sandbox, so it is dealt with when the command ends.
"""

import os
import re
import time
from collections.abc import Callable

from tarloop import log

from ..workspace.tree import read_regular

_PLAIN_LINE = re.compile(
    rb'\[(core|remote|branch|user|extensions|init|commit|submodule|lfs)( "[\w./+@#-]+")?\]|'
    rb"(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode"
    rb"|symlinks|objectformat|refstorage|defaultbranch|gpgsign|url|fetch|remote|merge|name|email"
    rb"|active|rebase|mirror|tagopt|promisor|partialclonefilter|vscode-merge-base) = [^\\]*|",
    re.I,
)
"""What `git init` and `git clone` write. None of it names a program."""


def disarm_repository(path: str, writable: Callable[[str], bool]) -> None:
    """A plain one stays as it is, for the user may have made it meanwhile."""
    if os.path.isdir(path) and not os.path.islink(path):
        if not os.access(path, os.R_OK | os.W_OK | os.X_OK):
            os.chmod(path, 0o700)
        for part in _armed_parts(path):
            _rename(part)
    elif not _holds(lambda _: not writable(_target(path)), path):
        _rename(path)


def is_users(path: str) -> bool:
    """Whether a disarmed repository is no command's: it names a host, or was set up since."""
    named = re.compile(rb"^\s*url = (?!file:)[^/\n]+:", re.M)
    return bool(_armed_parts(path)) or _holds(
        lambda config: bool(named.search(read_regular(config, 1 << 20))), f"{path}/config"
    )


def _armed_parts(path: str) -> list[str]:
    checks = {"hooks": _only_samples, "config": _plain_settings, "commondir": lambda _: False}
    return [
        part
        for name, harmless in checks.items()
        if os.path.lexists(part := f"{path}/{name}") and not _holds(harmless, part)
    ]


def _holds(check: Callable[[str], bool], path: str) -> bool:
    try:
        return check(path)
    except (OSError, ValueError):
        return False


def _only_samples(hooks: str) -> bool:
    return not os.path.islink(hooks) and all(n.endswith(".sample") for n in os.listdir(hooks))


def _plain_settings(config: str) -> bool:
    lines = read_regular(config, 1 << 20).splitlines()
    return all(_PLAIN_LINE.fullmatch(line.strip()) for line in lines)


def _target(pointer: str) -> str:
    """The folder that the `.git` file of a worktree or a submodule names."""
    named = os.fsdecode(read_regular(pointer, 4096)).removeprefix("gitdir: ").rstrip("\r\n")
    return os.path.realpath(os.path.join(os.path.dirname(pointer), named), strict=True)


def _rename(path: str) -> None:
    if not os.access(folder := os.path.dirname(path), os.W_OK):
        os.chmod(folder, os.stat(folder).st_mode | 0o700)
    os.rename(path, renamed := f"{path}.untrusted-{time.time_ns()}")
    log("warning", f"{path!r} appeared while project code ran. It was renamed to {renamed!r}.")
