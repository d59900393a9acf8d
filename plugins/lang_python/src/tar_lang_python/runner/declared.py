"""Finds the commands by which a project says that its tests are run.

tox and nox would install packages, and a Makefile often does, for which there is no network. So
the lines that start a runner are taken from them, and run in the project's own environment.
"""

import ast
import configparser
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import tomli

Read = Callable[[str], str]
_TARGETS = ("test", "tests", "pytest", "check")
_TASK_TABLES = (
    *("pdm.scripts", "poe.tasks", "taskipy.tasks"),
    *("hatch.envs.default.scripts", "hatch.envs.test.scripts"),
)
_MAX_DEPTH = 5


@dataclass
class Recipe:
    """What one file says is to be run."""

    source: str
    lines: list[str]
    """For the shell. A part that could not be worked out keeps its `$` or its braces."""
    variables: dict[str, str] = field(default_factory=dict)
    folder: str = "."


def recipes(read: Read) -> Iterator[Recipe]:
    """Those of a project whose files `read` gives. The ones that contributors type come first."""
    for finder in (_make, _script, _tasks, _tox_ini, _tox_toml, _nox):
        # The project's own tool will say what is wrong with a file.
        with suppress(
            ValueError, TypeError, AttributeError, SyntaxError, RecursionError, configparser.Error
        ):
            yield from (recipe for recipe in finder(read) if recipe.lines)


def _make(read: Read) -> Iterator[Recipe]:
    for name in ("Makefile", "justfile"):
        text = re.sub(r"\\\n\s*", " ", read(name).replace("\r\n", "\n"))
        values = dict(re.findall(r"^(?:export )?(\w+) *[:?]*= *(.*)", text, re.M))
        if target := next((t for t in _TARGETS if _rule(text, t)), None):
            lines = (_expand(line, values) for line in _rule(text, target))
            exported = re.findall(r"^export (\w+) *[:?]*=", text, re.M)
            yield Recipe(name, list(lines), {key: _expand(values[key], values) for key in exported})


def _rule(text: str, target: str, depth: int = 0) -> list[str]:
    """A target's own lines or, if it has none, those of the targets that it needs."""
    head = rf"^{re.escape(target)}(?: [^:\n]*)?:(?!=)([^#\n]*).*\n((?:[ \t]+.*\n?|\n)*)"
    if depth > _MAX_DEPTH or not (found := re.search(head, text, re.M)):
        return []
    lines = [line.strip().lstrip("@-") for line in found[2].splitlines() if line.strip()]
    return lines or [line for t in found[1].split()[:10] for line in _rule(text, t, depth + 1)]


def _expand(line: str, values: dict[str, str]) -> str:
    """As make does, for which a variable that nothing sets is empty."""
    known = {"CURDIR": ".", "PWD": ".", "PYTHON": "python", **values}
    for _ in range(_MAX_DEPTH):
        line = re.sub(r"\$[({](\w+)[)}]", lambda n: known.get(n[1], "")[:2000], line[:10_000])
    return line


def _script(read: Read) -> Iterator[Recipe]:
    for name in ("scripts/test", "scripts/test.sh"):
        text = re.sub(r"""\$\{PREFIX\}|"?\$\{?@\}?"?""", "", re.sub(r"\\\n\s*", " ", read(name)))
        exported = re.findall(r"""^export (\w+)=["']?([^\s"']*)""", text, re.M)
        yield Recipe(name, text.splitlines(), dict(exported))


def _table(document: Any, path: str) -> Any:
    for key in path.split("."):
        document = document.get(key, {})
    return document


def _tasks(read: Read) -> Iterator[Recipe]:
    tools = tomli.loads(read("pyproject.toml")).get("tool", {})
    for path in _TASK_TABLES:
        task = _table(tools, path).get("test", [])
        variables = task.get("env", {}) if isinstance(task, dict) else {}
        task = task.get("cmd") or task.get("shell", []) if isinstance(task, dict) else task
        lines = (
            [task] if isinstance(task, str) else [line for line in task if isinstance(line, str)]
        )
        lines = [re.sub(r"\{args:?([^{}]*)\}", r"\1", line) for line in lines]
        yield Recipe("pyproject.toml", lines, {k: str(v) for k, v in variables.items()})


