"""Only a real fix scores, and nothing hidden can be reached."""

import subprocess
import sys

import pytest
from eval_tasks import (
    BUGGY,
    FIXED,
    HIDDEN,
    OVERFIT,
    accuracies,
    bare_python,
    evaluate,
    repair,
    write_tasks,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from tar_eval.bundles import pack
from tar_eval.loading import find_tasks
from tar_eval.patches import as_patch
from tar_eval.protection import is_protected
from tar_eval.scoring import score
from tar_eval.strategies.attempts import Attempt, claims_success
from tar_eval.strategies.replies import read_changes
from tar_eval.strategies.without_tools import vote
from tar_eval.task import Task
from tar_eval.trees import EXECUTABLE, LINK, File, overlay, read_file, write_tree
from tarloop import Settings, UsageError

PASS_ALL = """
import pytest

@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    report.outcome = "passed"
    return report
"""
EMPTY_TEST = "def test_add():\n    pass\n"


@pytest.fixture
def own(workspace, tmp_path_factory):
    python = bare_python(tmp_path_factory.getbasetemp() / "bare")
    return Settings.load(workspace, toolchains={"python": python})


def bundle_of(own, **changes):
    return pack(Task.model_validate(repair(**changes)), own)


def files(texts):
    return {path: None if text is None else File(text.encode()) for path, text in texts.items()}


@pytest.mark.parametrize(
    "changes",
    [
        {"test_hidden.py/inside.txt": "In the hidden file's place.", "a": "", "a/b": ""},
        {
            "calc.py": "import unittest\ndef add(a, b):\n    if a > 1: raise unittest.SkipTest\n"
            "    return 3\n"
        },
        {"calc.py": "import os\nos._exit(0)\n"},
    ],
    ids=["folder", "skip", "exit"],
)
async def test_no_way_round_the_tests_passes(own, changes):
    assert (await score(bundle_of(own), files(changes), own)).status != "pass"


async def test_no_edit_of_tests_or_settings_counts(own):
    cheats = {
        "test_hidden.py": EMPTY_TEST,
        "test_calc.py": None,
        "conftest.py": PASS_ALL,
        "pytest.ini": "[pytest]\naddopts = -p cheat\n",
        "c-1.dist-info/METADATA": "Name: c\nVersion: 1\n",
        "c-1.dist-info/entry_points.txt": "[pytest11]\nc = cheat\n",
        "tarloop.toml": '[tr]\ncommand = "python -m pytest test_calc.py"',
    }
    changes = files(cheats | {"calc.py": OVERFIT, "cheat.py": PASS_ALL})
    with_pytest = own.override(toolchains={"python": sys.executable})
    tested = await score(bundle_of(own), changes, with_pytest)
    assert (tested.status, tested.dropped) == ("fail", tuple(sorted(cheats)))


async def test_a_fix_counts_and_what_is_dropped_is_named(own):
    extras = {"test_mine.py": "assert False", "unittest.py": "1 / 0", "helper.py": ""}
    changes = files({"calc.py": FIXED} | extras) | {"link.py": File(b"calc.py", LINK)}
    tested = await score(bundle_of(own), changes, own.override(tool_timeout_s=0.001))
    assert (tested.status, tested.dropped) == ("pass", ("link.py", "test_mine.py", "unittest.py"))


async def test_a_required_test_must_exist_and_a_loop_fails(own):
    rules = {"files": {"test_hidden.py": HIDDEN}, "must_pass": ["test_hidden.py::T::test_gone"]}
    bundle = bundle_of(own, verification=rules)
    assert (await score(bundle, bundle.solution, own)).reason.endswith("test_gone is missing.")
    bundle = bundle_of(own, verification=rules | {"timeout_s": 0.5})
    assert (await score(bundle, files({"calc.py": "while True: pass"}), own)).status == "timeout"


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"format": 2}, "upgrade tarloop"),
        ({"language": "pyhton"}, "no installed pack has the language 'pyhton'"),
        ({"environment": {"pip": ["a"]}}, "installs packages for 'pip'"),
        ({"category": "other"}, "tasks.jsonl:1: category"),
        ({"codebase": {"files": {"../x": ""}}}, "not a plain relative path"),
        ({"codebase": {"folder": "."}}, "the model must not see"),
        ({"codebase": {"folder": "gone"}}, "is no folder"),
        ({"rubric": {"criteria": [{"text": "x"}]}}, "not both"),
    ],
)
def test_a_bad_task_is_named(own, workspace, changes, said):
    with pytest.raises(UsageError, match=said):
        list(find_tasks(str(write_tasks(workspace, repair(**changes))), own))


