import asyncio
import json
import os
import subprocess

import pytest

from tar_lang_node.checkers.server import Tsc
from tar_toolkit.checking import Refused
from tarloop import Toolbox

pytestmark = pytest.mark.needs("node", "tsc")

OPTIONS = {"strict": True, "lib": ["es2015"], "types": [], "skipLibCheck": True}
PROJECT = {
    "tsconfig.json": json.dumps({"compilerOptions": OPTIONS, "include": ["src"]}),
    "src/lib.ts": "export function size() { return 1; }\n",
    "src/use.ts": 'import { size } from "./lib";\nexport const n: number = size();\n',
    "src/apart.ts": "export const apart = 1;\n",
}
BREAK = {"src/lib.ts": "export function size() { return 'one'; }\n"}


@pytest.fixture(params=[7, 5])
def root(request, workspace):
    if request.param == 5:
        request.getfixturevalue("install_typescript_5")(workspace)
    return workspace


def errors(result):
    return [(found["path"], found["line"], found["code"]) for found in result.data["diagnostics"]]


async def test_paths_take_in_dependents_and_nothing_is_written(root, write_files):
    write_files(root, PROJECT)
    before = sorted(root.rglob("*"))
    async with Toolbox(root, tools=["cc"]) as box:
        first = await box.call("cc")
        write_files(root, BREAK)
        edited = await box.call("cc", {"paths": ["src/lib.ts"]})
        apart = await box.call("cc", {"paths": ["src/apart.ts"]})
    assert first.status == apart.status == "pass"
    assert f"tsc {5 if (root / 'node_modules').exists() else 7}." in first.text
    assert errors(edited) == [("src/use.ts", 2, "TS2322")]
    assert sorted(root.rglob("*")) == before


async def test_references_are_read_from_source_not_from_an_old_build(root, write_files):
    options = OPTIONS | {"composite": True, "outDir": "dist"}
    app = {"compilerOptions": options, "references": [{"path": "../lib/tsconfig.lib.json"}]}
    files = {
        ".gitignore": "dist\n",
        "tsconfig.json": '{"files": [], "references": [{"path": "app"}]}',
        "app/tsconfig.json": json.dumps(app),
        "app/use.ts": PROJECT["src/use.ts"].replace("./lib", "../lib/lib"),
        "lib/tsconfig.lib.json": json.dumps({"compilerOptions": options}),
        "lib/lib.ts": PROJECT["src/lib.ts"],
    }
    write_files(root, files)
    async with Toolbox(root, tools=["cc"]) as box:
        assert (await box.call("cc")).status == "pass"
        write_files(root, {"lib/dist/lib.d.ts": "export declare function size(): number;\n"})
        assert (await box.call("cc")).status == "pass"
        write_files(root, {"lib/lib.ts": BREAK["src/lib.ts"]})
        result = await box.call("cc", {"paths": ["lib/lib.ts"]})
    assert errors(result) == [("app/use.ts", 2, "TS2322")]


@pytest.mark.parametrize(
    ("files", "edit"),
    [
        (  # Through an alias and a dynamic import.
            {
                "tsconfig.json": json.dumps(
                    {"compilerOptions": OPTIONS | {"paths": {"#l": ["./src/lib.ts"]}}}
                ),
                "src/use.ts": 'const p = import(/* c */ "#l");\n'
                "export const n: Promise<number> = p.then(m => m.size());",
            },
            BREAK,
        ),
        (  # Through a global declaration.
            {
                "src/g.d.ts": 'declare const g: typeof import("./lib").size;',
                "src/use.ts": "export const n: number = g();",
            },
            BREAK,
        ),
        (  # Through a member that the declarations leave out.
            {
                "tsconfig.json": json.dumps({"compilerOptions": OPTIONS | {"stripInternal": True}}),
                "src/lib.ts": "/** @internal */\nexport function size() { return 1; }",
            },
            {"src/lib.ts": "/** @internal */\nexport function size() { return ''; }"},
        ),
        (
            {
                "node_modules/p/index.d.ts": "export const size: () => number;",
                "src/use.ts": PROJECT["src/use.ts"].replace("./lib", "p"),
            },
            {"node_modules/p/index.d.ts": "export const size: () => string;"},
        ),
        ({}, {"src/apart.ts": "export const apart = 1;\n{ using a = null; }\n"}),
    ],
)
async def test_an_edit_is_followed_wherever_it_reaches(workspace, write_files, files, edit):
    write_files(workspace, PROJECT | files)
    async with Toolbox(workspace, tools=["cc"]) as box:
        assert (await box.call("cc")).status == "pass"
        write_files(workspace, edit)
        assert (await box.call("cc")).status == "fail"