def _tox_ini(read: Read) -> Iterator[Recipe]:
    legacy = _table(tomli.loads(read("pyproject.toml")), "tool.tox").get("legacy_tox_ini", "")
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(read("tox.ini") or legacy)
    section = dict(parser["testenv"]) if parser.has_section("testenv") else {}

    def lines(*keys: str) -> list[str]:
        text = re.sub(r"\\\n", " ", "\n".join(section.get(key, "") for key in keys))
        # A line for some environments only is left out. One for all but some is kept.
        kept = (re.sub(r"^(![\w.]+-?)+: ", "", line.strip()) for line in text.splitlines())
        return [_tox_text(line) for line in kept if line and not re.match(r"[\w!{},.-]+: ", line)]

    pairs = (line.partition("=") for line in lines("setenv", "set_env"))
    variables = {name.strip(): value.strip() for name, _, value in pairs}
    yield Recipe("tox.ini", lines("commands"), variables, *lines("changedir", "change_dir")[:1])


def _tox_text(text: str) -> str:
    text = re.sub(r"\{(toxinidir|tox_root)\}", ".", text).replace("{/}", "/")
    text = re.sub(r"\{env_?python\}", "python", re.sub(r"\{env_?bin_?dir\}/", "", text))
    text = re.sub(r"\{env:\w+:([^{}]*)\}", r"\1", re.sub(r"\{tty:[^{}]*\}| \[\]", "", text))
    return re.sub(r"\{posargs:?([^{}]*)\}", r"\1", text).replace("{:}", ":")


def _tox_toml(read: Read) -> Iterator[Recipe]:
    tox = tomli.loads(read("tox.toml")) or _table(tomli.loads(read("pyproject.toml")), "tool.tox")
    base = tox.get("env_run_base", {})
    lines = []
    for command in base.get("commands", ()):
        # A table among the words stands for the caller's arguments, and may have a default.
        parts = ([w] if isinstance(w, str) else w.get("default", []) for w in command)
        texts = ((word, _tox_text(word)) for part in parts for word in part)
        lines.append(" ".join(t if "{posargs" in w else shlex.quote(t) for w, t in texts))
    values = base.get("set_env", {}).items()
    variables = {name: _tox_text(value) for name, value in values if isinstance(value, str)}
    yield Recipe("tox's settings", lines, variables, _tox_text(base.get("change_dir", ".")))


def _nox(read: Read) -> Iterator[Recipe]:
    for function in ast.parse(read("noxfile.py")).body:
        if isinstance(function, ast.FunctionDef) and function.name in (*_TARGETS[:3], "unit"):
            recipe = Recipe("noxfile.py", [])
            # Only what the session always does: a call under a condition is no statement of it.
            calls = (s.value for s in function.body if isinstance(s, ast.Expr))
            for call in calls:
                if isinstance(call, ast.Call) and ast.unparse(call.func).endswith(".run"):
                    recipe.lines.append(" ".join(map(_nox_word, call.args)))
                    for keyword in call.keywords:
                        with suppress(ValueError):
                            if keyword.arg == "env":
                                recipe.variables |= ast.literal_eval(keyword.value)
            recipe.lines = recipe.lines or ["$unknown"]
            yield recipe


def _nox_word(argument: ast.expr) -> str:
    if isinstance(argument, ast.Constant):
        return shlex.quote(str(argument.value))
    if isinstance(argument, ast.Starred) and ast.unparse(argument.value).endswith(".posargs"):
        return ""
    if isinstance(argument, ast.JoinedStr):
        return shlex.quote(ast.unparse(argument)[2:-1])
    return "$unknown"
