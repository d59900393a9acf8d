"""`tarloop init`, as a user runs it."""

import json
import os
import pty
import subprocess
import tomllib
from pathlib import Path

import pytest
import yaml
from environments import make_pytest_environment

pytestmark = pytest.mark.needs("git")

ALL = [f"--host={name}" for name in ("claude-code", "codex", "gemini", "opencode")]
PROJECT = {
    "pyproject.toml": '[project]\nname = "calc"\nversion = "1"\n',
    "calc.py": "def double(n):\n    return n * 2\n",
    "test_calc.py": "from calc import double\n\n\ndef test_it():\n    assert double(4) == 8\n",
}


class Repository:
    def __init__(self, root):
        self.root = root

    def write(self, files):
        for name, content in files.items():
            (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def read(self, name):
        return (self.root / name).read_bytes().decode()

    def files(self):
        return {path: path.read_bytes() for path in self.root.rglob("*") if path.is_file()}

    def git(self, *words):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        command = ["git", *identity, *words]
        return subprocess.run(command, cwd=self.root, capture_output=True, text=True)


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    make_pytest_environment(folder := tmp_path_factory.mktemp("init") / "environment")
    return folder / "bin/python"


@pytest.fixture
def repo(python, workspace, tarloop, tmp_path, monkeypatch):
    monkeypatch.setenv("TARLOOP_TOOLCHAINS__PYTHON", str(python))
    monkeypatch.setenv("PATH", str(Path(tarloop.path).parent), prepend=os.pathsep)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    (made := Repository(workspace)).write(PROJECT)
    for words in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        made.git(*words).check_returncode()
    return made


def test_the_commit_gate_blocks_a_regression_and_reports_what_is_untested(repo, tarloop):
    repo.write({"Makefile": "lint:\n\tmypy calc.py\n"})
    done = tarloop("init", "--yes", "--host", "opencode")
    assert done.returncode == 0, done.stdout
    assert "tests: pytest" in done.stdout and "trial: pass: 1 passed" in done.stdout
    assert "check: mypy calc.py (from Makefile)" in done.stdout
    repo.write({"calc.py": PROJECT["calc.py"] + "\n\ndef half(n):\n    return n // 2\n"})
    repo.git("add", "calc.py", "tarloop.toml", "opencode.json", ".github")
    done = repo.git("commit", "-m", "Set up, and add a function")
    assert done.returncode == 0 and "No test runs calc.py" in done.stderr, done.stderr
    repo.write({"calc.py": "def double(n):\n    return n * 3\n"})
    done = repo.git("commit", "-am", "Break it")
    assert done.returncode == 1 and "assert 12 == 8" in done.stderr


def test_it_keeps_what_the_files_hold_and_can_be_repeated(repo, tarloop):
    own = "tarloop verify --hook claude-code --tests test_calc.py"
    before = {
        ".claude/settings.json": json.dumps({"hooks": {"Stop": [{"hooks": [{"command": own}]}]}}),
        ".mcp.json": '{\n\t"mcpServers": {\n\t\t"a": {"env": {"KEY": "hush"}}\n\t}\n}',
        ".codex/config.toml": '# Ours\r\nmodel = "x"  # the best',
        ".gemini/settings.json": '\ufeff{\r\n    "theme": "é" // dark\r\n}\r\n',
        ".cursor/hooks.json": '{"hooks": {"stop": [{"command": "./notify.sh"}]}}',
        "opencode.jsonc": '// Top\n{\n  "mcp": {\n    /* none */\n  },\n}\n',
        ".pre-commit-config.yaml": "repos:\n-   repo: meta # A\n    hooks: []\n\n# B\nci: {}\n",
    }
    repo.write(before | {"pyproject.toml": "[tool.tarloop]\nmax_steps = 9\n"})
    (repo.root / ".mcp.json").chmod(0o600)
    tarloop.folder = repo.root / ".claude"
    done = tarloop("init", "--yes", "--skip-tests")
    assert done.returncode == 0 and "hush" in repo.read(".mcp.json"), done.stdout
    for name, old in before.items():
        rest = iter(new := repo.read(name))
        assert new != old and all(character in rest for character in old), name
        assert "\r" not in old or "\n" not in new.replace("\r\n", ""), name
    assert (repo.root / ".mcp.json").stat().st_mode & 0o777 == 0o600
    assert not {"tarloop.toml", "opencode.json"} & {path.name for path in repo.files()}
    for name in (".claude/settings.json", ".claude/settings.local.json"):
        hooks = json.loads(repo.read(name))["hooks"]
        for event in ("Stop", "UserPromptSubmit"):
            assert [group["hooks"][0]["command"] for group in hooks[event]] == [own]
    assert "settings.local" not in repo.git("status", "--porcelain", "-uall").stdout
    assert tomllib.loads(repo.read(".codex/config.toml"))["mcp_servers"]["tarloop"]["args"]
    cursor = json.loads(repo.read(".cursor/hooks.json"))
    assert cursor["version"] == 1
    assert cursor["hooks"]["stop"][1:] == cursor["hooks"]["beforeSubmitPrompt"] != []
    (hook,) = yaml.safe_load(repo.read(".pre-commit-config.yaml"))["repos"][1]["hooks"]
    assert hook["entry"].startswith("tarloop verify --staged --affected --allow untested")
    assert repo.read(".pre-commit-config.yaml").endswith("\n\n# B\nci: {}\n")
    assert "both hooks in /hooks" in done.stdout
    files = repo.files()
    assert (tarloop("init", "--skip-tests").returncode, repo.files()) == (0, files)


def test_it_writes_only_what_the_user_agrees_to(repo, tarloop):
    files, words = repo.files(), ("init", "--skip-tests", "--host", "opencode")
    done = tarloop(*words)
    assert (done.returncode, repo.files()) == (2, files)
    assert '+  "mcp": {' in done.stdout and "Pass --yes" in done.stdout
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"n\ny\nno\nn\n")
    assert tarloop.start(*words, stdin=terminal, stdout=subprocess.DEVNULL).wait() == 0
    os.close(keyboard), os.close(terminal)
    assert repo.files().keys() - files.keys() == {repo.root / "opencode.json"}


