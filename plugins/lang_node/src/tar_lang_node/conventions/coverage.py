"""Finds the lines that a project's coverage tool leaves out, without running any code."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import yaml
from tree_sitter import Node
from wcmatch import glob

from .. import NODE
from ..syntax import SYNTAX
from . import manifest

_MARK = re.compile(
    r"/[/*]+\s*(?P<tool>c8|v8|istanbul|node:coverage)\s+(?:ignore\s+)?"
    r"(?P<what>next|if|else|file|start|stop|disable|enable)\b(?:\s+(?P<count>\d{1,6})\b)?"
)
_RC_FILES = (
    *(".nycrc", ".nycrc.json", ".nycrc.yml", ".nycrc.yaml"),
    *(".c8rc", ".c8rc.json"),
)
_CONFIG_FILES = [
    f"{tool}.config.{suffix}"
    for tool in ("vitest", "vite", "jest", "nyc")
    for suffix in ("js", "cjs", "mjs", "ts", "cts", "mts")
]
_PLAIN_PATTERN = re.compile(r"(?:[\w/@^$ .-]|\\[./]){1,200}")
_GLOB_FLAGS = glob.GLOBSTAR | glob.BRACE | glob.EXTGLOB | glob.DOTGLOB
_MAX_WILDCARDS = 10


def excluded_lines(start: Mapping[str, str], path: str, text: str) -> set[int]:
    """Return the lines left out by comments in `text`, or all if the `start`'s settings say so."""
    everything = set(range(1, text.count("\n") + 2))
    with suppress(Exception):  # wcmatch exports no name for the error of too many braces.
        if _is_excluded(start, path):
            return everything
    if not _MARK.search(text) or not (root := _parse(path, text)):
        return set()
    return everything.intersection(_marked(root, len(everything)))


def _parse(path: str, text: str) -> Node | None:
    syntax = next((one for one in SYNTAX if path.endswith(one.suffixes)), None)
    return syntax.parse(text.encode(errors="replace")).root_node if syntax else None


def _walk(root: Node) -> Iterator[Node]:
    waiting = [root]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed(node.children)


def _text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def _lines(node: Node) -> range:
    return range(node.start_point[0] + 1, node.end_point[0] + 2)


def _marked(root: Node, last: int) -> Iterator[int]:
    opened = None
    for comment in _walk(root):
        if comment.type != "comment" or not (mark := _MARK.match(_text(comment))):
            continue
        what, line = mark["what"], comment.start_point[0] + 1
        if what == "file":
            yield from range(1, last + 1)
        elif what in ("start", "disable"):
            opened = opened or line
        elif what in ("stop", "enable"):
            yield from range(opened or line, line + 1)
            opened = None
        elif what != "next":
            yield from _branch(_node_after(comment), what)
        else:
            yield from _next(comment, mark["tool"], mark["count"])
    yield from range(opened or last + 1, last + 1)


def _next(comment: Node, tool: str, count: str | None) -> Iterator[int]:
    """c8 and Node count lines, istanbul takes the next node, and vitest has done both."""
    line, before = comment.start_point[0] + 1, comment.prev_sibling
    follows_code = before is not None and before.end_point[0] + 1 == line
    if tool != "istanbul":
        more = int(count) if count else 0 if follows_code else 1
        yield from range(line, min(line + more, comment.end_point[0] + 1 + more) + 1)
    takes_node = tool == "istanbul" or (tool == "v8" and not count and not follows_code)
    if takes_node and (node := _node_after(comment)):
        yield from _lines(node)


def _node_after(comment: Node) -> Node | None:
    node = comment.next_named_sibling
    while node and node.type == "comment":
        node = node.next_named_sibling
    return node


def _branch(node: Node | None, which: str) -> range:
    """The lines of one branch of an `if`, less the line of its condition."""
    if node and node.type == "else_clause":
        node = node.named_children[-1]
    field = "consequence" if which == "if" else "alternative"
    if not node or node.type != "if_statement" or not (branch := node.child_by_field_name(field)):
        return range(0)
    lines = _lines(branch)
    return lines[1:] if len(lines) > 1 and which == "if" else lines


