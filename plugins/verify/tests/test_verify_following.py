"""A hook judges the tree that the agent works in, and all that it did in its turn."""

import json
import subprocess

import pytest

from tar_toolkit.worktrees import same_place, workspace_around
from tar_verify.turns import Turn

pytestmark = pytest.mark.needs("git")

FIX = {"calc.py": ("a - b", "a + b")}
BREAK = {"calc.py": ("a * 2", "a * 3")}


def hook(tarloop, event, cwd, *words):
    given = json.dumps({"session_id": "s", "hook_event_name": event, "cwd": str(cwd)})
    return json.loads(tarloop("verify", "--hook", "claude-code", *words, stdin=given).stdout)


def test_what_is_committed_in_a_worktree_before_the_first_stop_is_judged(calc, tarloop, tmp_path):
    main, named = calc.write(FIX).commit().root, ["-C", calc.root]
    assert hook(tarloop, "UserPromptSubmit", main, *named) == {}
    calc.git("worktree", "add", tmp_path / "other")
    calc.root = tmp_path / "other"
    calc.write(BREAK).git("commit", "-am", "Break it")
    reply = hook(tarloop, "Stop", calc.root / "tests", *named)
    assert reply["decision"] == "block" and "tarloop: failed" in reply["reason"]


def test_an_agent_that_leaves_its_subfolder_and_the_repository_is_still_judged(calc, tarloop):
    calc.write(FIX).commit()
    hook(tarloop, "UserPromptSubmit", calc.root / "tests")
    calc.write(BREAK)
    assert "test_double" in hook(tarloop, "Stop", calc.root.parent)["reason"]


def test_an_agent_whose_tests_cannot_run_is_told_so_once(project, tarloop):
    project.write({"package.json": '{"scripts": {"test": "vitest"}}', "a.test.js": ""}).commit()
    project.write({"a.js": "export const a = 1;\n"})
    first, second = (hook(tarloop, "Stop", project.root) for _ in range(2))
    assert first["decision"] == "block" and "Install or fetch what is missing" in first["reason"]
    assert list(second) == ["systemMessage"] and "not-run" in second["systemMessage"]


def test_the_workspace_around_a_folder_and_in_another_worktree(calc, tmp_path):
    calc.write({"shop/tarloop.toml": "", "shop/src/a.py": ""}).commit()
    calc.git("worktree", "add", ".trees/one")
    calc.git("init", ".trees/one/vendored")
    calc.git("clone", ".", tmp_path / "clone")
    root, shop, one = calc.root, calc.root / "shop", calc.root / ".trees/one"
    folders = (root / "tests", shop / "src", one / "tests", tmp_path)
    assert list(map(workspace_around, folders)) == [root, shop, one, tmp_path]
    folders = (root / "tests", one / "tests", one / "vendored", tmp_path / "clone")
    assert [same_place(shop, f) for f in folders] == [shop, one / "shop", one / "shop", None]


def test_a_turns_base_leaves_out_what_the_agent_only_pulled(calc, monkeypatch):
    def commit(name):
        calc.write({name: name}).commit()
        return subprocess.check_output(["git", "rev-parse", "@"], cwd=calc.root, text=True).strip()

    with monkeypatch.context() as earlier:
        earlier.setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")
        commit("first")
        calc.git("checkout", "-b", "upstream")
        upstream = commit("theirs")
        calc.git("checkout", "-b", "work", "HEAD~")
    start = commit("just before the prompt")
    turn = Turn.beginning(calc.root)
    assert turn.base(calc.root) is None
    commit("one"), commit("two")
    assert turn.base(calc.root) == start
    calc.git("checkout", "upstream")
    assert turn.base(calc.root) is None
    calc.git("checkout", "-b", "second", "upstream~")
    commit("three")
    calc.git("merge", "--no-edit", "upstream")
    assert turn.base(calc.root) == upstream
