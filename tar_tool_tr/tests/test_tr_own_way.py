"""Projects that say how their tests are run: a Makefile, tox, nox, a script, a workspace."""

import json

import pytest

PASSES, FAILS = "def test_a(): pass\n", "def test_a(): assert 0\n"
NEEDS_MODE = "import os\ndef test_a(): assert os.environ['MODE'] == 'quick'\n"
RECIPES = {
    "Makefile": "T ?= checks\ntest: unit\nunit:\n"
    "\tMODE=quick uv run pytest -v --cov shop $(T) -k a\n",
    "tox.ini": "[testenv]\nsetenv =\n  MODE = quick\ncommands =\n  py27: nosetests\n"
    "  coverage run -m pytest -n auto --basetemp={envtmpdir} \\\n  {posargs:checks}\n",
    "pyproject.toml": "[tool.tox.env_run_base]\nset_env = {MODE = 'quick'}\n"
    "commands = [['pytest', {replace = 'posargs', default = ['checks'], extend = true}]]\n",
    "noxfile.py": "def tests(session):\n    session.install('pytest')\n"
    "    session.run('pytest', 'checks', *session.posargs, env={'MODE': 'quick'})\n",
    "scripts/test": "export MODE=quick\n${PREFIX}coverage run -m pytest checks $@\n",
}
RUNTESTS = """
    import os, unittest
    os.environ["MODE"] = "quick"
    unittest.main(None, argv=["", "discover", "-s", "tests"])
    """
CASE = """
    import os, unittest
    MODE = os.environ["MODE"]
    class T(unittest.TestCase):
        def test_a(self): pass
    """


@pytest.mark.parametrize("name", RECIPES)
async def test_pytest_gets_the_paths_and_variables_of_the_recipe(project, name):
    project.write({name: RECIPES[name], "checks/test_a.py": NEEDS_MODE, "old/test_b.py": FAILS})
    result = await project.once()
    assert project.outcomes(result) == {"checks/test_a.py::test_a": "passed"}, result.text
    assert "Not collected by the runner: old/test_b.py" in result.text


async def test_each_call_of_pytest_runs_and_a_selection_keeps_the_options(project):
    recipe = "test:\n\tpytest a\n\tpytest --doctest-modules b\n\tpython -m doctest README\n"
    project.write({"Makefile": recipe, "a/test_a.py": PASSES, "b/shop.py": '">>> 1\\n2"'})
    result = await project.once()
    assert result.data["counts"] == {"passed": 1, "failed": 1}
    assert [left["detail"] for left in result.data["uncovered"]] == ["python -m doctest README"]
    result = await project.once({"select": ["a/test_a.py"]})
    assert project.outcomes(result) == {"a/test_a.py::test_a": "passed"}


@pytest.mark.parametrize("recipe", [{}, {"Makefile": "test:\n\t./runtests.py\n"}])
async def test_a_script_that_sets_the_tests_up_is_run(project, recipe):
    project.write({"runtests.py": RUNTESTS, "tests/test_a.py": CASE, **recipe})
    result = await project.once()
    assert project.outcomes(result) == {"tests/test_a.py::T::test_a": "passed"}, result.text


async def test_settings_in_a_folder_of_their_own(project):
    project.write({
        "pyproject.toml": "",
        "config/pytest.ini": "[pytest]\naddopts = --import-mode=importlib\ntestpaths = p/*/tests\n",
        **{f"p/{name}/pyproject.toml": "" for name in "ab"},
        **{f"p/{name}/tests/test_name.py": PASSES for name in "ab"},
    })  # fmt: skip
    result = await project.once()
    assert (result.data["counts"], len(result.data["projects"])) == ({"passed": 2}, 1), result.text


@pytest.mark.parametrize("files", [("test_name.py",), ("test_{}.py", "__init__.py")])
async def test_members_whose_tests_have_one_name(project, files):
    project.write({"pyproject.toml": '[tool.uv.workspace]\nmembers = ["p/*"]\n'})
    for name in "ab":
        project.write({f"p/{name}/tests/{file.format(name)}": PASSES for file in files})
        project.write({f"p/{name}/pyproject.toml": ""})
    result = await project.once()
    assert (result.status, result.data["counts"]) == ("pass", {"passed": 2}), result.text


