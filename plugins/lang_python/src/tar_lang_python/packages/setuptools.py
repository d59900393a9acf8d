"""What setup.cfg and setup.py state outright. setup.py is parsed, never run."""

import ast
import configparser
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tar_toolkit.packages import ManifestFiles
from tarloop import CannotCheck

from ..trees import python_tree
from .requirements import entries

MAX_SETUP_BYTES, MAX_CONFIG_LINES = 500_000, 5_000


@dataclass
class Setup:
    file: str
    name: str = ""
    version: str = ""
    python: str = ""
    requires: dict[str, list[str]] = field(default_factory=dict)
    """By extra, with those that always hold under the empty name."""
    listings: dict[str, list[str]] = field(default_factory=dict)
    """The files that hold more of them, likewise."""
    computed: bool = False
    """Only running it would tell what it requires."""


def read(files: ManifestFiles, folder: Path) -> list[Setup]:
    """What each of the two files says, if anything. A build takes from both."""
    found = []
    if os.path.lexists(script := folder / "setup.py"):
        with files.shaped(script):
            found.append(_script(files.name(script), files.text(script, MAX_SETUP_BYTES)))
    if os.path.lexists(config := folder / "setup.cfg"):
        setup = _config(files.name(config), files.text(config, MAX_SETUP_BYTES))
        found += [setup] * bool(setup.name or setup.requires or setup.listings or setup.python)
    return found


def _lines(value: str | list[str]) -> list[str]:
    return [entry.value for entry in entries(value if isinstance(value, str) else "\n".join(value))]


def _config(file: str, text: str) -> Setup:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_file(_ini_lines(file, text))
    except configparser.Error as error:  # Its message quotes the line.
        line = getattr(error, "lineno", None) or getattr(error, "errors", [[1]])[0][0]
        raise CannotCheck(f"{file}:{line} is not valid in an INI file.") from None
    about, options, extras = (
        {key.replace("-", "_"): value for key, value in parser.items(name)}
        if name in parser
        else {}
        for name in ("metadata", "options", "options.extras_require")
    )
    version = about.get("version", "")
    setup = Setup(file, about.get("name", ""), "" if ":" in version else version)
    setup.python = options.get("python_requires", "")
    for extra, value in {"": options.get("install_requires", ""), **extras}.items():
        if (value := value.strip()).startswith("file:"):
            setup.listings[extra] = [name.strip() for name in value[5:].split(",")]
        elif value:
            setup.requires[extra] = _lines(value)
    return setup


def _ini_lines(file: str, text: str) -> Iterator[str]:
    """configparser takes quadratic time over a run of blanks, and over many bad lines."""
    for number, line in enumerate(text.splitlines(), 1):
        if number > MAX_CONFIG_LINES:
            raise CannotCheck(f"{file} is over the limit of {MAX_CONFIG_LINES:,} lines.")
        yield line[: len(line) - len(line.lstrip())] + " ".join(line.split())


def _script(file: str, text: str) -> Setup:
    setup = Setup(file, computed=True)
    if not (tree := python_tree(text)):
        return setup
    nodes = list(ast.walk(tree))
    uses = Counter(node.id for node in nodes if isinstance(node, ast.Name))
    constants = {
        node.targets[0].id: node.value
        for node in nodes
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
    }
    calls = [node for node in nodes if isinstance(node, ast.Call) and _is_setup(node.func)]
    if len(calls) != 1:
        return setup
    values = {}
    for keyword in calls[0].keywords:
        node = keyword.value
        # A name that is set once and used once cannot have been added to.
        if isinstance(node, ast.Name) and uses[node.id] == 2:
            node = constants.get(node.id, node)
        try:
            values[keyword.arg] = ast.literal_eval(node)
        except ValueError:
            values[keyword.arg] = None
    setup.name, setup.version = values.get("name") or "", str(values.get("version") or "")
    setup.python = values.get("python_requires") or ""
    unnamed: Any = None if None in values else []  # `**options` may hold anything.
    required, extras = (values.get(key, unnamed) for key in ("install_requires", "extras_require"))
    setup.computed = required is None or extras is None
    for key, value in [("", required or []), *(extras or {}).items()]:
        extra, _, marker = key.partition(":")
        lines = [f"{line}; {marker}" if marker else line for line in _lines(value)]
        setup.requires.setdefault(extra, []).extend(lines)
    return setup


def _is_setup(function: ast.expr) -> bool:
    if isinstance(function, ast.Attribute):
        return function.attr == "setup" and getattr(function.value, "id", "") == "setuptools"
    return getattr(function, "id", "") == "setup"
