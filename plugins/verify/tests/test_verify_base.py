"""The revision that a change is judged by must be there, and must not move."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.needs("git")

BEND = {"tests/test_calc.py": ("== 3", "== -1")}
MANUAL = (Path(__file__).parents[3] / "docs/ci.md").read_text()


def clone(calc, folder, *options):
    """A clone of a branch that bends a test, and that main has moved on from."""
    calc.commit().git("branch", "-M", "main")
    calc.git("checkout", "-qb", "topic")
    calc.write(BEND).commit().git("checkout", "-q", "main")
    calc.write({"NOTES.md": "Later.\n"}).commit().git("config", "uploadpack.allowFilter", "true")
    calc.git("clone", "-q", "-b", "topic", *options, calc.root.as_uri(), folder)
    return folder


@pytest.mark.parametrize(
    ("base", "cause"),
    [
        ("", "is empty"),
        (" \n", "is empty"),
        ("0" * 40, "all zeros"),
        ("HEAD~", "no revision 'HEAD~'"),
        ("origin/main", "no revision 'origin/main'"),
    ],
)
async def test_a_missing_base_is_an_error_that_says_what_to_fetch(
    calc, tarloop, tmp_path, base, cause
):
    calc.root = tarloop.folder = clone(calc, tmp_path / "clone", "--depth=1")
    done = tarloop("verify", "--base", base)
    result = await calc.box().call("verify", {"base": base})
    words = ("verify", "--base", base, "--hook", "codex")
    first, second = (json.loads(tarloop(*words, stdin="{}").stdout) for _ in range(2))
    assert (done.returncode, result.status, first["decision"]) == (2, "error", "block")
    for text in (done.stderr, result.text, first["reason"], second["systemMessage"]):
        assert cause in text and "git fetch --unshallow" in text


@pytest.mark.parametrize("filter", ["blob:none", "tree:0"])
def test_a_partial_clone_is_told_how_to_fetch_the_base(calc, tarloop, tmp_path, filter):
    tarloop.folder = clone(
        calc, tmp_path / "clone", f"--filter={filter}", "-c", "maintenance.auto=0"
    )
    done = tarloop("verify", "--base", "HEAD~")
    assert done.returncode == 2, done.stdout
    subprocess.run(re.findall("`(.*)`", done.stderr)[0].split(), cwd=tarloop.folder, check=True)
    assert tarloop.json("verify", "--base", "HEAD~")[1]["review"] == [*BEND]


@pytest.mark.parametrize("options", [["--depth=1"], []])
def test_the_manuals_lines_for_ci_catch_a_bent_test(calc, tarloop, tmp_path, options):
    folder = clone(calc, tmp_path / "clone", *options)
    script = re.findall(r"## Any other CI.*?```sh\n(.*?)```", MANUAL, re.S)[0]
    env = os.environ | {"PATH": f"{Path(tarloop.path).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["sh", "-ec", script], cwd=folder, env=env, capture_output=True)
    assert done.returncode == 3, done.stderr
    assert b"Success rests on changed tests" in done.stdout


def test_an_agent_that_was_sent_back_cannot_pass_by_committing(calc, tarloop):
    def stop():
        return json.loads(tarloop("verify", "--hook", "claude-code", stdin="{}").stdout)

    calc.commit().write(BEND)
    assert stop()["decision"] == "block"
    calc.commit()
    assert "unverified: Success rests on changed tests" in stop()["systemMessage"]
    later = stop()["systemMessage"]  # The user was told, and went on.
    assert "tarloop: verified" in later and "committed was not judged" in later
