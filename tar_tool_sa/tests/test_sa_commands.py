"""Checks that are commands: the project's own, and those of a pack that is only data."""

import json
import subprocess
import sys

import pytest

from tar_toolkit.checking import CheckCommand, Checkers, is_unplaced, run_check_command
from tar_toolkit.languages import Language, registry
from tarloop import Toolbox

SARIF = {"level": "error", "message": {"text": "bad"}}
SARIF["locations"] = [{"physicalLocation": {"artifactLocation": {"uri": "src/a.c"}}}]


def found(report):
    return [(one.path, one.line, one.severity) for one in report.diagnostics]


async def test_exit_code_and_output_become_a_report(workspace, write_files):
    log = json.dumps({"runs": [{"results": [SARIF]}]})
    write_files(workspace, {"src/a.c": "int a;\nint b;\n", "log": log})
    cases = {
        "touch made": [],
        "echo src/a.c:2: bad; echo host:80: down; exit 1": [("src/a.c", 2, "error")],
        "cd src; echo a.c:2:1: warning: bad >&2; exit 1": [("src/a.c", 2, "error")],
        "echo src/a.c:2: error: tolerated": [("src/a.c", 2, "info")],
        "cat log": [("src/a.c", 1, "error")],
        "cp log {sarif}; exit 1": [("src/a.c", 1, "error")],
        "echo no; exit 3": [(".", 1, "error")],
    }
    async with Toolbox(workspace, tools=["sa"]) as box:
        for command, expected in cases.items():
            report = await run_check_command(box.context, command)
            assert (found(report), report.checks[0].state) == (expected, "ran"), command
        assert is_unplaced(report.diagnostics[0]) and "3: no" in report.diagnostics[0].message
        missing = [
            "no-such-checker",
            'test -z "$(no-such-formatter -l .)"',
            "bash -c 'no-such-checker || exit 1'",
            "env no-such-checker | cat",
            f"{sys.executable} -m no_such_checker",
        ]
        for command in (*missing, "true {sarif}", "echo no > {sarif}", " "):
            report = await run_check_command(box.context, command)
            assert (found(report), report.checks[0].state) == ([], "failed"), command
    assert not (workspace / "made").exists()


async def test_a_command_runs_in_the_projects_environment(workspace, write_files):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", workspace / ".venv"], check=True)
    write_files(workspace, {"a.py": "import sys\nassert sys.prefix.endswith('project/.venv')\n"})
    async with Toolbox(workspace, tools=["sa"]) as box:
        report = await run_check_command(box.context, "python a.py")
    assert (found(report), report.checks[0].state) == ([], "ran")


@pytest.mark.needs("gcc")
async def test_one_line_checks_a_language_with_no_pack(workspace, write_files, caplog):
    settings = '[verify]\nchecks = ["gcc -c a.c"]\ntest_files = ["t"]\n'
    write_files(workspace, {"a.c": "int a;\n", "tarloop.toml": settings})
    async with Toolbox(workspace, tools=["cc", "sa"]) as box:
        good = await box.call("sa", {"paths": ["a.c"]})
        compiled = await box.call("cc")
        write_files(workspace, {"a.c": "int a;\nint b = gone;\n"})
        bad = await box.call("sa", {"new_only": True})
        types = await box.call("sa", {"checks": ["types"]})
    assert good.status == "pass" and "`gcc -c a.c`" in good.text
    assert bad.text.startswith("1 new finding in 1 file.\na.c:2:9: "), bad.text
    assert compiled.status == "unknown" and "Call sa" in compiled.text
    assert types.status == "unknown"
    assert "Ignored" not in caplog.text


async def test_an_old_failure_with_no_place_may_hide_a_new_one(workspace, write_files):
    write_files(workspace, {"a.txt": "one"})
    async with Toolbox(workspace, tools=["sa"], verify={"checks": ["cat a.txt; false"]}) as box:
        assert "exited with 1: one" in (await box.call("sa")).text
        write_files(workspace, {"a.txt": "two"})
        result = await box.call("sa", {"new_only": True})
    assert result.status == "unknown" and "still fails" in result.text


C_CHECKERS = Checkers(
    CheckCommand("gcc", ("compile", "types"), ("gcc", "-Wall", "-c", "{files}")),
    CheckCommand("tidy", ("lint",), ("no-such-linter",), install="get tidy"),
)


@pytest.fixture
def only_pack(monkeypatch):
    def install(**capabilities):
        pack = Language(name="c", title="C", suffixes=(".c",), **capabilities)
        monkeypatch.setattr(registry, "_packs", lambda: (pack,))
        monkeypatch.setattr(registry, "_by_suffix", lambda: {".c": pack})

    monkeypatch.setitem(sys.modules, "pack_for_c", sys.modules[__name__])
    return install


@pytest.mark.needs("gcc")
async def test_a_pack_of_commands(workspace, write_files, only_pack):
    only_pack(checkers="pack_for_c:C_CHECKERS")
    write_files(workspace, {"a.c": "static int unused;\n"})
    async with Toolbox(workspace, tools=["cc", "sa"]) as box:
        compiled, analysed = await box.call("cc"), await box.call("sa")
        linted = await box.call("sa", {"checks": ["lint"]})
        write_files(workspace, {"a.c": "int a = ;\n"})
        broken = await box.call("cc")
    assert compiled.status == "pass" and "compile (gcc) on 1 file" in compiled.text
    assert "a.c:1:12: [warning -Wunused-variable]" in analysed.text
    assert "The C pack has no checker for security." in analysed.text
    assert linted.status == "unknown" and "Run: get tidy" in linted.text
    assert broken.status == "fail" and "a.c:1:9: " in broken.text
    assert not (workspace / "a.o").exists()


async def test_a_pack_with_no_checkers_is_unknown(workspace, write_files, only_pack):
    only_pack()
    write_files(workspace, {"a.c": ""})
    result = await Toolbox(workspace, tools=["cc"]).call("cc")
    assert result.status == "unknown" and "The C pack has no checkers." in result.text


async def test_a_mistake_in_the_checkers_settings_is_named(workspace, write_files):
    write_files(workspace, {"a.py": ""})
    for wrong in ({"exclud": []}, {"python_type": "mypy"}, {"python_types": "other"}):
        result = await Toolbox(workspace, tools=["sa"], checks=wrong).call("sa")
        assert result.status == "error" and next(iter(wrong)) in result.text, result.text