@pytest.mark.parametrize(
    ("files", "status", "words"),
    [
        ({"pytest.ini": "[pytest]\naddopts = --absent\n"}, "unknown", "lacks a plugin"),
        ({"tox.ini": "[testenv]\ncommands = pytest --absent\n"}, "pass", "pytest --absent"),
        (
            {"noxfile.py": "def tests(s): s.run(*made())", "test_b.py": "import generated"},
            "unknown",
            "cannot follow how noxfile.py",
        ),
        (
            {"test_b.py": "raise Exception('Requested setting but settings are not configured')"},
            "unknown",
            "under [tr]: command =",
        ),
    ],
)
async def test_a_wrong_set_up_is_no_failing_test(project, files, status, words):
    project.write({"test_a.py": PASSES, **files})
    result = await project.once()
    assert (result.status, words in result.text) == (status, True), result.text


@pytest.mark.parametrize("folder", ["tests/data", "lib/other"])
async def test_another_languages_project_in_test_data_or_a_submodule(project, folder):
    project.write({
        "pyproject.toml": "",
        ".gitmodules": '[submodule "o"]\n\tpath = lib/other\n',
        "tests/test_a.py": PASSES,
        f"{folder}/go.mod": "module a\n",
        f"{folder}/a_test.go": "package a\n",
    })  # fmt: skip
    result = await project.once()
    assert (result.status, f"unless selected: {folder}" in result.text) == ("pass", True)


@pytest.mark.needs("go")
@pytest.mark.parametrize(("work", "status"), [("", "pass"), ("use (\n.\n./extra\n)\n", "fail")])
async def test_an_inner_go_module_runs_if_the_project_takes_it_in(project, work, status):
    test = 'package a\n\nimport "testing"\n\nfunc TestA(t *testing.T) {{ {} }}\n'
    project.write({
        **({"go.work": f"go 1.21\n{work}"} if work else {}),
        "go.mod": "module example.com/a\n\ngo 1.21\n",
        "a_test.go": test.format(""),
        "extra/go.mod": "module example.com/b\n\ngo 1.21\n",
        "extra/a_test.go": test.format("t.Fail()"),
    })  # fmt: skip
    result = await project.once()
    assert (result.status, "extra" in result.text) == (status, True), result.text


def package(project, files, folder=".", **scripts):
    scripts = {name.replace("_", ":"): line for name, line in scripts.items()}
    project.write({f"{folder}/package.json": json.dumps({"scripts": scripts}), **files})


NODE_TEST = 'require("node:test")("a", () => {});'


@pytest.mark.needs("node")
@pytest.mark.parametrize(("exit_code", "status"), [(0, "pass"), (1, "fail")])
async def test_every_step_of_a_script_runs(project, exit_code, status):
    files = {"a.test.js": NODE_TEST, "lint.js": f"process.exit({exit_code})"}
    scripts = {"test_lint": "node lint.js", "test_spec": "node --test"}
    package(project, files, test='pnpm run "/^test:.*/"', **scripts)
    result = await project.once()
    outcomes = {"a.test.js::a": "passed"} | ({"package.json": "error"} if exit_code else {})
    assert (result.status, project.outcomes(result)) == (status, outcomes), result.text
    assert (await project.once({"select": ["a.test.js"]})).status == "pass"


@pytest.mark.needs("node")
async def test_a_runner_that_prints_tap_or_nothing(project):
    files = {"test/tap.js": 'console.log("1..2\\nok 1 a\\nnot ok 2 b")', "test/plain.js": ""}
    package(project, files, test="node test/tap.js && node test/plain.js")
    outcomes = {"a": "passed", "b": "failed", "node test/plain.js": "passed"}
    for arguments in ({}, {"only": "failed"}):
        result = await project.once(arguments)
        assert project.outcomes(result) == {f"package.json::{k}": v for k, v in outcomes.items()}


@pytest.mark.needs("node")
async def test_avas_tests_are_found_in_their_files(project):
    """The stand-in prints what ava does under --tap, and only under it."""
    ava = """#!/usr/bin/env node
        const one = process.argv.some((word) => word.endsWith("a.js"));
        const lines = one ? "ok 1 - x\\n1..1" : "ok 1 - a \\u203a x\\nok 2 - b \\u203a y\\n1..2";
        if (process.argv.includes("--tap")) console.log("TAP version 13\\n" + lines);"""
    files = {f"test/{name}.js": 'import test from "ava";' for name in "ab"}
    files["node_modules/ava/package.json"] = '{"name": "ava", "version": "6.0.0"}'
    package(project, {**files, "node_modules/ava/entrypoints/cli.mjs": ava}, test="ava")
    (project.root / "node_modules/.bin").mkdir()
    (program := project.root / "node_modules/.bin/ava").symlink_to("../ava/entrypoints/cli.mjs")
    program.chmod(0o755)
    assert [*project.outcomes(await project.once())] == ["test/a.js::x", "test/b.js::y"]
    assert [*project.outcomes(await project.once({"select": ["test/a.js"]}))] == ["test/a.js::x"]


