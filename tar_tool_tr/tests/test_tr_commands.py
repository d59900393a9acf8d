"""unittest, and commands from the settings."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

CASES = """
    import unittest

    class Plain(unittest.TestCase):
        def test_passes(self): pass
        def test_fails(self): self.assertEqual(1 + 1, 3)
        def test_parts(self):
            for n in (1, 2):
                with self.subTest(n=n):
                    self.assertLess(n, 2)
        @unittest.skip("")
        def test_skipped(self): pass
        @unittest.expectedFailure
        def test_known(self): self.fail()

    class Unready(unittest.TestCase):
        @classmethod
        def setUpClass(cls): raise OSError("no database")
        def test_never(self): pass
    """
OUTCOMES = {
    "tests/test_a.py::Plain::test_passes": "passed",
    "tests/test_a.py::Plain::test_fails": "failed",
    "tests/test_a.py::Plain::test_parts": "failed",
    "tests/test_a.py::Plain::test_skipped": "skipped",
    "tests/test_a.py::Plain::test_known": "xfailed",
    "tests/test_a.py::Unready::test_never": "error",
    "tests/test_b.py": "error",
}


@pytest.mark.parametrize("command", [None, "python -m unittest discover -s tests"])
async def test_unittest(project, command):
    project.make_environment(project.root / ".venv")
    project.write({"tests/test_a.py": CASES, "tests/test_b.py": "\nx = 1\nimport absent\n"})
    if command:
        project.write({"tarloop.toml": f"[tr]\ncommand = '{command}'\n"})
    async with project.box(toolchains={}) as box:
        result = await box.call("tr")
        assert project.outcomes(result) == OUTCOMES
        for part in ("2 != 3", "(n=2)", "in setUpClass", "tests/test_b.py:2: import absent"):
            assert part in result.text
        test = "tests/test_a.py::Plain::test_passes"
        assert project.outcomes(await box.call("tr", {"select": [test]})) == {test: "passed"}
    assert not [name for name in project.listing() if "__pycache__" in name]


async def test_tests_for_pytest_need_pytest(project):
    project.make_environment(project.root / ".venv")
    project.write({"test_a.py": "def test_a():\n    assert 0\n"})
    result = await project.once(toolchains={})
    assert result.status == "unknown" and "pip install pytest" in result.text


async def test_a_command_gets_labels_and_no_shell_text(project):
    project.write({
        "pyproject.toml": """
            [tool.tarloop.tr.projects.site]
            command = "cd tests && python -m unittest {labels}"
            label_root = "tests"
            """,
        "site/tests/test_a.py": CASES,
        "site/tests/test_$(touch x).py": "",
    })  # fmt: skip
    test = "site/tests/test_a.py::Plain::test_passes"
    assert project.outcomes(await project.once({"select": [test]})) == {test: "passed"}
    result = await project.once({"select": ["site/tests/test_$(touch x).py"]})
    assert result.status != "pass" and not (project.root / "site/tests/x").exists()


async def test_a_command_that_runs_pytest_twice(project):
    project.write({"test_a.py": "def test_a(): pass", "test_b.py": "def test_b(): assert 0"})
    command = "python -m pytest test_a.py; python -m pytest test_b.py; true"
    result = await project.once(tr={"command": command})
    assert result.status == "fail" and result.data["counts"] == {"passed": 1, "failed": 1}, (
        result.text
    )


@pytest.mark.parametrize(
    ("command", "counts"),
    [
        ("python -m pytest --junitxml={junit}", {"passed": 1}),
        ("python -m pytest; cp other.xml {junit}", {"passed": 1, "failed": 1}),
    ],
)
async def test_a_junit_report_beside_pytest(project, command, counts):
    project.write({"test_a.py": "def test_a(): pass", "other.xml": XML.format("<failure/>")})
    assert (await project.once(tr={"command": command})).data["counts"] == counts


XML = '<testsuite><testcase classname="a" name="b" file="a.rb">{}</testcase></testsuite>'


@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        ("true", "pass", "by its exit code alone: .::test command"),
        ("true {junit}", "unknown", "wrote nothing"),
        ("echo broken; exit 2", "fail", "broken"),
        ("no-such-runner", "unknown", "could not start"),
        (f"echo '{XML.format('')}' > {{junit}}", "pass", "1 passed"),
        (f"echo '{XML.format('')}' > {{junit}}; false", "fail", "exit code 1"),
        (f"echo '{XML.format('<failure>at a.rb:1</failure>')}' > {{junit}}", "fail", "a.rb:1: nil"),
        ("echo '<testsuite>' > {junit}", "fail", "not valid XML"),
        ("mkfifo {junit}", "unknown", "not a file"),
    ],
)
async def test_other_runners(project, command, status, words):
    project.write({"a.rb": "nil\n"})
    result = await project.once(tr={"command": command})
    assert (result.status, words in result.text) == (status, True), result.text


ACCENTS = {
    "a command": ('[tr]\ncommand = "echo caf\u00e9 && python -m pytest {files}"', "."),
    "a folder": ('[tr.projects."caf\u00e9"]\ncommand = "python -m pytest"', "caf\u00e9"),
    "a selection": ("", "caf\u00e9/test_a.py"),
}


@pytest.mark.parametrize("backend", ["bubblewrap", "namespaces", "landlock"])
@pytest.mark.parametrize(("settings", "select"), ACCENTS.values(), ids=ACCENTS)
def test_accents_under_an_ascii_locale(project, tmp_path, settings, select, backend):
    project.write({"tarloop.toml": settings, "caf\u00e9/test_a.py": "def test_a(): pass\n"})
    # pytest itself cannot write such a path to its cache under this locale.
    project.write({"pytest.ini": "[pytest]\naddopts = -p no:cacheprovider\n"})
    (project.root / ".venv").symlink_to(project.environment)
    (tmp_path / "donn\u00e9es").mkdir()
    user = f'[sandbox]\nbackend = "{backend}"\nreadable = ["{tmp_path}/donn\u00e9es"]\n'
    (tmp_path / "config.toml").write_text(user)
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    env = {**os.environ, **locale, "TARLOOP_CONFIG": str(tmp_path / "config.toml")}
    call = [
        Path(sys.executable).with_name("tarloop"),
        "call",
        "tr",
        json.dumps({"select": [select]}),
    ]
    done = subprocess.run(call, cwd=project.root, env=env, capture_output=True)
    assert b"pass: 1 passed" in done.stdout, done


async def test_tests_get_the_users_kind_of_terminal(project, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    assert (await project.once(tr={"command": 'test "$TERM" = xterm'})).status == "pass"
