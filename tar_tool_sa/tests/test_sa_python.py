import asyncio
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tar_toolkit.checking import Servers
from tar_toolkit.toolchains import Toolchains
from tarloop import Toolbox

LIB = "def size() -> int:\n    return 1\n"
USE = "from lib import size\n\nn: int = size()\n"
WRONG = "a: int = 'a'\n"


def toolbox(root, **settings):
    return Toolbox(root, tools=["sa"], toolchains={"python": sys.executable}, **settings)


def found(result):
    return [(d["path"], d["line"], d["check"], d["severity"]) for d in result.data["diagnostics"]]


async def test_all_three_checks_ranked_by_severity(workspace, write_files):
    code = "import os\n\nassert eval(input())\n" + WRONG
    write_files(workspace, {"a.py": code})
    result = await toolbox(workspace).call("sa")
    assert result.status == "fail"
    places = [line.split(":")[1] for line in result.text.splitlines() if line.startswith("a.py")]
    assert places == ["4", "3", "1"]
    assert sorted(found(result)) == [
        ("a.py", 1, "lint", "warning"),
        ("a.py", 3, "security", "error"),
        ("a.py", 4, "types", "error"),
    ]
    write_files(workspace, {"ruff.toml": "fix = true\n"})
    assert sorted(found(await toolbox(workspace).call("sa"))) == [
        ("a.py", 1, "lint", "warning"),
        ("a.py", 3, "security", "info"),
        ("a.py", 4, "types", "info"),
    ]
    assert sorted(os.listdir(workspace)) == ["a.py", "ruff.toml"]
    assert (workspace / "a.py").read_text() == code


async def test_the_projects_settings_hold(workspace, write_files):
    settings = '[tool.ruff.lint]\nignore = ["F401", "S307"]\n'
    settings += '[tool.ty.rules]\ninvalid-assignment = "ignore"\n'
    code = "import os\n\neval(input())\nexec(input())  # noqa: S102\n" + WRONG
    write_files(workspace, {"a.py": code, "pyproject.toml": settings})
    result = await toolbox(workspace).call("sa")
    assert result.status == "pass", result.text


@pytest.mark.parametrize("asked_before", [False, True])
async def test_new_only(workspace, write_files, asked_before):
    write_files(workspace, {"lib.py": LIB, "use.py": USE + WRONG, "old.py": WRONG})
    arguments = {"new_only": True, "checks": ["types"]}
    async with toolbox(workspace) as box:
        if asked_before:
            assert (await box.call("sa", arguments)).status == "pass"
        write_files(workspace, {"use.py": "# Moved.\n\n" + USE + WRONG})
        (workspace / "old.py").rename(workspace / "renamed.py")
        moved = await box.call("sa", arguments)
        write_files(workspace, {"lib.py": "def size() -> str:\n    return ''\n"})
        broken = await box.call("sa", arguments)
        narrow = await box.call("sa", arguments | {"paths": ["use.py"]})
    assert moved.status == "pass" and "2 older findings" in moved.text
    assert broken.status == "fail" and len(found(broken)) == 3
    for result in (broken, narrow):
        assert "use.py:5:" in result.text and "use.py:6:" not in result.text


async def test_a_single_call_reports_everything(workspace, write_files):
    write_files(workspace, {"a.py": WRONG})
    result = await toolbox(workspace, one_shot=True).call("sa", {"new_only": True})
    assert result.status == "fail" and "all are shown" in result.text


