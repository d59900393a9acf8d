import hashlib
import json
import os
import signal
import subprocess
import time

import pytest

pytestmark = pytest.mark.needs("git")

TESTS = "tests/test_calc.py"
FIX = {"calc.py": ("a - b", "a + b")}
BREAK = {"calc.py": ("a * 2", "a * 3")}


def outcome(tarloop, *words):
    code, found = tarloop.json("verify", *words)
    return code, found["outcome"], found["changed"]


def test_the_working_tree_against_head_and_a_base(calc, tarloop):
    calc.commit()
    assert outcome(tarloop) == (3, "unverified", [])
    calc.write(FIX).commit()
    assert outcome(tarloop) == (0, "verified", [])
    assert outcome(tarloop, "--base", "HEAD~") == (0, "verified", ["calc.py"])
    calc.write(BREAK)
    assert outcome(tarloop, "--tests", f"{TESTS}::test_add") == (3, "unverified", ["calc.py"])
    done = tarloop("verify")
    assert (done.returncode, done.stdout.partition(":")[0]) == (1, "failed")
    assert "assert 12 == 8" in done.stdout


def test_bad_usage(calc, tarloop):
    assert "no repository" in tarloop("verify").stderr
    calc.commit()
    for words, said in ((["--base", "nope"], "no revision 'nope'"), (["--tests", "x.py"], "x.py")):
        done = tarloop("verify", *words)
        assert (done.returncode, said in done.stderr) == (2, True), done.stderr


def test_a_subfolder_of_a_repository_with_no_commit(calc, tarloop):
    subprocess.run(["git", "init", "-q", calc.root.parent], check=True)
    calc.write(FIX)
    assert outcome(tarloop) == (0, "verified", ["calc.py", "pyproject.toml", TESTS])
    calc.git("add", ".")
    calc.git("commit", "-m", "Start")
    calc.write(BREAK)
    assert outcome(tarloop) == (1, "failed", ["calc.py"])


def test_another_worktree_in_the_workspace_is_no_part_of_it(calc, tarloop):
    calc.commit().git("worktree", "add", "-q", ".trees/other")
    calc.write(FIX | {"tests/test_new.py": "def test_new():\n    assert 1 + 1 == 2\n"})
    assert outcome(tarloop) == (0, "verified", ["calc.py", "tests/test_new.py"])


@pytest.mark.parametrize("named", [False, True])
def test_what_the_user_ignores_everywhere_is_no_change(calc, tarloop, tmp_path, monkeypatch, named):
    calc.commit().write(FIX | {".idea/w.xml": "<half", "scratch.py": "def ("})
    (config := tmp_path / "config/git").mkdir(parents=True)
    (config / ("mine" if named else "ignore")).write_text(".idea/\nscratch.py\n")
    (config / "config").write_text(f"[core]\nexcludesFile = {config / 'mine'}\n" * named)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(config.parent))
    monkeypatch.setenv("HOME", str(config.parent))
    calc.write({"tests/test_new.py": "def test_new():\n    assert 1 + 1 == 2\n"})
    assert outcome(tarloop) == (0, "verified", ["calc.py", "tests/test_new.py"])


def test_an_edit_in_a_submodule_is_a_change(calc, tarloop):
    calc.write(FIX | {"lib/rate.py": "RATE: int = 1\n"})
    calc.git("-C", "lib", "init", "-q")
    calc.git("-C", "lib", "add", ".")
    calc.git("-C", "lib", "commit", "-qm", "Add the rate")
    calc.commit()
    assert outcome(tarloop) == (0, "verified", [])
    calc.write({"lib/rate.py": "RATE: int =\n"})
    assert outcome(tarloop) == (1, "failed", ["lib/rate.py"])


def test_what_a_sparse_checkout_leaves_out_is_not_deleted(calc, tarloop):
    calc.write({"other/test_other.py": "def test_other():\n    assert 1\n"}).commit()
    calc.git("sparse-checkout", "set", "tests")
    calc.write(FIX)
    code, found = tarloop.json("verify")
    assert (code, found["changed"]) == (0, ["calc.py"])
    assert found["base"] == "HEAD, as far as it is checked out"


def test_line_endings_and_lfs_pointers_are_no_changes(calc, tarloop):
    digest = hashlib.sha256(b"large").hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize 5\n"
    calc.write(FIX | {"tests/large.bin": pointer}).commit().write({"tests/large.bin": "large"})
    path = calc.root / TESTS
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert outcome(tarloop) == outcome(tarloop, "--staged") == (0, "verified", [])


def test_files_that_git_never_sees_cannot_steer_the_tests(calc, tarloop):
    patch = "import calc\nvars(calc)['add'] = lambda a, b: a + b\n"
    calc.commit().write({".git/info/exclude": "conftest.py\n", "conftest.py": patch})
    code, found = tarloop.json("verify")
    assert (code, found["review"]) == (3, ["conftest.py"])


