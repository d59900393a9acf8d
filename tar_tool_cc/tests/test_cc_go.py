import asyncio
import os

import pytest

from tarloop import Toolbox

pytestmark = pytest.mark.needs("go")

MODULE = {
    "go.mod": "module app\n\ngo 1.22\n",
    "lib/lib.go": "package lib\n\nfunc Size() int { return 1 }\n",
    "apart/apart.go": "package apart\n",
    "main.go": 'package main\n\nimport "app/lib"\n\nvar n int = lib.Size()\n\nfunc main() {}\n',
}


def errors(result):
    return [(found["path"], found["line"]) for found in result.data["diagnostics"]]


async def test_paths_take_in_dependents_and_nothing_is_written(go_workspace, write_files):
    write_files(go_workspace, MODULE)
    before = sorted(go_workspace.rglob("*"))
    async with Toolbox(go_workspace, tools=["cc"]) as box:
        assert (await box.call("cc")).status == "pass"
        write_files(
            go_workspace, {"lib/lib.go": 'package lib\n\nfunc Size() string { return "" }\n'}
        )
        calls = (box.call("cc", {"paths": [path]}) for path in ("lib/lib.go", "apart"))
        edited, apart = await asyncio.gather(*calls)
    assert errors(edited) == [("main.go", 5)]
    assert apart.status == "pass"
    assert sorted(go_workspace.rglob("*")) == before


async def test_what_only_the_go_command_finds(go_workspace, write_files):
    edits = [
        {"main.go": MODULE["main.go"].replace("main()", "other()")},
        {"lib/lib.go": "package lib\n\nfunc Size() int\n"},
        {"lib/lib.go": MODULE["lib/lib.go"].replace("\nfunc", '\nimport _ "app"\nfunc')},
        {"lib/lib.go": MODULE["lib/lib.go"] + "\n//go:embed gone\nvar s string\n"},
        {"lib/lib.go": "//go:build never\n\n" + MODULE["lib/lib.go"]},
        {"lib/lib.go": "\ufeff//go:build never\n\n" + MODULE["lib/lib.go"]},
        {"go.mod": "module app\nnonsense\n"},
    ]
    write_files(go_workspace, MODULE)
    async with Toolbox(go_workspace, tools=["cc"]) as box:
        for edit in edits:
            write_files(go_workspace, MODULE)
            assert (await box.call("cc")).status == "pass"
            write_files(go_workspace, edit)
            assert (await box.call("cc")).status == "fail", edit


async def test_every_error_is_listed_and_waiting_packages_are_named(go_workspace, write_files):
    lines = "".join(f"var _ = gone{n}\n" for n in range(15))
    write_files(go_workspace, MODULE | {"lib/more.go": f"package lib\n{lines}"})
    result = await Toolbox(go_workspace, tools=["cc"], one_shot=True).call("cc")
    assert len(errors(result)) == 15
    assert "1 more package cannot be compiled" in result.text


async def test_a_file_for_another_platform_is_never_passed(go_workspace, write_files):
    write_files(
        go_workspace, MODULE | {"lib/a_plan9.go": "package lib\n", "lib/testdata/x.go": "no"}
    )
    async with Toolbox(go_workspace, tools=["cc"]) as box:
        untouched, named = await box.call("cc"), await box.call("cc", {"paths": ["lib/a_plan9.go"]})
        write_files(go_workspace, {"lib/a_plan9.go": "package lib\nvar _ = gone\n"})
        edited = await box.call("cc")
    uncovered = [file["path"] for file in untouched.data["uncovered"]]
    assert uncovered == ["lib/testdata/x.go", "lib/a_plan9.go"]
    assert [one.status for one in (untouched, named, edited)] == ["pass", "unknown", "unknown"]


