"""The action's last step and the pre-commit manifest's command, run as their hosts would."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml

pytestmark = pytest.mark.needs("git")

ROOT = Path(__file__).parents[3]


def sh(folder, script, **variables):
    names = {
        f"GIT_{who}_{what}": "a" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
    }
    command, env = ["bash", "-eo", "pipefail", "-c", script], os.environ | names | variables
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


@pytest.fixture
def branch(workspace, tarloop):
    """A repository with a staged change that breaks its test command."""
    (workspace / "tarloop.toml").write_text('[tr]\ncommand = "grep -q 2 rate.txt"\n')
    script = "git init -b main; echo 2 >rate.txt; git add .; git commit -m Start"
    sh(workspace, f"{script}; echo 3 >rate.txt; git add .").check_returncode()
    return workspace


def test_the_action_judges_by_the_target_branch_or_says_that_it_is_missing(
    branch, tarloop, tmp_path
):
    step = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"][-1]
    (tmp_path / "tarloop").symlink_to(Path(tarloop.path).parents[1])
    given = dict.fromkeys(step["env"], "") | {"ALLOW": "untested,\nstill-failing"}
    given |= {"RUNNER_TEMP": str(tmp_path), "GITHUB_BASE_REF": "main"}
    given |= {"GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md")}
    done = sh(branch, step["run"], **given)
    assert done.returncode == 2 and "fetch-depth: 0" in done.stdout
    sh(branch, "git update-ref refs/remotes/origin/main @; git commit -m Break").check_returncode()
    done = sh(branch, step["run"], **given)
    assert done.returncode == 1 and "\n::error title=tarloop%3A failure" in done.stdout, done.stderr
    assert (tmp_path / "summary.md").read_text().startswith("### tarloop: failed")


def test_the_manifests_command_refuses_a_regression(branch, tarloop):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    done = tarloop(*shlex.split(hook["entry"])[1:], *hook["args"])
    assert (done.returncode, done.stdout.partition(":")[0]) == (1, "failed")
