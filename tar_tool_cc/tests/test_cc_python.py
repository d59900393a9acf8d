import json
import os
import subprocess
import sys

import pytest
from capped import capped_call
from hypothesis import given, settings
from hypothesis import strategies as st

from tar_lang_python.checkers.modules import all_names, skim, sure_imports
from tarloop import Toolbox


def toolbox(root, **settings):
    return Toolbox(root, tools=["cc"], toolchains={"python": sys.executable}, **settings)


async def test_an_error_has_its_place_and_line(workspace, write_files):
    write_files(workspace, {"ok.py": "x = 1\n", "pkg/bad.py": "x = 1\nreturn x\n"})
    async with toolbox(workspace) as box:
        result, narrow = await box.call("cc"), await box.call("cc", {"paths": ["ok.py"]})
    assert result.status == "fail"
    assert "pkg/bad.py:2:1: [SyntaxError] 'return' outside function\n    return x" in result.text
    assert f"on 2 files; Python {sys.version.split()[0]}" in result.text
    assert narrow.status == "pass"
    assert sorted(path.name for path in workspace.rglob("*")) == ["bad.py", "ok.py", "pkg"]


async def test_nothing_is_run_and_saved_forms_compile(workspace, write_files):
    files = {
        "json.py": "raise SystemExit(3)\n",
        "bom.py": b"\xef\xbb\xbfx = 1\r\ny = 2\r\n",
        "latin.py": b"# coding: latin-1\nx = 'caf\xe9'\n",
        "with space/-é.py": "",
    }
    write_files(workspace, files)
    assert (await toolbox(workspace).call("cc")).status == "pass"


@pytest.mark.parametrize("content", [b"x = '\xe9'\n", b"x\0", b"(" * 5000, b"-" * 200_000 + b"1"])
async def test_what_python_refuses_fails(workspace, write_files, content):
    write_files(workspace, {"a.py": content})
    assert (await toolbox(workspace).call("cc")).status == "fail"