async def test_an_edit_reaches_the_other_modules_of_a_go_work(go_workspace, write_files):
    files = {
        "go.work": "go 1.22\nuse (\n./lib\n./app\n)\n",
        "lib/go.mod": "module lib\ngo 1.22\n",
        "lib/lib.go": MODULE["lib/lib.go"],
        "app/go.mod": "module app\ngo 1.22\n",
        "app/main.go": MODULE["main.go"].replace("app/lib", "lib"),
    }
    write_files(go_workspace, files)
    async with Toolbox(go_workspace, tools=["cc"]) as box:
        assert "go.work" in (await box.call("cc")).text
        write_files(go_workspace, {"lib/lib.go": "package lib\n"})
        assert errors(await box.call("cc", {"paths": ["lib"]})) == [("app/main.go", 5)]


async def test_what_cannot_be_compiled_is_unknown(go_workspace, write_files):
    box = Toolbox(go_workspace, tools=["cc"], one_shot=True)
    write_files(go_workspace, {"a.go": 'package a\nimport _ "example.invalid/p"\n'})
    results = {"go mod init": await box.call("cc")}
    digest = "h1:" + "A" * 43 + "="
    sums = f"example.invalid/p v1.0.0 {digest}\nexample.invalid/p v1.0.0/go.mod {digest}\n"
    module = "module a\ngo 1.22\nrequire example.invalid/p v1.0.0\n"
    write_files(go_workspace, {"go.mod": module, "go.sum": sums})
    results["go mod download"] = await box.call("cc")
    write_files(go_workspace, {"go.mod": "module a\ngo 1.999\n"})
    results["1.999"] = await box.call("cc")
    os.mkfifo(go_workspace / "pipe.go")
    results["pipe.go"] = await box.call("cc")
    for advice, result in results.items():
        assert result.status == "unknown" and advice in result.text, result.text


async def test_snippets(go_workspace, write_files):
    async with Toolbox(go_workspace, tools=["cc"]) as box:
        bare = await box.call("cc", {"language": "go", "code": "var x int = y"})
        write_files(go_workspace, MODULE)
        code = 'package main\nimport "app/lib"\nvar n %s = lib.Size()'
        good = await box.call("cc", {"language": "go", "code": code % "int"})
        bad = await box.call("cc", {"language": "go", "code": code % "string"})
    assert "snippet.go:1:13: undefined: y" in bare.text
    assert good.status == "pass", good.text
    assert errors(bad) == [("snippet.go", 3)]


async def test_an_edit_that_breaks_an_embedding(go_workspace, write_files):
    held = 'package lib\n\nimport _ "embed"\n\n//go:embed a.txt\n\nvar Held Text\n'
    files = {"lib/a.txt": "", "lib/a.go": held, "lib/b.go": "package lib\n\ntype Text string\n"}
    edits = [
        {"lib/a.go": held.replace('import _ "embed"', "")},
        {"lib/b.go": "package lib\n\ntype Text int\n"},
    ]
    write_files(go_workspace, MODULE)
    async with Toolbox(go_workspace, tools=["cc"]) as box:
        for edit in edits:
            write_files(go_workspace, files)
            assert (await box.call("cc")).status == "pass"
            write_files(go_workspace, edit)
            assert (await box.call("cc")).status == "fail", edit


async def test_a_submodule_need_not_be_set_up(go_workspace, write_files):
    files = {
        "data/.git": "gitdir: ../.git/modules/data\n",
        "data/go.mod": "module data\n\ngo 1.999\n",
        "data/a.go": "package a\n",
    }
    write_files(go_workspace, files | {"a.py": ""})
    async with Toolbox(go_workspace, tools=["cc"]) as box:
        whole, named = await box.call("cc"), await box.call("cc", {"paths": ["data"]})
        write_files(go_workspace, {"data/a.go": "package b\n"})
        edited = await box.call("cc")
    assert whole.status == "pass" and "data/a.go" in whole.text, whole.text
    assert (named.status, edited.status) == ("unknown", "unknown")