@pytest.mark.parametrize(
    ("path", "files", "status"),
    [
        ("pkg/a.py", {"ty.toml": '[src]\nexclude = ["pkg"]'}, "unknown"),
        ("pkg/a.py", {"ty.toml": '[src]\ninclude = ["src"]', "src/b.py": ""}, "unknown"),
        ("dist/a.py", {}, "unknown"),
        ("_build/a.py", {}, "unknown"),
        ("pkg/a.py", {"ty.toml": '[src]\ninclude = ["./pkg"]\nexclude = ["a.py"]'}, "fail"),
        ("pkg/a.py", {".ignore": "pkg\n"}, "fail"),
        (".hidden/a.py", {}, "fail"),
        ("with space/é[1].py", {}, "fail"),
        ("a.py", {"ty.toml": "[src]\nnonsense = 1"}, "unknown"),
        ("a.py", {"ty.toml": "[src"}, "unknown"),
    ],
)
async def test_a_file_that_ty_passes_over_is_no_pass(workspace, write_files, path, files, status):
    write_files(workspace, files | {"ok.py": ""})
    async with toolbox(workspace) as box:
        write_files(workspace, {path: WRONG})
        for paths in (None, [path]):
            result = await box.call("sa", {"checks": ["types"], "paths": paths})
            assert result.status == status, result.text


async def test_a_named_file_that_is_ignored_or_unreadable_is_no_pass(workspace, write_files):
    files = {".gitignore": "out/\n", "out/a.py": WRONG, "latin.py": b"a: int = 'caf\xe9'\n"}
    write_files(workspace, files)
    async with toolbox(workspace) as box:
        for paths in (["out/a.py"], ["latin.py"], None):
            result = await box.call("sa", {"checks": ["types"], "paths": paths})
            assert result.status in ("fail", "unknown"), paths


async def test_a_file_that_ruff_excludes_or_cannot_parse_is_no_pass(workspace, write_files):
    files = {"ruff.toml": 'exclude = ["a.py"]', "a.py": "eval(input())\n", "b.py": "eval(input()\n"}
    write_files(workspace, files)
    async with toolbox(workspace) as box:
        for path, status in (("a.py", "unknown"), ("b.py", "fail")):
            result = await box.call("sa", {"checks": ["security"], "paths": [path]})
            assert result.status == status


async def test_a_package_that_is_installed_later_is_seen(workspace, write_files):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", workspace / ".venv"], check=True)
    write_files(workspace, {"a.py": "import onlyhere\n"})
    async with Toolbox(workspace, tools=["sa"]) as box:
        assert (await box.call("sa", {"checks": ["types"]})).status == "fail"
        write_files(next(workspace.glob(".venv/lib/*/site-packages")), {"onlyhere.py": ""})
        result = await box.call("sa", {"checks": ["types"]})
    assert result.status == "pass" and "(.venv)" in result.text


def servers_in(workspace):
    """The ids of the ty processes that work in this test's own folder."""
    ids = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "comm").read_text() == "ty\n" and (
                process / "cwd"
            ).readlink() == workspace:
                ids.append(int(process.name))
        except OSError:
            pass
    return ids


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
async def test_one_server_is_shared_replaced_after_a_crash_and_ended(workspace, write_files):
    write_files(workspace, {"lib.py": LIB, "use.py": USE})
    async with toolbox(workspace) as box:
        results = await asyncio.gather(*(box.call("sa") for _ in range(4)))
        assert {result.status for result in results} == {"pass"}
        project = box.context.service(Toolchains).owner("use.py", "python")
        async with (
            box.context.service(Servers).language_server(project) as server,
            server.opened("use.py"),
        ):
            place = {
                "textDocument": {"uri": server.uri("use.py")},
                "position": {"line": 2, "character": 10},
            }
            targets = await server.request("textDocument/definition", place)
            assert [server.path(target["uri"]) for target in targets] == ["lib.py"]
        (first,) = servers_in(workspace)
        os.kill(first, signal.SIGKILL)
        write_files(workspace, {"lib.py": ""})
        assert (await box.call("sa")).status == "fail"
        assert len(servers_in(workspace)) == 1
    assert not servers_in(workspace)


async def test_a_checker_that_always_crashes_is_unknown(workspace, write_files, monkeypatch):
    monkeypatch.setattr("tar_lang_python.checkers.ty.own_program", lambda name: Path("/bin/false"))
    write_files(workspace, {"a.py": ""})
    result = await toolbox(workspace).call("sa")
    assert result.status == "unknown" and "Could not check: python types. ty crashed" in result.text