async def test_the_stored_memory_is_never_stale(workspace, write_files):
    write_files(workspace, {f"m{n}.py": "x = 11\n" for n in range(30)})
    assert (await toolbox(workspace, one_shot=True).call("cc")).status == "pass"
    before = (workspace / "m7.py").stat()
    write_files(workspace, {"m7.py": "x = (1\n"})
    os.utime(workspace / "m7.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (await toolbox(workspace, one_shot=True).call("cc")).status == "fail"


async def test_nothing_to_check_is_no_pass(workspace, write_files):
    write_files(workspace, {"notes.md": "", "empty/notes.md": ""})
    async with toolbox(workspace) as box:
        assert (await box.call("cc")).status == "unknown"
        write_files(workspace, {"a.py": ""})
        for paths in (["empty"], ["notes.md"], ["a.py", "notes.md"]):
            assert (await box.call("cc", {"paths": paths})).status == "unknown"


@pytest.mark.parametrize(
    "arguments",
    [{"paths": ["gone.py"]}, {"paths": [".."]}, {"paths": [".env"]}, {"code": "x"}],
)
async def test_bad_calls_are_errors(workspace, write_files, arguments):
    write_files(workspace, {"a.py": "", ".env": "A=1"})
    assert (await toolbox(workspace).call("cc", arguments)).status == "error"


async def test_a_missing_interpreter_is_unknown(workspace, write_files):
    write_files(workspace, {"a.py": ""})
    result = await Toolbox(workspace, tools=["cc"], toolchains={"python": "/no/python"}).call("cc")
    assert (result.status, result.data["checks"][0]["state"]) == ("unknown", "failed")


async def test_each_project_has_its_own_environment(workspace, write_files):
    for name in ("api", "worker"):
        write_files(workspace, {f"{name}/pyproject.toml": "", f"{name}/main.py": ""})
        venv = [sys.executable, "-m", "venv", "--without-pip", workspace / name / ".venv"]
        subprocess.run(venv, check=True)
    result = await Toolbox(workspace, tools=["cc"]).call("cc")
    assert result.status == "pass"
    assert "(api/.venv)" in result.text and "(worker/.venv)" in result.text


async def test_ignored_and_excluded_files_count_only_when_named(workspace, write_files):
    write_files(
        workspace, {".gitignore": "out/\n", "out/a.py": "(", "samples/b.py": "(", "c.py": ""}
    )
    async with toolbox(workspace, checks={"exclude": ["samples"]}) as box:
        assert (await box.call("cc")).status == "pass"
        for path in ("out/a.py", "samples/b.py"):
            assert (await box.call("cc", {"paths": [path]})).status == "fail"


async def test_many_errors_are_cut_in_the_text_but_not_in_the_data(workspace, write_files):
    write_files(workspace, {f"m{n}.py": "def f(:  # \x1b[2J\n" for n in range(150)})
    result = await toolbox(workspace).call("cc")
    assert result.truncated and len(result.text) <= 2_000 and "\x1b" not in result.text
    assert len(json.loads(result.model_dump_json())["data"]["diagnostics"]) == 150


async def test_templates_and_excluded_files_are_listed_but_not_passed(workspace, write_files):
    write_files(workspace, {"a.py": "", "t.py": "{% if x %}\n", "samples/b.py": "("})
    async with toolbox(workspace, checks={"exclude": ["samples"]}) as box:
        whole, named = await box.call("cc"), await box.call("cc", {"paths": ["t.py"]})
    assert (whole.status, named.status) == ("pass", "unknown")
    assert [file["path"] for file in whole.data["uncovered"]] == ["t.py", "samples/b.py"]


def test_a_vast_source_is_left_out_quickly(workspace, write_files):
    write_files(workspace, {"vast.py": "x = 1\n" * 1_500_000})
    for tool in ("cc", "sa"):
        status, text = capped_call(workspace, tool, "{'paths': ['vast.py']}")
        assert status == "unknown" and "over the limit of 8 MB): vast.py" in text


async def test_snippets(workspace):
    async with toolbox(workspace) as box:
        good = await box.call("cc", {"code": "raise SystemExit", "language": "python"})
        bad = await box.call("cc", {"code": "x = 1\nif x\n", "language": "python"})
    assert (good.status, bad.status) == ("pass", "fail")
    assert "snippet.py:2:5" in bad.text


def test_the_schema_is_short(workspace):
    assert len(json.dumps(toolbox(workspace).schemas()[0], separators=(",", ":"))) <= 580


PACKAGE = {
    "src/app/__init__.py": "from .lib import size as size\n",
    "src/app/lib.py": "if True:\n    def size(): ...\n",
    "tests/test_app.py": "from app import (\n    lib,  # And:\n    size,\n)\nimport app.lib\n",
    "tool.py": "import helper\n",
    "helper.py": "",
}


async def test_an_import_of_what_is_gone_fails(workspace, write_files):
    def errors(result):
        return sorted((d["path"], d["line"], d["code"]) for d in result.data["diagnostics"])

    write_files(workspace, PACKAGE)
    async with toolbox(workspace) as box:
        assert (await box.call("cc")).status == "pass"
        write_files(workspace, {"src/app/lib.py": "if True:\n    def f(): size = 1\n"})
        renamed = await box.call("cc", {"paths": ["src/app/lib.py"]})
        assert (await box.call("cc", {"paths": ["tool.py"]})).status == "pass"
        write_files(workspace, {"src/app/__init__.py": ""})
        (workspace / "src/app/lib.py").unlink()
        (workspace / "helper.py").unlink()
        deleted = await box.call("cc")
    assert errors(renamed) == [("src/app/__init__.py", 1, "ImportError")]
    assert "cannot import name 'size' from src/app/lib.py" in renamed.text
    assert errors(deleted) == [
        ("tests/test_app.py", 2, "ImportError"),
        ("tests/test_app.py", 3, "ImportError"),
        ("tests/test_app.py", 5, "ModuleNotFoundError"),
        ("tool.py", 1, "ModuleNotFoundError"),
    ]


async def test_an_import_that_may_work_passes(workspace, write_files):
    offering = [
        "if True:\n    a, (b, name) = 1, (2, 3)",
        "from os.path import *",
        "def __getattr__(name): ...",
        "def set():\n    global name\n    name = 1\nset()",
        "globals().update(name=1)",
        "try:\n    import os as name\nexcept ImportError: ...",
    ]
    using = [
        *(f"from app.m{n} import name" for n in range(len(offering))),
        "try:\n    from app import gone\nexcept ImportError: ...",
        "'''\nfrom app import gone\n'''",
        "from app import _native, generated, _version",
        "import not_installed.part\nfrom json import dumps",
    ]
    files = {f"app/m{n}.py": text for n, text in enumerate(offering)}
    files |= {f"use{n}.py": text for n, text in enumerate(using)}
    files |= dict.fromkeys(
        ["app/__init__.py", "app/_native.pyi", "app/generated.py", "json.py"], ""
    )
    write_files(workspace, files | {".gitignore": "generated.py"})
    result = await toolbox(workspace).call("cc")
    assert result.status == "pass", result.text


async def test_a_damaged_memory_is_made_again(workspace, write_files, tmp_path):
    write_files(workspace, {f"m{n}.py": "from m0 import x\n" for n in range(30)} | {"m0.py": "x=1"})
    box = toolbox(workspace, one_shot=True, cache_dir=tmp_path / "cache")
    for damage in (lambda b: b[:99], lambda b: b"[]", lambda b: b.replace(b":x", b":y"), bytes):
        assert (await box.call("cc")).status == "pass"
        for file in (files := list(tmp_path.glob("cache/cc/*"))):
            file.write_bytes(damage(file.read_bytes()))
        assert len(files) == 2


PIECES = ["from ", "import ", "a", "b.c", ".", " as d", ", ", "(", ")", "*", "\n", "\r\n", " ", "#"]
PIECES += ["from .a import b", "import a", "\\\n", "; ", "def e(): ...", "f = 1", "'''", "\0", "é"]


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=10).map("".join))
def test_any_text_can_be_read_for_imports(text):
    imports, _ = skim(text.encode())
    assert all(name and not name.isspace() for name in imports)
    for _, node in sure_imports(text.encode()):
        offered = all_names(text.encode())
        assert (node.asname or node.name.partition(".")[0]) in offered
