"""Telling a failure that the sandbox caused from one of the code's own."""

import json
import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path

from ..languages import installed
from ..workspace.tree import read_regular
from .guarded import Guarded
from .helper.procfs import listeners
from .policy import Policy, within
from .settings import grant
from .withheld import grant_to_see, is_too_wide, path_setting, shown_name

_ENDED = re.compile(r"^tarloop: (The sandbox ended it at .*)", re.M)
_REFUSED = re.compile(r"read-only file system|permission denied|EROFS|EACCES", re.I)
_MISSING = re.compile(
    r"no such file|ENOENT|(file|:) not found|does not exist|cannot (find|open)", re.I
)
_PATH = re.compile(r"""['"]([^'"\n]{1,500})['"]|(?<![\w/.])((?:\.{0,2}/|\.\w)[^\s'":,)]*)""")
_NO_NETWORK = re.compile(
    r"network is unreachable|ENETUNREACH|EAI_AGAIN|temporary failure in name resolution"
    r"|dial udp .*:53|lookup \S+ on \S+:53",
    re.I,
)
_NO_LISTENER = re.compile(r"connection refused|ECONNREFUSED|connect call failed", re.I)
_UNSET = re.compile(r"KeyError|not set|unset|undefined|missing|required|environ|env var", re.I)
_NO_HISTORY = re.compile(
    r"(fatal|error): (bad (tree )?object|unable to read|invalid object|not a git repository"
    r"|not a tree|could not (read|get object)|path .{1,500} (but not|not exist) in ')",
    re.I,
)
_WARNING = re.compile(r"\W*(\w+ )?warn(ing)?\b", re.I)
_MAX_LINES = 200


def hidden_git(origin: Path, guarded: Guarded, granted: list[Path]) -> list[str]:
    """The workspace's own repository, which may lie above it or elsewhere, and the nested ones."""
    found = [Path(path) for path, _ in sorted(guarded.repositories)]
    tops = (folder / ".git" for folder in (origin, *origin.parents))
    if own := next(filter(os.path.exists, tops), None):
        with suppress(OSError):
            own = Path(os.fsdecode(read_regular(own, 4096))[8:].partition("/worktrees/")[0])
        found.insert(0, own)
    folders = [p for p in dict.fromkeys(found) if p.name == ".git" and os.path.isdir(p)]
    return [shown_name(str(path), origin) for path in folders if path not in granted]


def past_limit(output: str) -> str | None:
    return match[1] if (match := _ENDED.search(output)) else None


def blame(
    output: str,
    policy: Policy,
    root: Path,
    passed: Collection[str],
    linked: Collection[str],
    keys: Sequence[str],
    git: list[str],
    origin: Path,
) -> str | None:
    """Needs the error's words and, where it can be told, that the host has what was missed."""
    for pack in installed():
        for pattern, known in pack.sandbox.advice.items():
            if re.search(pattern, output):
                return known
    for line in _lines(_REFUSED, output):
        if "/dev/shm" in line and policy.access("/dev/shm") != "write":
            return grant("keeps /dev/shm apart", 'writable = ["/dev/shm"]')
        for path in _paths(line, root, origin):
            if os.path.exists(path) and not policy.visible(path):
                return grant_to_see(path, root)
            if policy.access(path) != "write" and (advice := _to_write(path, root, origin)):
                return advice
    for line in _lines(_MISSING, output):
        for path in _paths(line, root, origin):
            if os.path.exists(path) and not policy.visible(path):
                return grant_to_see(path, root)
    if git and _NO_HISTORY.search(output):
        cause = "hides the files in git's history, since they may hold secrets"
        return grant(cause, f"readable = {json.dumps(git[:5], ensure_ascii=False)}")
    if advice := _missing_module(output, policy, root, origin, passed, linked):
        return advice
    for line in _lines(_NO_LISTENER, output):
        for path in _paths(line, root, origin):
            if Path(path).is_socket() and not policy.visible(path):
                return grant_to_see(path, root)
    if _NO_LISTENER.search(output):
        numbers = set(map(int, re.findall(r"(?:[:=,(]|port)\s?(\d{2,5})\b", output)))
        if ports := sorted(numbers & {port for port, _ in listeners()} - set(policy.ports)):
            return grant("has a loopback of its own", f"ports = {ports}")
    for line in _lines(_UNSET, output):
        for name in re.findall(r"\b[A-Z][A-Z0-9_]{2,}\b", line):
            if os.environ.get(name) in keys:
                return f"The sandbox never passes on {name}, which holds the model's API key."
            if name in os.environ and name not in passed:
                return grant(f"does not pass on {name}", f'variables = ["{name}"]')
    if _NO_NETWORK.search(output):
        return (
            "The sandbox has no outside network. The user can serve what is needed on the loopback "
            "and grant its port (`ports` under [sandbox]), or pass --no-sandbox."
        )
    return None


def _missing_module(
    output: str,
    policy: Policy,
    root: Path,
    origin: Path,
    passed: Collection[str],
    linked: Collection[str],
) -> str | None:
    for pack in installed():
        pattern, variable = pack.sandbox.missing_module, pack.sandbox.search_path
        if not pattern or not variable:
            continue
        searched = filter(None, os.environ.get(variable, "").split(os.pathsep))
        folders = (*linked, *(os.path.realpath(root / name) for name in searched))
        for module, folder in product(set(re.findall(pattern, output)), folders):
            places = (f"{folder}/{module}{end}" for end in ("", *pack.suffixes))
            if place := next(filter(os.path.exists, places), None):
                if not policy.visible(place):
                    return grant_to_see(place if is_too_wide(folder, origin) else folder, root)
                if folder not in linked and variable not in passed:
                    return grant(f"does not pass on {variable}", f'variables = ["{variable}"]')
    return None


def _lines(pattern: re.Pattern[str], output: str) -> Iterator[str]:
    """The lines that match. A warning is left out, since the program went on after it."""
    for _, match in zip(range(_MAX_LINES), pattern.finditer(output), strict=False):
        before = output[max(0, match.start() - 1000) : match.start()].rpartition("\n")[2]
        if not _WARNING.match(before):
            yield before + output[match.start() : match.end() + 1000].partition("\n")[0]


def _paths(line: str, root: Path, origin: Path) -> Iterator[str]:
    for quoted, bare in _PATH.findall(line):
        if "\0" not in (name := quoted or bare):
            path = os.path.realpath(root / name)
            if not is_too_wide(path, origin) and not within(str(root), path):
                yield path


def _to_write(path: str, root: Path, origin: Path) -> str | None:
    """The advice for a path that the user could write, and the command could not."""
    target = path if os.path.exists(path) else os.path.dirname(path)
    if target == "/" or not os.access(target, os.W_OK):
        return None
    cause = f"keeps {shown_name(path, root)} read-only"
    if not is_too_wide(target, origin):
        return grant(cause, path_setting("writable", target, root))
    # Only what exists can be granted, and the folder around it holds too much else.
    return f"{grant(cause, path_setting('writable', path, root))} They must create it first."