def test_a_new_ignore_rule_hides_no_source(calc, tarloop):
    calc.write(FIX).commit().write({".gitignore": "more.py\n", "more.py": "x =\n"})
    assert outcome(tarloop) == (1, "failed", [".gitignore", "more.py"])


def test_tests_that_need_git_pass_on_a_clean_tree(calc, tarloop):
    needs = "import os\n\n\ndef test_git():\n    assert os.path.isdir('.git')\n"
    calc.write(FIX | {"test_git.py": needs}).commit()
    assert outcome(tarloop) == (0, "verified", [])


def test_as_a_pre_commit_hook(calc, tarloop):
    calc.write(FIX).commit()
    calc.write({".git/hooks/pre-commit": f"#!/bin/sh\nexec {tarloop.path} verify --staged\n"})
    (calc.root / ".git/hooks/pre-commit").chmod(0o755)
    calc.write({"calc.py": ("a + b", "b + a")}).git("add", ".")
    calc.write(BREAK)
    with pytest.raises(subprocess.CalledProcessError) as refused:
        calc.git("commit", "-am", "All, by an index of its own")
    assert b"test_double" in refused.value.stderr
    calc.git("commit", "-m", "Only what is staged")
    calc.git("add", ".")
    calc.write({"calc.py": ("a * 3", "a * 2")})
    assert outcome(tarloop, "--staged") == (1, "failed", ["calc.py"])


@pytest.mark.parametrize(
    ("host", "given", "field", "decision"),
    [
        ("claude-code", {"session_id": "s", "stop_hook_active": False}, "reason", "block"),
        ("codex", {"session_id": "s", "turn_id": "t", "transcript_path": None}, "reason", "block"),
        ("gemini", {"session_id": "s", "hook_event_name": "AfterAgent"}, "reason", "deny"),
        ("cursor", {"conversation_id": "c", "status": "completed"}, "followup_message", None),
    ],
)
def test_each_host_is_sent_back_in_its_own_words(calc, tarloop, host, given, field, decision):
    calc.write(FIX).commit().write(BREAK)
    place = {"workspace_roots": [str(calc.root)]} if host == "cursor" else {"cwd": str(calc.root)}
    tarloop.folder = calc.root.parent
    done = tarloop("verify", "--hook", host, stdin="\ufeff" + json.dumps(given | place))
    said = json.loads(done.stdout)
    assert (done.returncode, said.pop("decision", None), list(said)) == (0, decision, [field])
    assert "test_double" in said[field]


def test_a_host_is_sent_back_a_bounded_number_of_times(calc, tarloop, monkeypatch):
    monkeypatch.setenv("TARLOOP_VERIFY__RETRIES", "2")
    calc.write(FIX).commit()
    answers = []
    for factor in (3, 4, 5, 4):
        calc.write({"calc.py": f"def add(a, b): return a + b\ndef double(a): return a * {factor}"})
        answers.append(json.loads(tarloop("verify", "--hook", "claude-code", stdin="{}").stdout))
    assert [said.get("decision") for said in answers] == ["block", "block", None, None]
    assert "failed" in answers[2]["systemMessage"]


def test_a_hook_never_blocks_on_an_error_of_ours_or_an_aborted_turn(calc, tarloop):
    for given in ("[1", "{}"):
        done = tarloop("verify", "--hook", "claude-code", stdin=given)
        assert (done.returncode, list(json.loads(done.stdout))) == (0, ["systemMessage"])
    assert tarloop("verify", "--hook", "cursor", stdin='{"status": "aborted"}').stdout == "{}\n"


def test_an_interrupt_ends_it_as_unverified(calc, tarloop, tmp_path):
    mark = tmp_path / "pid"
    wait = f"import os, time\nopen({str(mark)!r}, 'w').write(str(os.getpid()))\ntime.sleep(60)\n"
    calc.write({"conftest.py": wait}).commit()
    process = tarloop.start("verify", "--no-sandbox", stdout=subprocess.PIPE)
    while process.poll() is None and not (mark.exists() and mark.read_text()):
        time.sleep(0.02)
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=20)[0].startswith(b"unverified: Interrupted.")
    assert process.returncode == 3
    with pytest.raises(ProcessLookupError):
        os.kill(int(mark.read_text()), 0)


async def test_the_tool_compares_with_head_or_the_files_as_found(calc):
    assert (await calc.box(one_shot=True).call("verify")).status == "error"
    async with calc.box() as box:
        assert (await box.call("verify")).status == "unknown"
        calc.write(FIX)
        result = await box.call("verify")
        assert (result.status, result.data["fixed"]) == ("pass", [f"{TESTS}::test_add"])
        calc.commit().write(BREAK)
        result = await box.call("verify")
        assert (result.status, result.data["base"]) == ("fail", "HEAD")