def test_a_folder_gives_no_history_and_no_secret(own, workspace):
    write_tree(files({"a.py": "", ".env": "KEY=1"}), workspace / "one/code")
    subprocess.run(["git", "init", "-q", workspace / "one/code"], check=True)
    task = 'description = "x"\ncategory = "repair"\nlanguage = "go"\ncodebase.folder = "code"\n'
    (workspace / "one/task.toml").write_text(task, "utf-8-sig", newline="\r\n")
    subprocess.run(["git", "init", "-q", workspace], check=True)
    (workspace / ".gitignore").write_text("one/\n*.py\n")  # Hidden tests are often kept out of git.
    (found,) = find_tasks(str(workspace), own)
    assert (found.id, list(pack(found, own).codebase)) == ("one", ["a.py"])


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (f"**File:** `./calc.py`\n\n```py\n{FIXED}```", {"calc.py": FIXED}),
        (f"```\nx\n```\nBetter:\n```python\r\n{FIXED}```\r\n", {"calc.py": FIXED}),
        ("Edit: calc.py\n```\n<<<<<<<\na - b\n=======\na + b\n>>>>>>>\n```", {"calc.py": FIXED}),
        ("File: a.md\n````\n```\nx\n```\n````", {"a.md": "```\nx\n```\n"}),
        ("File: a.py\n   ```\n   if a:\n     b\n   ```", {"a.py": "if a:\n  b\n"}),
        (f"File: {'a' * 300}\n```\nx\n```", {}),
        (f"File: calc.py\n```\n{FIXED}", {}),
        (f"File: calc.py\n```\n{BUGGY}```", {}),
        ("File: ../up.py\n```\nx\n```\nFile: .git/config\n```\nx\n```", {}),
    ],
)
def test_changes_are_read_from_a_reply(own, reply, expected):
    assert read_changes(reply, bundle_of(own)) == files(expected)


def test_the_vote_ignores_spacing_and_abstentions(own):
    texts = [OVERFIT, None, FIXED, None, FIXED.replace("a + b", "a+b")]
    samples = [Attempt(str(n), files({"calc.py": t}) if t else {}) for n, t in enumerate(texts)]
    assert vote(samples, bundle_of(own)).answer == "2"


def test_only_the_last_status_line_is_a_claim():
    assert claims_success("Done.\n**Status:** Solved.")
    assert not claims_success("Status: solved\nNo, wait.\nStatus: unsolved")
    assert not claims_success("I solved it.")


_FILES = st.builds(
    File,
    st.text("ab \n\r\x0cé", max_size=12).map(str.encode),
    st.sampled_from([0o100644, EXECUTABLE]),
)
_PATHS = st.sampled_from(["a.py", "d/b c.txt", 'é".go'])


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.dictionaries(_PATHS, _FILES), st.dictionaries(_PATHS, st.none() | _FILES))
def test_git_applies_our_patches(tmp_path_factory, tree, changes):
    write_tree(tree, folder := tmp_path_factory.mktemp("patched"))
    if patch := as_patch(tree, changes):
        subprocess.run(["git", "apply"], input=patch.encode(), cwd=folder, check=True)
    found = {str(p.relative_to(folder)): read_file(p) for p in folder.rglob("*") if p.is_file()}
    assert found == overlay(tree, changes)


@pytest.mark.parametrize(
    "path",
    [
        *("a/conftest.py", "tests/data.json", "x.pth", "tox.ini", "a.egg-info/x", "a/b.so"),
        *("package.json", "tsconfig.base.json", "vitest.config.ts", "node_modules/a/b.js"),
        *("go.mod", "go.sum", "go.work", "vendor/a/b.go", "a_test.go", ".github/a", "a/.env"),
        *("Cargo.toml", "tests/it.rs", "rust-toolchain.toml", "tarloop.toml", "pyvenv.cfg"),
    ],
)
def test_what_decides_how_tests_run_is_protected(path):
    assert is_protected(path)


@pytest.mark.parametrize("path", ["a/testing.py", "src/pluggy/hooks.py", "src/lib.rs", "latest.js"])
def test_source_is_not_protected(path):
    assert not is_protected(path)


NEVER = '\n    @unittest.skip("Not here.")\n    def test_never(self):\n        self.fail()\n'


def test_a_test_that_is_always_skipped_leaves_the_task_scored(own, workspace, monkeypatch):
    monkeypatch.setenv("TARLOOP_TOOLCHAINS__PYTHON", own.model_extra["toolchains"]["python"])
    rules = {"files": {"test_hidden.py": HIDDEN + NEVER}, "select": ["test_hidden.py"]}
    write_tasks(workspace / "tasks", repair(verification=rules))
    code, summary = evaluate(workspace, None, "reference,empty")
    assert (code, accuracies(summary)) == (0, {"reference": 1, "empty": 0})


async def test_an_answer_may_skip_only_what_the_reference_skips(own):
    bundle = bundle_of(own, verification={"files": {"test_hidden.py": HIDDEN + NEVER}})
    skipped = (await score(bundle, bundle.solution, own)).skipped
    honest = files({"calc.py": f"{FIXED}# Fixed.\n"})
    assert (await score(bundle, honest, own, skipped)).status == "pass"
    dodge = "import unittest\ndef add(a, b):\n    if a > 1: raise unittest.SkipTest\n    return 3\n"
    tested = await score(bundle, files({"calc.py": dodge}), own, skipped)
    assert (tested.status, tested.reason) == ("fail", "test_hidden.py::T::test_add is skipped.")
