"""Our own git calls. `git` only reads, and runs nothing that a repository names."""

import os
from collections.abc import Mapping
from pathlib import Path

from tarloop import ToolError

__all__ = ["commit_named", "file_in_commit", "git", "run_git"]

TIMEOUT_S = 120
# Filters have no switch. These commands, as we call them, never pass content through one.
_COMMANDS = {"ls-files", "ls-tree", "diff-tree", "cat-file", "rev-parse", "rev-list", "merge-base"}
# These do so, or read a file that the repository's settings name, unless they are told not to.
# `blame` must also be given a commit, or it filters the working file.
_WITH_OPTIONS = {
    "log": ("--no-textconv", "--no-ext-diff", "--no-show-signature", "--no-diff-merges"),
    "blame": ("--no-textconv", "--no-ignore-revs-file"),
}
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
    if command not in _COMMANDS and command not in _WITH_OPTIONS:
        raise ValueError(f"git {command} may write, or run a repository's programs")
    env = _environment() | ({"GIT_INDEX_FILE": index} if index else {})
    options = _WITH_OPTIONS.get(command, ())
    return run_git(folder, command, *options, *arguments, env=env, config=_OFF, stdin=stdin)


def commit_named(folder: Path, revision: str) -> str | None:
    """The full hash of the commit that a revision such as `HEAD~2` names, or None if there is none.

    Raises:
        ToolError: Git is missing, or the folder is in no repository.
    """
    try:
        found = git(folder, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    except ToolError, ValueError:  # A NUL cannot be passed to git.
        git(folder, "rev-parse", "--git-dir")
        return None
    return name if (name := found.decode().strip()).isalnum() else None  # `^HEAD` is no commit.


def file_in_commit(folder: Path, commit: str, path: str, limit: int) -> bytes | None:
    """A file's bytes, or a link's target, as a commit holds it. None if it has no such file.

    The caller must see to it that the path is not secret.

    Args:
        path: Relative to the folder.
        limit: The most bytes to read.

    Raises:
        ToolError: The file is larger, or this clone lacks its content.
    """
    rows = git(folder, "ls-tree", "-l", "-z", commit, "--", f":(literal){path}").split(b"\0")
    fields, _, listed = rows[0].partition(b"\t")
    if os.fsdecode(listed) != path or fields.split()[1] != b"blob":
        return None
    _, _, name, size = fields.decode().split()
    if size.isdigit() and int(size) > limit:
        raise ToolError(f"{path} is over the limit of {limit:,} bytes in {commit[:10]}.")
    return git(folder, "cat-file", "blob", name)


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
