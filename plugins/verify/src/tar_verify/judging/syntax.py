"""Finds the changed files that no compiler reads and that no longer parse."""

import json
import re
import stat
from collections.abc import Callable

import tomli

from tar_toolkit.languages import allows_comments, is_test_file, language_of
from tar_toolkit.snapshots import mode_of
from tar_toolkit.text import count, decode, some

from . import names
from .change import Change
from .checks.reports import FIX, Outcome
from .judgement import Finding

MAX_PARSED_BYTES = 8 << 20
MAX_YAML_DEPTH = 200
_CONFLICT = re.compile(rb"^<{7} .*$", re.M)
_TEMPLATE = re.compile(rb"(?<!\$)\{\{|\{%|<%")
_TEMPLATE_NAME = re.compile(r"template|\.(tmpl|tpl|in)\.|\{\{", re.I)
_COMMENT = re.compile(r'("(?:\\.|[^"\\\n])*+"?)|//.*|/\*[\s\S]*?(?:\*/|\Z)')
_LAST_COMMA = re.compile(r'("(?:\\.|[^"\\\n])*+"?)|,(?=\s*+[\]}])')


class _TooMuch(Exception):
    """A file is past a limit, which the message names."""


def judge_syntax(change: Change) -> Outcome:
    """It blocks."""
    found, broken, unread = Outcome(), [], []
    for path in filter(change.now.files.__contains__, change.paths):
        if language_of(path) or is_test_file(path):
            continue
        try:
            if problem := _new_problem(change, path):
                broken.append(f"{path}: {problem}")
        except _TooMuch as limit:
            unread.append((path, f"{path}: {limit}"))
    if broken:
        text = f"The change breaks the syntax of {count(len(broken), 'file')}."
        found.failures.append(Finding(text, broken, FIX))
    if unread:
        paths, reasons = zip(*unread, strict=True)
        text = f"Too much to parse: {some(paths, 3)}."
        found.doubts.append(Finding(text, reasons, kind="not-run"))
    return found


def _new_problem(change: Change, path: str) -> str | None:
    content, earlier = change.now.files[path], change.start.files.get(path)
    if stat.S_ISLNK(mode_of(content)):
        return None
    new = change.snapshots.find(content)
    old = change.snapshots.find(earlier) if earlier else None
    if new and b"\n>>>>>>> " in new and b"\0" not in new and not names.is_sample(path):
        marks = [len(_CONFLICT.findall(data)) for data in (old or b"", new)]
        if marks[0] < marks[1] and b"```\n<<<<<<< " not in new:
            return "it holds the markers of a merge conflict"
    if not _parser(path):
        return None
    if new is None or len(new) > MAX_PARSED_BYTES:
        raise _TooMuch(f"it is over the limit of {MAX_PARSED_BYTES >> 20} MB")
    if not (problem := problem_in(path, new)):
        return None
    if _TEMPLATE_NAME.search(path) and _TEMPLATE.search(new):
        return None
    if old is not None and len(old) <= MAX_PARSED_BYTES and problem_in(path, old):
        return None
    return problem


def problem_in(path: str, data: bytes) -> str | None:
    """Why a data file is not valid."""
    try:
        if parse := _parser(path):
            parse(data)
    except RecursionError:
        raise _TooMuch("it is nested past the parser's limit on recursion") from None
    except ValueError as error:
        return str(error)
    return None


def _parser(path: str) -> Callable[[bytes], object] | None:
    match path.rpartition(".")[2].lower():
        case "json" | "jsonc":
            return _commented_json if allows_comments(path) else json.loads
        case "toml":
            return lambda data: tomli.loads(data.decode("utf-8-sig"))
        case "yaml" | "yml":
            return _yaml
        case "xml" | "svg":
            return _xml
    return None


def _commented_json(data: bytes) -> None:
    text = decode(data)
    for extra in (_COMMENT, _LAST_COMMA):
        text = extra.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
    json.loads(text if text.strip() else "{}")


def _yaml(data: bytes) -> None:
    """Events alone, so that no tag is resolved and no alias is expanded."""
    import yaml

    depth, anchors = 0, set[object]()
    too_deep = _TooMuch(f"it is nested past the limit of {MAX_YAML_DEPTH} levels")
    try:
        for event in yaml.parse(data, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_YAML_DEPTH:
                raise too_deep
            if isinstance(event, yaml.AliasEvent) and event.anchor not in anchors:
                raise ValueError(f"the alias *{event.anchor} has no anchor")
            anchors.add(getattr(event, "anchor", None))
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):  # The parser may look ahead of its events.
            raise too_deep from None
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ValueError(f"{error.problem}{line}") from None
    except yaml.YAMLError as error:
        raise ValueError(str(error).partition("\n")[0]) from None


def _xml(data: bytes) -> None:
    from xml.parsers import expat

    parser = expat.ParserCreate()
    parser.DefaultHandler = len  # With one, entities are not expanded.
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        raise ValueError(str(error)) from None
    except LookupError, ValueError:
        raise _TooMuch("its encoding cannot be read") from None
