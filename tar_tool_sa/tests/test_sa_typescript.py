import shutil
from pathlib import Path

import pytest

from tarloop import Toolbox

pytestmark = pytest.mark.needs("node", "tsc", "oxlint", "eslint")

CONFIG = '{"compilerOptions": {"lib": ["es5"], "types": []}}'


def found(result):
    return sorted((d["path"], d["line"], d["check"], d["code"]) for d in result.data["diagnostics"])


async def test_tsc_and_oxlint(workspace, write_files):
    code = "export const a: number = 'a';\neval('a');\ndebugger;\n"
    write_files(workspace, {"tsconfig.json": CONFIG, "a.ts": code})
    async with Toolbox(workspace, tools=["sa"]) as box:
        assert found(await box.call("sa")) == [
            ("a.ts", 1, "types", "TS2322"),
            ("a.ts", 2, "security", "no-eval"),
            ("a.ts", 3, "lint", "no-debugger"),
        ]
        write_files(workspace, {"a.ts": f"\n\n{code}eval('b');\n"})
        result = await box.call("sa", {"new_only": True})
    assert result.text.startswith("1 new finding in 1 file. 3 older findings not shown.\na.ts:6:1")


async def test_an_old_syntax_error_does_not_hide_a_new_type_error(workspace, write_files):
    write_files(workspace, {"tsconfig.json": CONFIG, "a.ts": "let = = 1;"})
    async with Toolbox(workspace, tools=["sa"]) as box:
        write_files(workspace, {"b.ts": "export const b: number = 'b';"})
        result = await box.call("sa", {"new_only": True, "checks": ["types"]})
    assert result.status == "unknown"


async def test_the_projects_eslint(workspace, write_files):
    settings = 'export default [{ignores: ["b.js"]}, {rules: {"no-var": "warn"}}];'
    files = {"eslint.config.mjs": settings, "a.js": "var a = 1;\neval(a);\n", "b.js": "var b;"}
    write_files(workspace, files | {"c.ts": ""})
    async with Toolbox(workspace, tools=["sa"]) as box:
        missing = await box.call("sa", {"checks": ["lint"]})
        (workspace / "node_modules").symlink_to(Path(shutil.which("eslint")).parents[1])
        result = await box.call("sa", {"checks": ["lint", "security"]})
        write_files(workspace, {"eslint.config.mjs": "throw new Error('broken')"})
        broken = await box.call("sa", {"checks": ["lint"]})
    assert missing.status == "unknown" and "npm install -D eslint" in missing.text
    assert found(result) == [("a.js", 1, "lint", "no-var"), ("a.js", 2, "security", "no-eval")]
    assert {file["path"] for file in result.data["uncovered"]} == {"b.js", "c.ts"}
    assert broken.status == "unknown" and "broken" in broken.text


async def test_a_file_that_oxlint_ignores_is_no_pass(workspace, write_files):
    write_files(workspace, {".oxlintrc.json": '{"ignorePatterns": ["a.js"]}', "a.js": "debugger;"})
    result = await Toolbox(workspace, tools=["sa"]).call("sa", {"checks": ["lint"]})
    assert result.status == "unknown" and "left out by oxlint's settings" in result.text


@pytest.mark.parametrize(("option", "status"), [("allowJs", "unknown"), ("checkJs", "fail")])
async def test_javascript_has_types_only_with_check_js(workspace, write_files, option, status):
    config = f'{{"compilerOptions": {{"{option}": true, "noEmit": true, "lib": ["es5"]}}}}'
    write_files(workspace, {"tsconfig.json": config, "a.js": "(1).gone();"})
    result = await Toolbox(workspace, tools=["sa"]).call("sa", {"checks": ["types"]})
    assert result.status == status


async def test_a_file_that_oxlint_cannot_read_is_no_pass(workspace, write_files):
    write_files(workspace, {"a.js": "export {};".encode("utf-16"), "b.js": "export {};"})
    result = await Toolbox(workspace, tools=["sa"]).call("sa", {"paths": ["a.js", "b.js"]})
    assert result.status == "unknown" and "only UTF-8): a.js" in result.text


async def test_an_oxlint_that_cannot_list_its_files(workspace, write_files):
    """Before 1.70 it has no `--debug`."""
    real = Path(shutil.which("oxlint")).resolve()
    old = f'#!/bin/sh\ncase "$*" in *--debug*) echo no such flag >&2; exit 1;; esac\n{real} "$@"\n'
    files = {".oxlintrc.json": '{"ignorePatterns": ["b.js"]}', "node_modules/.bin/oxlint": old}
    write_files(workspace, files | dict.fromkeys(["a.js", "b.js", "c.js"], "debugger;"))
    (workspace / "node_modules/.bin/oxlint").chmod(0o755)
    result = await Toolbox(workspace, tools=["sa"]).call("sa", {"checks": ["lint"]})
    assert [path for path, *_ in found(result)] == ["a.js", "c.js"], result.text
    assert [file["path"] for file in result.data["uncovered"]] == ["b.js"]


async def test_an_example_that_is_not_installed_is_not_covered(workspace, write_files):
    files = {
        "package.json": "{}",
        "tsconfig.json": CONFIG[:-1] + ', "include": ["a.ts"]}',
        "eslint.config.mjs": 'export default [{files: ["**/*.ts"]}];',
        "a.ts": "export const a = 1;",
        "example/package.json": '{"dependencies": {"absent": "1"}}',
        "example/tsconfig.json": CONFIG,
        "example/eslint.config.mjs": 'export { default } from "absent";',
        "example/b.ts": 'export { b } from "absent";',
    }
    write_files(workspace, files)
    (workspace / "node_modules").symlink_to(Path(shutil.which("eslint")).parents[1])
    async with Toolbox(workspace, tools=["cc", "sa"]) as box:
        for tool in ("cc", "sa"):
            result = await box.call(tool)
            assert result.status == "pass", result.text
            assert "the dependencies of example are not installed" in result.text
        named = await box.call("cc", {"paths": ["example/b.ts"]})
        assert named.status == "unknown" and "npm install" in named.text
        write_files(workspace, {"example/package.json": '{"dependencies": {"eslint": "*"}}'})
        assert (await box.call("cc")).status == "fail"
