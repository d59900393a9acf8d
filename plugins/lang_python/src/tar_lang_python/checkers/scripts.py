"""The commands and pinned versions in a Python project's files: tox, nox and task tables."""

import ast
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from tar_toolkit.checking import Script

from ..conventions.settings import ini, lookup, toml

_TASKS = ("pdm scripts", "poe tasks", "taskipy tasks", "rye scripts", "pixi tasks")
_PINS = re.compile(r"(uv|poetry|pdm)\.lock|pyproject\.toml|tox\.ini|[\w/.-]*requirements[\w/.-]*")


def scripts(files: Mapping[str, str], folder: str) -> Iterator[Script]:
    """Those of the project in a folder."""

    def path(name: str) -> str:
        return posixpath.normpath(f"{folder}/{name}")

    def read(name: str) -> str:
        return files.get(path(name), "")

    tools = lookup(toml(read("pyproject.toml")), "tool")
    found = {
        "pyproject.toml": [
            *_tasks(tools),
            *_tox_tables(lookup(tools, "tox")),
            *_tox_ini(lookup(tools, "tox legacy_tox_ini") or ""),
        ],
        "tox.ini": list(_tox_ini(read("tox.ini"))),
        "tox.toml": list(_tox_tables(toml(read("tox.toml")))),
        "noxfile.py": list(_nox(read("noxfile.py"))),
    }
    for name, texts in found.items():
        yield from (Script(path(name), _filled_in(text), folder) for text in texts)


def _values(table: Any) -> list[Any]:
    return list(table.values()) if isinstance(table, dict) else []


def _tasks(tools: Any) -> Iterator[str]:
    tables = [lookup(tools, keys) for keys in _TASKS]
    tables += (lookup(env, "scripts") for env in _values(lookup(tools, "hatch envs")))
    for task in (task for table in tables for task in _values(table)):
        if isinstance(task, dict):
            words = task.get("cmd")
            steps = task.get("shell") or task.get("composite") or task.get("sequence")
            task = shlex.join(words) if isinstance(words, list) else words or steps
        lines = task if isinstance(task, list) else [task]
        yield from (line for line in lines if isinstance(line, str))


def _tox_ini(text: str) -> Iterator[str]:
    for name, section in ini(text).items():
        if name.startswith("testenv"):
            folder = section.get("changedir") or section.get("change_dir") or "."
            commands = re.sub(r"(?m)^[\w!{},.-]+: ", "", section.get("commands", ""))
            yield f"cd {folder}\n{commands}"


def _tox_tables(tox: Any) -> Iterator[str]:
    for env in (lookup(tox, "env_run_base"), *_values(lookup(tox, "env"))):
        for command in lookup(env, "commands") or ():
            # A table among the words stands for the caller's arguments, and may have a default.
            parts = ([w] if isinstance(w, str) else lookup(w, "default") or () for w in command)
            words = (word for part in parts for word in part)
            line = " ".join(word if "{posargs" in word else shlex.quote(word) for word in words)
            yield f"cd {env.get('change_dir', '.')}\n{line}"


def _filled_in(text: str) -> str:
    text = re.sub(r"\{(toxinidir|tox_root|root)\}", ".", text).replace("{/}", "/")
    text = re.sub(r"\{env_?python\}", "python", text)
    return re.sub(r"\{(?:pos)?args:?([^{}]*)\}", r"\1", text)


def _nox(text: str) -> Iterator[str]:
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        for call in ast.walk(ast.parse(text)):
            if isinstance(call, ast.Call) and getattr(call.func, "attr", "") == "run":
                yield " ".join(map(_nox_word, call.args))


def _nox_word(argument: ast.expr) -> str:
    if isinstance(argument, ast.Constant):
        return shlex.quote(str(argument.value))
    is_passed_on = isinstance(argument, ast.Starred) and ast.unparse(argument).endswith(".posargs")
    return "" if is_passed_on else "$unknown"


def pinned(name: str, files: Mapping[str, str], folder: str) -> str:
    """The one version of a package that the project's locks and requirements name, if any."""
    start = "" if folder == "." else f"{folder}/"
    pin = re.compile(rf'(?<![\w-]){name} *== *(\d[\w.]*)|^name = "{name}"\nversion = "(.*)"', re.M)
    paths = (path for path in files if _PINS.fullmatch(path.removeprefix(start)))
    versions = {"".join(found) for path in paths for found in pin.findall(files[path])}
    return versions.pop() if len(versions) == 1 else ""