@pytest.mark.parametrize(
    "checker", ["mypy", pytest.param("pyright", marks=pytest.mark.needs("pyright"))]
)
async def test_the_projects_own_type_checker(workspace, write_files, checker):
    settings = f'[tool.{checker}]\nexclude = ["skip.py"]\n'
    write_files(workspace, {"pyproject.toml": settings, "pkg/a.py": WRONG, "skip.py": WRONG})
    box = toolbox(workspace, checks={"python_types": checker})
    result = await box.call("sa", {"checks": ["types"]})
    assert found(result) == [("pkg/a.py", 1, "types", "error")], result.text
    assert [file["path"] for file in result.data["uncovered"]] == ["skip.py"]
    assert f"types ({checker}) on 1 file" in result.text


async def test_the_projects_own_checkers_set_the_status(workspace, write_files):
    files = {
        "Makefile": "lint:\n\tmypy pkg\n\truff check pkg\n",
        "pkg/a.py": 'a: int = "a"  # type: ignore[assignment]\n',
        "pkg/b.py": "def run(text: str) -> object:\n    return eval(text)\n",
        "docs/conf.py": f"import os\n{WRONG}",
    }
    write_files(workspace, files | {"ruff.toml": '[lint]\nselect = ["F"]\n'})
    async with toolbox(workspace) as box:
        clean = await box.call("sa")
        write_files(workspace, {"pkg/c.py": f"import os\n{WRONG}"})
        broken = await box.call("sa", {"new_only": True})
    assert (clean.status, found(clean)) == ("pass", [("pkg/b.py", 2, "security", "info")])
    assert "`mypy pkg`" in clean.text and "advice" in clean.text
    assert broken.text.startswith("2 new findings in 1 file (1 types, 1 lint).")


def test_the_schema_is_short(workspace):
    assert len(json.dumps(toolbox(workspace).schemas()[0], separators=(",", ":"))) <= 580


async def test_style_counts_only_where_ruff_has_settings(workspace, write_files):
    write_files(workspace, {"a.py": "import sys\nimport os\nimport absent\n\nprint(os, sys)\n"})
    result = await toolbox(workspace).call("sa")
    lint = {d["code"] for d in result.data["diagnostics"] if d["check"] == "lint"}
    assert lint == {"F401"}
    assert "dep check says what to install" in result.text
    write_files(workspace, {"ruff.toml": '[lint]\nselect = ["I"]\n'})
    assert "I001" in (await toolbox(workspace).call("sa", {"checks": ["lint"]})).text


@pytest.mark.parametrize("text", ["src = 3", "src.exclude = ['a\\']", "a = " + "[" * 5000], ids=len)
async def test_settings_that_are_malformed_are_named(workspace, write_files, text):
    write_files(workspace, {"a.py": "", "ty.toml": text})
    result = await toolbox(workspace).call("sa", {"checks": ["types"]})
    assert result.status == "unknown" and ("settings" in result.text or "TOML" in result.text)


async def test_settings_that_are_a_pipe_are_not_waited_for(workspace, write_files):
    write_files(workspace, {"a.py": ""})
    os.mkfifo(workspace / "pyproject.toml")
    result = await toolbox(workspace).call("sa")
    assert result.status == "unknown" and "pyproject.toml is a pipe" in result.text


async def test_an_ignored_module_is_seen_to_come_and_go(workspace, write_files):
    write_files(workspace, {".gitignore": "lib.py\n", "use.py": USE})
    async with toolbox(workspace) as box:
        before = await box.call("sa", {"checks": ["types"]})
        write_files(workspace, {"lib.py": LIB})
        during = await box.call("sa", {"checks": ["types"]})
        (workspace / "lib.py").unlink()
        after = await box.call("sa", {"checks": ["types"]})
    assert [one.status for one in (before, during, after)] == ["fail", "pass", "fail"]