def _is_excluded(start: Mapping[str, str], path: str) -> bool:
    """By the settings of the nearest folder that has any."""
    folder = path
    while folder:
        folder = posixpath.dirname(folder)
        inner = posixpath.relpath(path, folder or ".")
        if verdicts := list(_verdicts(start, folder, inner)):
            return any(verdicts)
    return False


def _verdicts(start: Mapping[str, str], folder: str, path: str) -> Iterator[bool]:
    """For each list of files in a folder's settings, whether it leaves a path out."""

    def text(name: str) -> str:
        return start.get(posixpath.join(folder, name), "")

    package = manifest.parsed(text("package.json"))
    found = [package.get(key) for key in ("nyc", "c8", "jest")]
    found += [_data(text(name)) for name in (*_RC_FILES, "jest.config.json") if text(name)]
    found += [_literal_lists(name, text(name)) for name in _CONFIG_FILES if text(name)]
    for settings in (one for one in found if isinstance(one, dict)):
        included = _strings(settings, "include") + _strings(settings, "collectCoverageFrom")
        # A list that names only built files says nothing of their sources.
        if included and any(_is_listed(one, included) for one in _sources(start, folder)):
            yield not _is_listed(path, included)
        if excluded := _strings(settings, "exclude"):
            yield _is_listed(path, excluded)
        # Only the plainest of these regular expressions are tried: others could take for ever.
        for pattern in _strings(settings, "coveragePathIgnorePatterns"):
            if _PLAIN_PATTERN.fullmatch(pattern := pattern.replace("<rootDir>", "^").lstrip()):
                yield bool(re.search(pattern, f"/{path}"))


def _sources(start: Mapping[str, str], folder: str) -> Iterator[str]:
    prefix = posixpath.join(folder, "")
    inside = (path.removeprefix(prefix) for path in start if path.startswith(prefix))
    return (path for path in inside if path.endswith(NODE.suffixes))


def _data(text: str) -> object:
    try:
        return manifest.parsed(text) or yaml.safe_load(text)
    except yaml.YAMLError, RecursionError, ValueError:
        return None


def _strings(settings: Mapping[str, Any], key: str) -> list[str]:
    value = settings.get(key)
    return [one for one in (value if isinstance(value, list) else [value]) if isinstance(one, str)]


def _is_listed(path: str, patterns: list[str]) -> bool:
    """The last pattern that matches decides. One with `!` takes files out of the list."""
    is_listed = all(pattern.startswith("!") for pattern in patterns)
    for pattern in patterns:
        bare = re.sub(r"^!?(<rootDir>/|\./)?|/$", "", pattern)
        if sum(map(bare.count, "*+{")) > _MAX_WILDCARDS:  # It could take for ever.
            continue
        if glob.globmatch(path, [bare, f"{bare}/**"], flags=_GLOB_FLAGS):
            is_listed = not pattern.startswith("!")
    return is_listed


def _literal_lists(name: str, text: str) -> dict[str, list[str]]:
    """The lists of files in settings that are code. In vite's, only those under `coverage`."""
    lists, root = {}, _parse(name, text)
    for pair in _walk(root) if root else ():
        value = pair.child_by_field_name("value") if pair.type == "pair" else None
        if not value or value.type != "array":
            continue
        holder = pair.parent.parent if pair.parent else None
        key = _key(pair)
        is_vites = name.startswith("vite") and holder and _key(holder) == "coverage"
        if key in ("include", "exclude") and not (is_vites or name.startswith("nyc")):
            continue
        items = [item for item in value.named_children if item.type != "comment"]
        strings = [_text(i)[1:-1].replace("\\\\", "\\") for i in items if i.type == "string"]
        # What cannot be read might take any file in.
        if len(strings) == len(items) or key in ("exclude", "coveragePathIgnorePatterns"):
            lists[key] = strings
    return lists


def _key(pair: Node) -> str:
    return _text(pair.child_by_field_name("key")).strip("\"'")
