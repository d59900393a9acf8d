"""Small tasks for the tests of the evaluation harness."""

import io
import json
import venv
from contextlib import redirect_stdout

import pytest
import typer

from tar_eval import command

BUGGY = "def add(a, b):\n    return a - b\n"
FIXED = "def add(a, b):\n    return a + b\n"
OVERFIT = "def add(a, b):\n    return 3\n"
_TEST = (
    "import unittest\nfrom calc import add\n\nclass T(unittest.TestCase):\n"
    "    def test_add(self):\n        self.assertEqual({})\n"
)
VISIBLE = _TEST.format("add(1, 2), 3")
HIDDEN = _TEST.format("add(70707, 1), 70708")


def bare_python(folder):
    """A Python with only unittest, which starts far sooner than ours with pytest's plugins."""
    venv.create(folder, symlinks=True)
    return str(folder / "bin/python")


def repair(id="add", **changes):
    return {
        "id": id,
        "description": f"Fix add in {id}.",
        "category": "repair",
        "difficulty": "easy",
        "language": "python",
        "relevant": ["calc.py"],
        "codebase": {"files": {"calc.py": BUGGY, "test_calc.py": VISIBLE}},
        "solution": {"files": {"calc.py": FIXED}},
        "verification": {"files": {"test_hidden.py": HIDDEN}, "validated": True},
    } | changes


def question(id="why", **changes):
    criteria = [{"text": "Names the minus sign.", "weight": 3}, {"text": "Is brief."}]
    own = {"category": "architecture", "verification": None, "rubric": {"criteria": criteria}}
    return repair(id, solution={"answer": "It uses minus."}, **own) | changes


def write_tasks(folder, *tasks):
    folder.mkdir(exist_ok=True)
    (folder / "tasks.jsonl").write_text("".join(f"{json.dumps(task)}\n" for task in tasks))
    return folder


def evaluate(folder, server, strategies, **options):
    """The command on `tasks` and `out` in a folder, in this process. Gives its code and summary."""
    given = {"out": folder / "out", "seeds": 1, "yes": True, "as_json": True}
    if server:
        given |= {"model": ["openai-chat:scripted"], "base_url": server.url}
    with redirect_stdout(io.StringIO()) as shown, pytest.raises(typer.Exit) as ended:
        command.evaluate(str(folder / "tasks"), strategies=strategies, **given | options)
    return ended.value.exit_code, json.loads(shown.getvalue())


def accuracies(summary):
    return {name: found["accuracy"] for name, found in summary["strategies"].items()}


def results(out):
    return [json.loads(line) for line in (out / "results.jsonl").read_text().splitlines()]


def whole_file(text, path="calc.py"):
    return f"It subtracts.\n\nFile: {path}\n```python\n{text}```\n\nStatus: solved"
