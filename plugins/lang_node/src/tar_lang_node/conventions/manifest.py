"""Reads package.json: what it ships, and which of its keys decide how the tests run."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any

from tar_toolkit.languages import matches

from .. import NODE

_RUNNER_KEYS = ("jest", "vitest", "babel", "mocha", "ava")
_ENTRY_KEYS = ("main", "module", "exports", "imports", "browser", "bin")


def parsed(text: str) -> dict[str, Any]:
    """Return the manifest's object, which is empty if the text is no JSON object."""
    try:
        package = json.loads(text)
    except ValueError, RecursionError:
        return {}
    return package if isinstance(package, dict) else {}


def shipped(project: Mapping[str, str]) -> list[str] | None:
    """Return patterns for the package's `files` and entry points, and for `src/`.

    It is None if none of those is source in the repository: they are then built from elsewhere.
    """
    package = parsed(project.get("package.json", ""))
    named = [posixpath.normpath(one).lstrip("/") for one in _strings(package.get("files"))]
    for entry in _strings([package.get(key) for key in _ENTRY_KEYS]):
        named.append(posixpath.normpath(entry).partition("/")[0])
    if not named or any(not one.strip("*/.") for one in named):  # Such a package is built apart.
        return None
    patterns = ("/src/", *(f"/{one}" for one in named if not one.startswith("!")))
    sources = (p for p in project if p.endswith(NODE.suffixes) and not p.endswith(".d.ts"))
    return list(patterns) if any(matches(path, patterns) for path in sources) else None


def _strings(value: object) -> Iterator[str]:
    waiting = [value]
    while waiting:
        if isinstance(one := waiting.pop(), str):
            yield one
        elif isinstance(one, list | dict):
            waiting += one.values() if isinstance(one, dict) else one


def test_scripts(package: Mapping[str, Any]) -> dict[str, Any]:
    """Return the script `test`, and the scripts that it leads to."""
    scripts, found, waiting = _scripts(package), {}, ["test"]
    while waiting:
        if (name := waiting.pop()) in scripts and name not in found:
            found[name] = scripts[name]
            waiting += [f"pre{name}", f"post{name}", *re.findall(r"[\w:.-]+", str(found[name]))]
    return found


def _scripts(package: Mapping[str, Any]) -> dict[str, Any]:
    return scripts if isinstance(scripts := package.get("scripts"), dict) else {}


def test_part(package: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the runners' keys and the test scripts."""
    return {key: package[key] for key in _RUNNER_KEYS if key in package}, test_scripts(package)


def with_tests(code: str, tests: str) -> str:
    """Return the manifest `code`, with the runners' keys and the test scripts of `tests`."""
    package, other = parsed(code), parsed(tests)
    (own_keys, own_scripts), (keys, scripts) = test_part(package), test_part(other)
    if (own_keys, own_scripts) == (keys, scripts):
        return code
    rest = {key: value for key, value in package.items() if key not in own_keys}
    kept = {name: line for name, line in _scripts(package).items() if name not in own_scripts}
    merged = rest | keys | {"scripts": kept | scripts}
    return tests if not package or merged == {"scripts": {}} | other else json.dumps(merged)
