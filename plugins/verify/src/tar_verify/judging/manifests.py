"""The parts of a project's settings that decide how it is tested, and how it is checked."""

import configparser
import json
import re
from collections.abc import Iterator
from typing import Any

import tomli

from tar_toolkit.projects import BUILD_STEP

MIXED = ("pyproject.toml", "setup.cfg", "tox.ini", "package.json", "go.mod")
"""These hold much else, such as versions and dependencies, which may change freely."""

_FOR_TESTS = ("pytest", "tarloop", "coverage", "jest", "vitest", "babel", "mocha", "ava")
_FOR_CHECKERS = ("ty", "ruff", "mypy", "pyright", "basedpyright", "eslintConfig", "eslintIgnore")
_CHECKER_FILE = re.compile(
    r"ty\.toml|\.?ruff\.toml|\.?mypy\.ini|pyrightconfig\.json|[tj]sconfig[\w.-]*\.json"
    r"|eslint\.config\.\w+|\.eslint(rc[\w.]*|ignore)|\.oxlintrc\.jsonc?|oxlint\.config\.\w+"
)
_GO_OVERRIDE = re.compile(r"^.*=>.*|^godebug\b.*", re.M)
_HOOKS = re.compile(
    r"""(?:setupFiles\w*|global(?:Setup|Teardown)|(?:test)?(?:[Ee]nvironment|[Rr]unner)|preset
    |snapshotSerializers)["']?\s*[:=]\s*(\[[^\]]*\]|\([^)]*\)|[^\n]*)""",
    re.X,
)
_PLUGINS = re.compile(r"pytest_plugins\s*=\s*(\[[^\]]*\]|\([^)]*\)|.*)")
_LOADING_OPTION = re.compile(
    r"""[\s"'](?:-[pcr]|--(?:config|import|require|loader|setup\w*))[="',\s]*([\w./-]+)"""
)
_COMMAND = re.compile(r"""command"?\s*[:=]\s*("{3}[^"]*|'{3}[^']*|"(?:\\.|[^"\\])+"|.*)""")
_LOCAL_IMPORT = re.compile(r"""(?:from|import|require\()\s*["'](\.[^"']+)""")
_WORD = re.compile(r"[\w./-]+")


def for_tests(path: str, text: str) -> object:
    """Equal for two texts of a mixed file if they run the tests alike. False if there is none."""
    return _part(path.rpartition("/")[2], text, _FOR_TESTS)


def builds_for_tests(package: str) -> bool:
    """Whether the test script in this package.json has a step that builds."""
    part = for_tests("package.json", package)
    return isinstance(part, dict) and bool(BUILD_STEP.search(str(part.get("scripts", ""))))


def for_checkers(path: str, text: str) -> object:
    name = path.rpartition("/")[2]
    if _CHECKER_FILE.fullmatch(name) or (name.endswith(".json") and '"compilerOptions"' in text):
        return text or None
    return _part(name, text, _FOR_CHECKERS) if name in MIXED else {}


def _part(name: str, text: str, tools: tuple[str, ...]) -> object:
    tests = tools is _FOR_TESTS
    try:
        if name == "go.mod":
            return _GO_OVERRIDE.findall(text) if tests else []
        if name == "package.json":
            whole = json.loads(text or "{}")
            extra = _test_scripts(whole.get("scripts", {}))
        elif name == "pyproject.toml":
            document = tomli.loads(text)
            whole = document.get("tool", {})
            extra = document.get("project", {}).get("entry-points", {}).get("pytest11", {})
        else:
            parser = configparser.ConfigParser(interpolation=None, strict=False)
            parser.read_string(text)
            sections = (s for s in parser if set(re.split("[:-]", s)) & set(tools))
            return {section: dict(parser[section]) for section in sections}
        part = {key: whole[key] for key in tools if key in whole}
        return part | {"scripts": extra} if tests and extra else part
    except (ValueError, TypeError, AttributeError, RecursionError, configparser.Error):
        return text


def _test_scripts(scripts: dict[str, Any]) -> dict[str, Any]:
    """`test`, and the scripts that it leads to."""
    found: dict[str, Any] = {}
    waiting = ["test"]
    while waiting:
        if (name := waiting.pop()) in scripts and name not in found:
            found[name] = scripts[name]
            waiting += [f"pre{name}", f"post{name}", *re.findall(r"[\w:.-]+", str(found[name]))]
    return found


def loaded_by(path: str, text: str) -> Iterator[str]:
    """The files and modules that these runner settings may load, as they are written there."""
    name = path.rpartition("/")[2]
    part = for_tests(path, text) if name in MIXED else text
    text = part if isinstance(part, str) else json.dumps(part, default=str).replace("\\n", " ")
    for value in (_PLUGINS if name.endswith(".py") else _HOOKS).findall(text):
        yield from _WORD.findall(value)
    yield from _LOADING_OPTION.findall(text)
    if ".config." in name:
        yield from _LOCAL_IMPORT.findall(text)
    if name in ("tarloop.toml", "pyproject.toml"):
        for word in _WORD.findall(" ".join(_COMMAND.findall(text))):
            if word == "make" or re.search(r"[./]\w", word):
                yield "Makefile" if word == "make" else word
