"""Our own git calls. `git` only reads, and runs nothing that a repository names."""

import os
from collections.abc import Mapping
from pathlib import Path

from tarloop import ToolError

__all__ = ["git", "run_git"]

TIMEOUT_S = 120
# Filters have no switch. These commands, as we call them, never pass content through one.
_COMMANDS = {"ls-files", "ls-tree", "diff-tree", "cat-file", "rev-parse", "rev-list", "merge-base"}
_OFF = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "protocol.allow=never")
_ENVIRONMENT = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}


def git(folder: Path, command: str, *arguments: str, stdin: bytes = b"", index: str = "") -> bytes:
    """Run a git command that only reads, such as `ls-tree`, and return what it prints.

    Args:
        index: An index file other than the usual one.

    Raises:
        ToolError: Git is missing, or the command fails or takes too long.
    """
    if command not in _COMMANDS:
        raise ValueError(f"git {command} may write, or run a repository's programs")
    env = _environment() | ({"GIT_INDEX_FILE": index} if index else {})
    return run_git(folder, command, *arguments, env=env, config=_OFF, stdin=stdin)


def users_path(folder: Path, key: str) -> str:
    """A path in the user's git settings, never a repository's. Raises `ToolError` if unset."""
    words = ("--global", "--includes", "--path", "--get", key)
    return os.fsdecode(run_git(folder, "config", *words, env=_environment(), config=_OFF)[:-1])


def _environment() -> dict[str, str]:
    names = ("PATH", "HOME", "XDG_CONFIG_HOME")
    return {name: os.environ[name] for name in names if name in os.environ} | _ENVIRONMENT


def run_git(
    folder: Path,
    command: str,
    *arguments: str,
    env: Mapping[str, str],
    config: tuple[str, ...],
    stdin: bytes = b"",
    timeout_s: float = TIMEOUT_S,
) -> bytes:
    """What any command prints. Unlike `git`, it does not stop a repository's programs."""
    import subprocess

    switches = [word for setting in config for word in ("-c", setting)]
    argv = ["git", "--no-pager", *switches, "-C", str(folder), command, *arguments]
    try:
        done = subprocess.run(argv, env=env, input=stdin, capture_output=True, timeout=timeout_s)
    except FileNotFoundError:
        raise ToolError("This needs git, which is not on PATH.") from None
    except subprocess.TimeoutExpired:
        raise ToolError(f"git {command} took more than {timeout_s} s in {folder}.") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise ToolError(f"git {command} failed in {folder}: {said}")
    return done.stdout
