"""Which commit last changed each of some lines, as the file numbers them now."""

import re
from difflib import SequenceMatcher
from itertools import groupby

from tar_toolkit.text import count, decode
from tarloop import ToolError

from .repository import MAX_COMPARED_BYTES, Report, Repository

_MAX_LINES, _LINE_CHARS = 200, 200
_ENTRY = re.compile(r"^([0-9a-f]{40,64}) \d+ (\d+) (\d+)$", re.M)


def blame(repository: Repository, path: str, first: int, last: int) -> Report:
    """Raises `ToolError` if the file has no such lines."""
    name = repository.name(path)
    if name.endswith(".ipynb"):
        raise ToolError("Git does not know a notebook's lines. Give their text as the query.")
    now = _rows(repository.note(repository.workspace.read(name, MAX_COMPARED_BYTES)))
    if not 1 <= first <= min(last, len(now)):
        raise ToolError(f"{name} has {count(len(now), 'line')}. Give a range such as {name}:1-9.")
    numbers = range(first, min(last, len(now), first + _MAX_LINES - 1) + 1)
    in_head = _line_numbers(now, _rows(repository.content(repository.head, name)))
    commits = _commits(repository, name, [in_head[n] for n in numbers if n in in_head])
    hashes = {number: commits.get(in_head.get(number, 0)) for number in numbers}
    described = {one: repository.describe(one)[0] for one in dict.fromkeys(hashes.values()) if one}
    lines = [f"{name}: the commit that last changed each line."]
    for commit, group in groupby(numbers, hashes.get):
        lines.append(str(described[commit]) if commit else "Not committed yet:")
        lines += [f"  {number}|{now[number - 1][:_LINE_CHARS]}" for number in group]
    if is_cut := numbers[-1] < min(last, len(now)):
        lines.append(f"[Only {_MAX_LINES} lines are shown at once.]")
    data = {
        "commits": [commit.data() for commit in described.values()],
        "lines": [{"line": number, "hash": commit} for number, commit in hashes.items()],
    }
    return Report(lines, data, is_cut)


def _rows(content: bytes | None) -> list[str]:
    text = decode(content or b"").replace("\r\n", "\n")
    return text.removesuffix("\n").split("\n") if text else []


def _line_numbers(now: list[str], committed: list[str]) -> dict[int, int]:
    """For each unchanged line, its number in the commit. Git would run filters to find them."""
    if now == committed:
        return {number: number for number in range(1, len(now) + 1)}
    blocks = SequenceMatcher(None, now, committed).get_matching_blocks()
    return {block.a + n: block.b + n for block in blocks for n in range(1, block.size + 1)}


def _commits(repository: Repository, name: str, numbers: list[int]) -> dict[int, str]:
    if not numbers:
        return {}
    span = f"-L{min(numbers)},{max(numbers)}"
    output = repository.git("blame", "--incremental", span, repository.head, "--", name)
    return {
        int(start) + offset: commit
        for commit, start, size in _ENTRY.findall(output)
        for offset in range(int(size))
    }
