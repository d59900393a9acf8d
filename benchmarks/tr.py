"""`tr` beside pytest, in the same environment, with the sandbox on.

Time: a source file is edited, and then one test file is run, by an open Toolbox and by a new
`pytest -q` with its bytecode cached. The two take turns; the figures are medians of 15 rounds. The
projects are Flask 3.1.2 (tests/test_config.py, 19 tests) and a small one, written here, that
imports pandas and scikit-learn. There is no target: `tr` starts the same pytest, in a new process
each time, so these rows show what the sandbox and the report add.

One shot: a new `tarloop call tr` and the runner's own command take turns on that Flask file, and on
one small file for vitest and for go test, with all caches filled; medians of 7 rounds. There is no
target: the command starts the same runner, after its own start-up and the sandbox's.

Output: characters of `tr`'s text and of `pytest -q --tb=short`, after each of three faults is put
into Flask. The script checks that our text holds the failure's message and its place.
"""

import asyncio
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from corpus import CACHE, building, environment, python_source
from table import Table

from tarloop import Toolbox

ROUNDS = 15
FLASK_NEEDS = ("werkzeug==3.1.3", "jinja2", "itsdangerous", "click==8.2.1", "blinker", "asgiref")
SALES = """import pandas as pd
{imports}

def totals(rows):
    return pd.DataFrame(rows, columns=["shop", "sum"]).groupby("shop")["sum"].sum().to_dict()
"""
SALES_TESTS = """import pytest
from sales import totals

@pytest.mark.parametrize("n", range(1, 12))
def test_totals(n):
    assert totals([("a", 1)] * n) == {"a": n}
"""
VITEST = {
    "package.json": '{"type": "module", "scripts": {"test": "vitest"}}',
    "a.test.js": 'import { test, expect } from "vitest";\ntest("a", () => expect(1).toBe(1));\n',
}
GO = {
    "go.mod": "module example.com/a\n\ngo 1.21\n",
    "a_test.go": 'package a\n\nimport "testing"\n\nfunc TestA(t *testing.T) {}\n',
}
# A name, the file, the edit, the tests, and what one must be told in order to fix it.
FAULTS = [
    (
        "a wrong value",
        "src/flask/config.py",
        ("key = key.lower()", "key = key.title()"),
        "tests/test_config.py",
        ("KeyError: 'option_1'", "tests/test_config.py:"),
    ),
    (
        "an exception in several tests",
        "src/flask/config.py",
        ("if key.isupper():", "if key.is_upper():"),
        "tests/test_config.py",
        ("no attribute 'is_upper'", "src/flask/config.py:"),
    ),
    (
        "a failed comparison",
        "src/flask/json/provider.py",
        ("sort_keys = True", "sort_keys = False"),
        "tests/test_json.py",
        ("assert", "tests/test_json.py:"),
    ),
]


