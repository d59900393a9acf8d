"""Describes compiled modules by importing them. The project's Python runs this in the sandbox.

It takes module names on standard input and prints one JSON object. It must run on any Python 3
that a project may have, with nothing but the standard library.
"""

# ruff: noqa: E402
from __future__ import annotations

import sys

# The modules beside this file must not hide the project's.
sys.path = [folder for folder in sys.path if folder != __file__.rpartition("/")[0]]

import importlib
import inspect
import json
import os
import types
import warnings
from typing import Any


def kind_of(value: Any, member: bool) -> str:
    if isinstance(value, type):
        return "class"
    if callable(value) or isinstance(value, (classmethod, staticmethod)):
        return "method" if member else "function"
    return "property" if hasattr(type(value), "__get__") else "variable"


def is_hidden_and_compiled(kind: type) -> bool:
    """Whether a base class can be found neither in a file nor by a public name."""
    written = any(isinstance(each, types.FunctionType) for each in vars(kind).values())
    return not written and "._" in f".{kind.__module__}.{kind.__name__}"


def describe(value: Any, member: bool = False) -> dict[str, Any]:
    kind = kind_of(value, member)
    value = value.__func__ if isinstance(value, (classmethod, staticmethod)) else value
    doc = getattr(value, "__doc__", None) if kind != "variable" else None
    found: dict[str, Any] = {"kind": kind, "id": id(value)}
    found["doc"] = inspect.cleandoc(doc[:2500]) if isinstance(doc, str) else ""
    if kind in ("class", "function"):
        found["origin"] = f"{getattr(value, '__module__', '')}.{getattr(value, '__qualname__', '')}"
    # The signatures of plain functions are in their files, and slow to work out here.
    if kind not in ("variable", "property") and (
        not isinstance(value, types.FunctionType) or not member
    ):
        try:
            found["signature"] = str(inspect.signature(value))
        except Exception:
            found["signature"] = ""
    if kind == "class" and not member:
        found["bases"] = [f"{base.__module__}.{base.__name__}" for base in value.__mro__[1:-1]]
        found["members"] = {
            name: describe(each, True)
            for owner in reversed(value.__mro__[:-1])
            if owner is value or is_hidden_and_compiled(owner)
            for name, each in list(vars(owner).items())
            if isinstance(name, str) and name[:1] != "_"
        }
    return found


def describe_module(name: str, seen: dict[int, Any]) -> dict[str, Any]:
    module = importlib.import_module(name)
    listed = getattr(module, "__all__", None)
    names = {}
    for key in listed or [key for key in dir(module) if key[0] != "_"]:
        try:
            value = getattr(module, key)
            if id(value) in seen and callable(value):
                names[key] = {"id": id(value), "origin": getattr(value, "__module__", None) or ""}
            elif not isinstance(value, types.ModuleType):
                names[key] = describe(value)
                seen[id(value)] = value
        except Exception:
            continue
    compiled = not str(getattr(module, "__file__", "")).endswith(".py")
    return {"doc": module.__doc__ or "", "names": names, "whole": bool(listed) or compiled}


def main() -> None:
    wanted = sys.stdin.read().split()
    report = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # What a module prints must not reach the report.
    warnings.simplefilter("ignore")
    if "*" in wanted:
        wanted.remove("*")
        wanted += [name for name in sys.builtin_module_names if name[0] != "_"]
    modules, failed = {}, {}
    seen: dict[int, Any] = {}
    for name in dict.fromkeys(wanted):
        try:
            modules[name] = describe_module(name, seen)
        except BaseException as error:
            failed[name] = f"{type(error).__name__}: {error}"[:200]
    report.write("\n" + json.dumps({"modules": modules, "failed": failed}))
    report.flush()
    os._exit(0)  # A module may have started threads.


if __name__ == "__main__":
    main()