@pytest.mark.needs("node", "vitest", "jest", "mocha")
async def test_a_workspace_runs_as_its_root_says(project):
    root = {"workspaces": ["p/*"], "scripts": {"test": "npm test -w p/a -w p/b -w p/c"}}
    project.write({"package.json": json.dumps(root)})
    for name, runner in zip(
        "abcd", ("vitest --globals", "jest", "mocha *.js", "mocha"), strict=True
    ):
        package(project, {f"p/{name}/a.test.js": 'it("a", () => {});'}, f"p/{name}", test=runner)
    project.link_node_modules()
    result = await project.once()
    assert project.outcomes(result) == {f"p/{n}/a.test.js::a": "passed" for n in "abc"}, result.text
    assert (result.status, "unless selected: p/d" in result.text) == ("pass", True), result.text
    result = await project.once({"select": ["p/c"]})
    assert project.outcomes(result) == {"p/c/a.test.js::a": "passed"}


JUNIT = '<testsuite><testcase classname="Cart" name="adds">{}</testcase></testsuite>'


@pytest.mark.parametrize(
    ("recipe", "status", "outcomes"),
    [
        ("true", "pass", {".::test command": "passed"}),
        ("echo wrong sum; false", "fail", {".::test command": "failed"}),
        ("no-such-compiler a.c", "unknown", {}),
        ("echo; no-such-compiler a.c", "unknown", {}),
        ("printf '1..2\\nok 1 a\\nnot ok 2 b\\n'", "fail", {".::a": "passed", ".::b": "failed"}),
        (
            f"cp data/bad.xml out; echo '{JUNIT.format('')}' > out/a.xml",
            "pass",
            {"Cart::adds": "passed"},
        ),
    ],
)
async def test_a_project_with_no_pack_runs_by_its_makefile(project, recipe, status, outcomes):
    """Neither a report from an earlier run counts, nor a copy of one that is test data."""
    bad = JUNIT.format("<failure/>")
    project.write({"Makefile": f"test:\n\t@{recipe}\n", ".gitignore": "out\n", "a.c": ""})
    project.write({"out/old.xml": bad, "data/bad.xml": bad})
    result = await project.once()
    assert (result.status, project.outcomes(result)) == (status, outcomes), result.text
    assert result.data["exit_code_only"] == [test for test in outcomes if "command" in test]


async def test_a_command_that_cannot_select_runs_whole(project):
    project.write({"a.c": ""})
    result = await project.once({"select": ["a.c"]}, tr={"command": "true"})
    assert (result.status, "may have run others" in result.text) == ("pass", True), result.text


@pytest.mark.needs("node")
async def test_what_is_left_out_is_named_beside_a_command_that_names_no_files(project):
    root = {"workspaces": ["lib"], "scripts": {"test": "node test.js"}}
    project.write({"package.json": json.dumps(root), "test.js": "", "scripts/test_a.py": FAILS})
    package(project, {"lib/a.test.js": NODE_TEST}, "lib", test="node --test")
    result = await project.once()
    left_out = {(left["path"], left["detail"]) for left in result.data["uncovered"]}
    assert (result.status, left_out) == ("pass", {("lib", "node"), (".", "python")}), result.text


@pytest.mark.needs("node")
async def test_a_package_manager_in_a_prefix_of_the_users_own(project, tmp_path, monkeypatch):
    program = tmp_path / "prefix/lib/node_modules/pnpm/bin/pnpm.cjs"
    project.write({program: "#!/bin/sh\necho 1..1; echo ok 1 a\n"})
    program.chmod(0o755)
    (tmp_path / "prefix/bin").mkdir()
    (tmp_path / "prefix/bin/pnpm").symlink_to("../lib/node_modules/pnpm/bin/pnpm.cjs")
    monkeypatch.setenv("PATH", str(tmp_path / "prefix/bin"), prepend=":")
    package(project, {}, test="pnpm -r test")
    result = await project.once()
    assert project.outcomes(result) == {"package.json::a": "passed"}, result.text