async def test_a_file_in_no_tsconfig_is_never_passed(workspace, write_files):
    write_files(workspace, PROJECT | {"tool.ts": "export const a: number = 'a';\n"})
    async with Toolbox(workspace, tools=["cc"]) as box:
        untouched, named = await box.call("cc"), await box.call("cc", {"paths": ["tool.ts"]})
        write_files(workspace, {"tool.ts": "export const b: number = 'b';\n"})
        edited = await box.call("cc")
        write_files(workspace, {"tool.ts": "export const = ;\n"})
        broken = await box.call("cc")
    assert "on 3 files" in untouched.text and "Not covered (in no tsconfig.json" in untouched.text
    statuses = [result.status for result in (untouched, named, edited, broken)]
    assert statuses == ["pass", "unknown", "unknown", "fail"]


@pytest.mark.needs("git")
async def test_an_uncommitted_file_counts_as_edited(workspace, write_files):
    write_files(workspace, PROJECT | {"tool.ts": "export {};\n"})
    who = "-c user.name=t -c user.email=t@example.com -c commit.gpgsign=false"
    command = f"git init -q && git add -A && git {who} commit -qm one"
    subprocess.run(command, shell=True, cwd=workspace, check=True)
    assert (await Toolbox(workspace, tools=["cc"], one_shot=True).call("cc")).status == "pass"
    write_files(workspace, {"tool.ts": "export const a: number = 'a';\n"})
    assert (await Toolbox(workspace, tools=["cc"], one_shot=True).call("cc")).status == "unknown"


@pytest.mark.parametrize(
    "config",
    [
        "{",
        '{"extends": "./gone.json"}',
        '{"include": ["none"]}',
        '{"compilerOptions": {"noCheck": true}}',
    ],
)
async def test_settings_that_check_nothing_give_no_pass(workspace, write_files, config):
    write_files(workspace, PROJECT | {"tsconfig.json": config})
    assert (await Toolbox(workspace, tools=["cc"]).call("cc")).status in ("fail", "unknown")


async def test_a_missing_compiler_is_unknown(workspace, write_files, monkeypatch):
    write_files(workspace, PROJECT)
    path = [folder for folder in os.get_exec_path() if not os.path.exists(f"{folder}/tsc")]
    monkeypatch.setenv("PATH", os.pathsep.join(path))
    result = await Toolbox(workspace, tools=["cc"]).call("cc")
    assert result.status == "unknown"
    assert "npm install -D typescript" in result.text


async def test_the_command_stands_in_for_an_api_that_has_changed(
    workspace, write_files, monkeypatch
):
    async def refuse(self):
        raise Refused("unknown method")

    monkeypatch.setattr(Tsc, "start", refuse)
    write_files(workspace, PROJECT)
    async with Toolbox(workspace, tools=["cc"]) as box:
        assert (await box.call("cc")).status == "pass"
        write_files(workspace, BREAK)
        assert errors(await box.call("cc")) == [("src/use.ts", 2, "TS2322")]


