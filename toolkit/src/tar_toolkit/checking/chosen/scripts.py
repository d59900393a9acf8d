"""Where projects of any language keep their commands: make, scripts, workflows and hooks."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any

from .known import Script

MAX_SCRIPT_CHARS = 200_000
WORKFLOWS = ".github/workflows/"
_RECIPES = ("GNUmakefile", "Makefile", "makefile", "justfile", "Justfile")
_SCRIPTS = [
    f"{folder}{name}{suffix}"
    for name in ("check", "lint", "typecheck", "format")
    for folder in ("scripts/", "script/", "bin/", "")
    for suffix in ("", ".sh")
]
_VARIABLE = re.compile(r"(?<!\$)\$[({](\w+)[)}]|\{\{ *(\w+) *\}\}")
_MAX_DEPTH = 4


def text_of(files: Mapping[str, str], folder: str, name: str) -> tuple[str, str]:
    """A file's path from the workspace's root, and its text: empty if it is missing or vast."""
    text = files.get(path := posixpath.normpath(f"{folder}/{name}"), "")
    return path, text if len(text) <= MAX_SCRIPT_CHARS else ""


def common_scripts(files: Mapping[str, str], folder: str) -> Iterator[Script]:
    """Each line of a folder's recipes for make and just, and its scripts of the usual names."""
    for name in _RECIPES:
        path, text = text_of(files, folder, name)
        yield from (Script(path, line, folder) for line in _recipe_lines(text))
    for name in _SCRIPTS:
        path, text = text_of(files, folder, name)
        if text:
            yield Script(path, text, folder)


def _recipe_lines(text: str) -> Iterator[str]:
    text = re.sub(r"\\\n\s*", " ", text)
    pairs = re.findall(r"^(?:export )?(\w+) *[:?]*= *(.*)", text, re.M)
    values = {"CURDIR": "."} | {name: value.strip('"') for name, value in pairs}
    for line in re.findall(r"^[ \t]+@?([^-\s].*)", text, re.M):  # After `-`, it may fail.
        for _ in range(_MAX_DEPTH):
            line = _VARIABLE.sub(lambda at: values.get(at[1] or at[2], "")[:1000], line[:4000])
        yield line.replace("$$", "$")


def document(text: str) -> dict[str, Any]:
    """A YAML mapping whose scalars are all text. It is empty if the text is not valid."""
    import yaml

    try:  # The parser that is written in C overflows its stack on deep nesting.
        return mapping(yaml.load(text, yaml.BaseLoader))
    except yaml.YAMLError, RecursionError:
        return {}


def mapping(value: object) -> dict[str, Any]:
    """The value, if it is a mapping."""
    return value if isinstance(value, dict) else {}


def mappings(value: object) -> list[dict[str, Any]]:
    """The mappings in a list, up to a number that no real file reaches."""
    return list(map(mapping, value[:200])) if isinstance(value, list) else []


def word(table: Mapping[str, Any], key: str, default: str = "") -> str:
    """The text under a key."""
    return value if isinstance(value := table.get(key), str) else default


def workflow_steps(text: str) -> Iterator[tuple[dict[str, Any], str]]:
    """Each step of a GitHub workflow that has to pass, with the folder in which it runs."""
    workflow = document(text)
    for job in mappings(list(mapping(workflow.get("jobs")).values())):
        for step in mappings(job.get("steps")):
            if any(one.get("continue-on-error", "false") != "false" for one in (job, step)):
                continue
            defaults = (mapping(mapping(one.get("defaults")).get("run")) for one in (job, workflow))
            places = (step, *defaults) if "run" in step else (mapping(step.get("with")),)
            folders = (word(one, "working-directory") for one in places)
            yield step, posixpath.normpath(next(filter(None, folders), "."))
