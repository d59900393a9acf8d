"""Each limit is refused by name, under a cap on memory and time."""

import json
import os

import pytest
from capped import capped

CALLS = """
    import asyncio, json, pathlib, sys
    from tarloop import Toolbox

    async def main():
        answers = {}
        async with Toolbox(sys.argv[1], tools=["dep"]) as box:
            for name, arguments in json.loads(sys.argv[2]).items():
                result = await box.call("dep", {"action": "check", "path": name} | arguments)
                answers[name] = [result.status, result.text]
        print(json.dumps(answers))

    asyncio.run(main())
"""


def refusals(project, cases, arguments=None):
    for cause, files in cases.items():
        project.write({f"{cause}/{name}": text for name, text in files.items()})
    calls = {cause: (arguments or {}).get(cause, {}) for cause in cases}
    answers = json.loads(capped(CALLS, project.root, json.dumps(calls)))
    for cause, (status, text) in answers.items():
        assert status in ("unknown", "error") and cause in text.replace(f"{cause}/", ""), text


def test_python(project):
    project.venv()
    named = {"pyproject.toml": '[project]\nname = "a"'}
    includes = {f"{n}.txt": f"-r {n + 1}.txt" for n in range(50)}
    cases = {
        "2,000,000 bytes": {"requirements.txt": "#" * 2_000_001},
        "20,000,000 bytes": named | {"uv.lock": "#" * 20_000_001},
        "500,000 bytes": {"setup.py": "1\n" * 250_001},
        "5,000 lines": {"setup.cfg": "[a]\n" + "b\n" * 100_000},
        "10,000 requirements": {"requirements.txt": "a\n" * 900_000},
        "2,000 characters": {"requirements.txt": "./a" + " " * 1_000_000 + "b"},
        "40 includes": includes | {"requirements.txt": "-r 0.txt"},
        "1000 parts": named | {"uv.lock": "a." * 500_000 + "a = 1"},
        "13 projects": {f"{n}/setup.py": "" for n in range(13)},
        "50 packages": named,
        "300 characters": named,
    }
    arguments = {
        "50 packages": {"packages": [f"p{n}" for n in range(51)]},
        "300 characters": {"packages": ["p" * 301]},
    }
    refusals(project, cases, arguments)


@pytest.mark.needs("npm", "node")
def test_npm(project):
    plain = {"package.json": {}}
    # The project takes the top places, so each other version nests once for each way to it.
    versions = {f"{n}@{v}": {} for n in "abc" for v in range(30)}
    for key in versions:
        below = int(key[2:]) + 1
        versions[key]["dependencies"] = dict.fromkeys("abc" if below < 30 else "", str(below))
    top = {name: {"specifier": "0", "version": "0"} for name in "abc"}
    unfolding = {"lockfileVersion": "6.0", "dependencies": top, "packages": versions}
    cases = {
        "10,000 requirements": {"package.json": {"dependencies": dict.fromkeys(range(10_001), "")}},
        "1,000 globs": {"package.json": {"workspaces": ["{a,b}" * 100]}},
        "50 deep": plain | {"pnpm-lock.yaml": "[" * 60 + "]" * 60},
        "1,000,000 items": plain | {"pnpm-lock.yaml": "[" + "a," * 5_000_000 + "]"},
        "an alias": plain | {"pnpm-lock.yaml": "a: &a [x, x]\nb: [*a, *a]"},
        "Stack overflow": {"package.json": "[" * 1_000_000},
        "50,000 packages": {
            "package.json": {"dependencies": dict.fromkeys("abc", "0")},
            "pnpm-lock.yaml": unfolding,
        },
    }
    refusals(project, cases, {"50,000 packages": {"action": "try", "packages": ["d"]}})


@pytest.mark.parametrize("name", ["requirements.txt", "setup.cfg", "uv.lock"])
@pytest.mark.parametrize("make", [os.mkfifo, lambda path: path.symlink_to(path.name)])
async def test_what_is_no_file_is_named(project, name, make):
    project.venv()
    project.write({"setup.py": "setup(name='a')"})
    make(project.root / name)
    result = await project.dep("check")
    assert result.status == "unknown" and f"{name} is " in result.text, result.text