async def test_plain_javascript_is_compiled_but_not_run(workspace, write_files):
    files = {
        "a.js": "#!/usr/bin/env node\nprocess.exit(3);\nreturn;\n",
        "b.js": "import './gone.js';\nawait 1;\n",
        "view.js": "export const v = <p>hi</p>;\n",
    }
    write_files(workspace, files)
    async with Toolbox(workspace, tools=["cc"]) as box:
        assert (await box.call("cc")).status == "pass"
        write_files(
            workspace, {"c.mjs": "\nlet a; let a;\n", "d.cjs": "export {};", "e.jsx": "<p>"}
        )
        result = await box.call("cc")
    assert {error[:2] for error in errors(result)} == {("c.mjs", 2), ("d.cjs", 1), ("e.jsx", 1)}


async def test_snippets(root, write_files):
    write_files(root, PROJECT)
    use = 'import { size } from "./src/lib";\nconst n: %s = size();'
    cases = [("typescript", use % "number"), ("typescript", use % "string")]
    cases += [("javascript", "export const a = 1"), ("javascript", "\nlet = = 1")]
    async with Toolbox(root, tools=["cc"]) as box:
        results = [await box.call("cc", {"language": name, "code": code}) for name, code in cases]
    assert [result.status for result in results] == ["pass", "fail", "pass", "fail"]
    assert errors(results[1]) == [("snippet.ts", 2, "TS2322")]
    assert errors(results[3]) == [("snippet.js", 2, "SyntaxError")]


async def test_javascript_does_not_pass_for_typescript_with_no_tsconfig(workspace, write_files):
    write_files(workspace, {"a.ts": "export const a: number = 'a';", "b.js": ""})
    assert (await Toolbox(workspace, tools=["cc"]).call("cc")).status == "unknown"


async def test_with_no_tsconfig_only_declarations_leave_a_pass(workspace, write_files):
    write_files(workspace, {"a.js": "exports.a = 1;\n", "a.d.ts": "export const a: number;\n"})
    await asyncio.sleep(0.1)  # A file as new as the Toolbox counts as edited.
    assert (await Toolbox(workspace, tools=["cc"], one_shot=True).call("cc")).status == "pass"
    write_files(workspace, {"b.ts": "export const b: number = 'b';\n"})
    result = await Toolbox(workspace, tools=["cc"], one_shot=True).call("cc")
    assert result.status == "unknown"
    assert "tsc --init" in result.text


@pytest.mark.parametrize("encoding", ["utf-16", "with a NUL"])
async def test_an_importer_that_is_not_plain_text_is_checked_again(
    workspace, write_files, encoding
):
    use = PROJECT["src/use.ts"]
    saved = use.encode(encoding) if encoding == "utf-16" else use + "// \0"
    write_files(workspace, PROJECT | {"src/use.ts": saved})
    async with Toolbox(workspace, tools=["cc"]) as box:
        assert (await box.call("cc")).status == "pass"
        write_files(workspace, BREAK)
        assert "export const n: number = size();" in (await box.call("cc")).text


async def test_javascript_that_node_cannot_judge_hides_nothing(workspace, write_files):
    files = {
        "flow.js": "// @flow\nconst a: number = 1;",
        "decorated.js": "@sealed\nclass A {}",
        os.fsdecode(b"\xff.js"): "",
        "package.json": '\ufeff{"type": "module"}',
        "a\nb.js": "with (a) {}",
    }
    write_files(workspace, files)
    result = await Toolbox(workspace, tools=["cc"]).call("cc")
    assert errors(result) == [("a\nb.js", 1, "SyntaxError")] and "a\\nb.js:1:1" in result.text
    assert len(result.data["uncovered"]) == 2


async def test_syntax_that_only_a_newer_node_reads(workspace, write_files):
    write_files(workspace, {"a.mjs": "{\n  using file = open();\n}\n"})
    async with Toolbox(workspace, tools=["cc"]) as box:
        assert (await box.call("cc")).status == "pass"
        write_files(workspace, {"a.mjs": "{\n  using file = open(;\n}\n"})
        assert (await box.call("cc")).status == "fail"