def pytest(root: Path, python: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    env = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
    command = [str(python), "-m", "pytest", "-q", *arguments]
    return subprocess.run(command, cwd=root, env=env, capture_output=True, text=True)


def toolbox(root: Path, python: Path) -> Toolbox:
    own: dict[str, Any] = {"state_dir": root.parent / "state", "cache_dir": root.parent / "cache"}
    if not (root / ".venv").exists():
        (root / ".venv").symlink_to(python.parents[1])
    return Toolbox(root, tools=["tr"], **own)


async def times(root: Path, python: Path, edited: str, tests: str) -> tuple[float, float]:
    ours, theirs = [], []
    await asyncio.sleep(2)  # Neither side should meet files that were copied a moment ago.
    async with toolbox(root, python) as box:
        for number in range(ROUNDS + 3):
            with (root / edited).open("a") as file:
                file.write(f"# {number}\n")
            started = time.perf_counter()
            result = await box.call("tr", {"select": [tests]})
            ours.append(time.perf_counter() - started)
            started = time.perf_counter()
            cold = pytest(root, python, tests)
            theirs.append(time.perf_counter() - started)
            assert result.status == "pass" and not cold.returncode, result.text + cold.stdout
    return 1000 * statistics.median(ours[3:]), 1000 * statistics.median(theirs[3:])


def one_shot(table: Table, root: Path, tests: str, peer: str, own: list[str]) -> None:
    folders = {f"TARLOOP_{k.upper()}_DIR": str(root.parent / k) for k in ("state", "cache")}
    env = {**os.environ, **folders, "PYTHONDONTWRITEBYTECODE": ""}
    call = [str(Path(sys.executable).with_name("tarloop")), "call", "tr"]
    commands = [[*call, json.dumps({"select": [tests]})], own]
    taken: list[list[float]] = [[], []]
    for _ in range(9):
        for command, figures in zip(commands, taken, strict=True):
            started = time.perf_counter()
            subprocess.run(command, cwd=root, env=env, capture_output=True, check=True)
            figures.append(1000 * (time.perf_counter() - started))
    ours, theirs = (statistics.median(figures[2:]) for figures in taken)
    table.row(f"tarloop call tr, one file for {peer}", ours, peer, theirs)


def other_languages(table: Table, scratch: Path) -> None:
    with building("tr-vitest") as folder:
        if folder:
            install = ["npm", "install", "--silent", "--prefix", str(folder), "vitest@4.1.12"]
            subprocess.run(install, check=True)
    for name, files in (("vitest", VITEST), ("go", GO)):
        (scratch / name).mkdir()
        for path, text in files.items():
            (scratch / name / path).write_text(text)
    shutil.copytree(
        CACHE / "tr-vitest/node_modules", scratch / "vitest/node_modules", symlinks=True
    )
    one_shot(table, scratch / "vitest", "a.test.js", "vitest", ["node_modules/.bin/vitest", "run"])
    one_shot(table, scratch / "go", "a_test.go", "go test", ["go", "test", "-count=1", "."])


async def outputs(table: Table, root: Path, python: Path) -> None:
    async with toolbox(root, python) as box:
        for name, path, (old, new), tests, needed in FAULTS:
            await box.call("tr", {"select": [tests]})
            source = (root / path).read_text()
            (root / path).write_text(source.replace(old, new, 1) + "\n" * len(name))
            result = await box.call("tr", {"select": [tests]})
            cold = pytest(root, python, "--tb=short", tests).stdout
            (root / path).write_text(source)
            assert result.status == "fail" and all(p in result.text for p in needed), result.text
            case, peer = f"tr output, {name}", "pytest -q --tb=short"
            table.row(case, len(result.text), peer, len(cold), 2, "characters")


async def main(scratch: Path) -> None:
    table = Table()
    flask = shutil.copytree(python_source("flask", "3.1.2"), scratch / "flask")
    python = environment("tr-flask", "pytest==8.4.2", *FLASK_NEEDS) / "bin/python"
    settings = (flask / "pyproject.toml").read_text()
    section = "[tool.pytest.ini_options]\n"
    (flask / "pyproject.toml").write_text(
        settings.replace(section, f'{section}pythonpath = "src"\n')
    )
    ours, theirs = await times(flask, python, "src/flask/config.py", "tests/test_config.py")
    table.row("tr, one small Flask test file", ours, "pytest", theirs)

    science = environment("tr-pandas", "pytest==8.4.2", "pandas==2.3.3", "scikit-learn==1.7.2")
    for case, imports in [
        ("pandas", ""),
        ("pandas and scikit-learn", "from sklearn.linear_model import LinearRegression"),
    ]:
        (root := scratch / case).mkdir()
        (root / "sales.py").write_text(SALES.format(imports=imports))
        (root / "test_sales.py").write_text(SALES_TESTS)
        ours, theirs = await times(root, science / "bin/python", "sales.py", "test_sales.py")
        table.row(f"tr, a project that imports {case}", ours, "pytest", theirs)
    tests = "tests/test_config.py"
    one_shot(table, flask, tests, "pytest", [str(python), "-m", "pytest", "-q", tests])
    other_languages(table, scratch)
    await outputs(table, flask, python)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(Path(folder)))