def test_a_file_that_it_cannot_edit_is_named_and_left_alone(repo, tarloop, tmp_path):
    bad = {
        ".mcp.json": ('{\n"a": 1\n"b": 2}', "line 3"),
        ".codex/config.toml": ('mcp_servers = { a = { command = "a" } }', "no table"),
        ".codex/hooks.json": ('{"hooks": {"Stop": [1]}}', "not a list of groups"),
        "opencode.json": ("{}".encode("utf-16"), "UTF-8"),
        ".git/hooks/pre-commit": ("#!/usr/bin/env perl\n", "Have that run: tarloop verify"),
    }
    repo.write({name: content for name, (content, _) in bad.items()})
    (outside := tmp_path / "outside").mkdir()
    (repo.root / ".gemini").symlink_to(outside)
    files = repo.files()
    done = tarloop("init", "--yes", "--skip-tests", *ALL)
    assert done.returncode == 2 and files.items() < repo.files().items()
    said = dict(line.partition(" was left as it is: ")[::2] for line in done.stdout.split("\n"))
    assert [name for name, (_, cause) in bad.items() if cause not in said[name]] == []
    assert "outside the repository" in said[".gemini/settings.json"] and not os.listdir(outside)


def test_a_grant_is_named_and_never_made(repo, tarloop, tmp_path, monkeypatch):
    monkeypatch.setenv("TARLOOP_CONFIG", str(config := tmp_path / "config.toml"))
    test = "def test_key():\n    assert open('data/test.pem').read() == 'dummy'\n"
    repo.write({"data/test.pem": "dummy", "test_key.py": test})
    said, gate = (
        tarloop("init", "--yes", "--host=codex").stdout,
        repo.root / ".git/hooks/pre-commit",
    )
    assert not config.exists() and not gate.exists() and "sandbox" not in repo.read("tarloop.toml")
    config.write_text(said.partition(f"add this to {config}:")[2].partition("\n- ")[0])
    assert "2 passed" in tarloop("init", "--yes", "--host=codex").stdout and gate.exists()


def test_it_says_that_tests_which_fail_already_guard_nothing(repo, tarloop):
    repo.write({f"test_{n}.py": f"def test_it():\n    assert {n} == 0\n" for n in range(1, 5)})
    said = tarloop("init", "--yes", "--host=opencode").stdout
    assert "trial: fail: 4 failed" in said and "\n  `tarloop call tr` shows the rest.\n" in said
    assert "they guard nothing" in said and (repo.root / ".git/hooks/pre-commit").exists()


def test_a_project_in_a_subfolder_and_a_hook_of_huskys(repo, tarloop):
    repo.write({"my app/go.txt": "", ".husky/pre-commit": "exec lint-staged\n"})
    assert tarloop("init", "-C", "my app", "--yes", "--skip-tests", "--host=gemini").returncode == 0
    ours, theirs = repo.read(".husky/pre-commit").splitlines()
    assert ours.startswith("tarloop verify -C 'my app' --staged") and theirs == "exec lint-staged"
    assert (repo.root / "my app/tarloop.toml").exists()
    steps = yaml.safe_load(repo.read(".github/workflows/tarloop-my-app.yml"))["jobs"]["verify"]
    assert steps["steps"][-1]["with"]["working-directory"] == "my app"
