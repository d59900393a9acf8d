"""The parts of a Python project's shared settings that are for its tests and its checkers."""

import configparser
import re
import tomllib
from collections.abc import Iterator
from typing import Any

SHARED = ("pyproject.toml", "setup.cfg", "tox.ini")
"""These hold much else, such as versions and dependencies, which may change freely."""

_FOR_TESTS = ("pytest", "tarloop", "coverage")
_FOR_CHECKERS = (
    *("ty", "mypy", "pyright", "basedpyright", "pyrefly"),
    *("ruff", "black", "isort", "flake8", "pylint", "bandit"),
)
_PLUGINS = re.compile(r"(?:pytest_plugins\s*=|'pytest11':)\s*(\[[^\]]*\]|\([^)]*\)|.*)")
_PLUGIN_OPTION = re.compile(r"""[\s"']-p[="',\s]*([\w.]+)""")


def toml(text: str) -> dict[str, Any]:
    """Return a TOML document, which is empty if the text is not valid."""
    try:
        return tomllib.loads(text)
    except ValueError, RecursionError:
        return {}


def ini(text: str) -> dict[str, Any]:
    """Return an INI file's sections, of which there are none if the text is not valid."""
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(text)
    except configparser.Error:
        return {}
    return {section: dict(parser[section]) for section in parser.sections()}


def lookup(document: Any, keys: str) -> Any:
    """Return the value under some keys, which are separated by spaces, or None."""
    for key in keys.split():
        document = document.get(key) if isinstance(document, dict) else None
    return document


def for_tests(name: str, text: str) -> dict[str, Any]:
    """Return the tables of a shared file that decide how the tests run."""
    part = _tables(name, text, _FOR_TESTS)
    if "pytest11" in text and (plugins := lookup(toml(text), "project entry-points pytest11")):
        part["pytest11"] = plugins
    return part


def for_checkers(name: str, text: str) -> dict[str, Any]:
    """Return the checkers' tables in a shared file."""
    return _tables(name, text, _FOR_CHECKERS)


def _tables(name: str, text: str, tools: tuple[str, ...]) -> dict[str, Any]:
    if name == "pyproject.toml":
        document = toml(text)
        return {t: table for t in tools if (table := lookup(document, f"tool {t}")) is not None}
    sections = ini(text).items()
    return {key: table for key, table in sections if set(re.split("[:.-]", key)) & set(tools)}


def plugins_in(name: str, text: str) -> Iterator[str]:
    """Yield the modules that a file of settings makes pytest load."""
    if name in SHARED:
        text = str(for_tests(name, text)).replace("\\n", " ")
    for value in _PLUGINS.findall(text):
        yield from re.findall(r"[\w.]+", value)
    yield from _PLUGIN_OPTION.findall(text)
