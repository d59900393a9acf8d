"""Projects as people lay them out and install them."""

import json

import pytest

CASE = """
    import unittest
    class T(unittest.TestCase):
        def test_a(self): {}
"""
SHOP = {
    "pyproject.toml": '[project]\nname = "my-shop"\n',
    "src/shop/__init__.py": "price = 1\n",
    "tests/test_shop.py": CASE.format("import shop; self.assertEqual(shop.price, 1)"),
}


@pytest.fixture
def bare(project, tmp_path):
    """The project in an environment of its own, which has no pytest."""
    project.site = project.make_environment(tmp_path / "bare")
    project.python = tmp_path / "bare/bin/python"
    return project


def install_copy(project, *built):
    files = {"shop/__init__.py": "price = 1\n", **dict.fromkeys(built, "")}
    files["my_shop-1.dist-info/RECORD"] = "".join(f"{name},,\n" for name in files)
    project.write({project.site / name: text for name, text in files.items()})


@pytest.mark.parametrize("installed", [False, True])
@pytest.mark.parametrize("command", [None, "python -m unittest discover -s tests"])
async def test_a_src_layout_is_tested_as_it_is_now(bare, installed, command):
    bare.write(SHOP)
    if installed:
        install_copy(bare)
    async with bare.box(tr={"command": command}) as box:
        result = await box.call("tr")
        assert result.status == "pass"
        assert "with src on its path" in result.text
        bare.write({"src/shop/__init__.py": "price = 2\n"})
        assert "2 != 1" in (await box.call("tr")).text


async def test_a_built_copy_counts_only_while_it_equals_the_sources(bare):
    bare.write(SHOP)
    install_copy(bare, "shop/_speed.so")
    assert (await bare.once()).status == "pass"
    bare.write({"src/shop/__init__.py": "price = 2\n"})
    result = await bare.once()
    assert result.status == "unknown"
    assert "shop/__init__.py is not as in the workspace" in result.text
    assert "pip install -e" in result.text


async def test_src_never_hides_another_module(bare):
    test = CASE.format("import csv, src.csv; csv.reader")
    bare.write({"src/csv.py": "", "test_a.py": test})
    assert (await bare.once()).status == "pass"


@pytest.mark.parametrize("runner", ["project", "bare"])
async def test_files_that_unittest_finds_are_run(request, runner):
    project = request.getfixturevalue(runner)
    project.write({
        "test_a.py": CASE.format("pass"),
        "shop/tests.py": CASE.format("pass"),
        "shop/tests_views.py": CASE.format("self.fail()"),
        "shop/testing.py": "raise SystemExit",
        "till/tests/__init__.py": CASE.format("pass"),
    })  # fmt: skip
    assert project.outcomes(await project.once()) == {
        "test_a.py::T::test_a": "passed",
        "shop/tests.py::T::test_a": "passed",
        "till/tests/__init__.py::T::test_a": "passed",
        "shop/tests_views.py::T::test_a": "failed",
    }


@pytest.mark.parametrize("runner", ["project", "bare"])
async def test_a_body_that_unittest_never_runs_fails(request, runner):
    project = request.getfixturevalue(runner)
    tests = """
        import unittest
        class Plain(unittest.TestCase):
            async def test_a(self): pass
        class Waits(unittest.IsolatedAsyncioTestCase):
            async def test_a(self): pass
        """
    project.write({"test_a.py": tests, "test_b.py": CASE.format("yield")})
    result = await project.once()
    assert [*project.outcomes(result).values()] in (
        ["failed", "passed", "failed"],
        ["failed", "passed", "error"],
    )
    assert "Use IsolatedAsyncioTestCase" in result.text


@pytest.mark.parametrize("home", ["tests/test_b.py", "tests/__init__.py"])
async def test_load_tests_is_obeyed_where_pytest_is_merely_installed(project, home):
    hook = """
        import doctest, shop
        def load_tests(loader, tests, pattern):
            tests.addTests(doctest.DocTestSuite(shop))
            return tests
        """
    files = {"tests/__init__.py": "", "shop.py": '">>> 1\\n2"', home: hook}
    project.write({**files, "tests/test_a.py": CASE.format("pass")})
    outcomes = {"tests/test_a.py::T::test_a": "passed", "shop.py::shop": "failed"}
    assert project.outcomes(await project.once()) == outcomes


async def test_unittest_does_not_pass_over_a_plain_class(bare):
    plain = "\n    class TestB(object):\n        def test_b(self): assert 0\n"
    bare.write({"test_a.py": CASE.format("pass") + plain})
    result = await bare.once()
    assert (result.status, "TestB is no TestCase" in result.text) == ("unknown", True)


async def test_brackets_in_paths(project):
    project.root = project.root / "a [1]"
    project.write({"[id]/test_a[b].py": "def test_a(): pass", "test_b.py": "def test_b(): pass"})
    assert (await project.once()).data["counts"] == {"passed": 2}
    test = "[id]/test_a[b].py::test_a"
    assert project.outcomes(await project.once({"select": [test]})) == {test: "passed"}


@pytest.mark.parametrize("package", [False, True])
async def test_unittest_keeps_files_of_one_name_apart(bare, package):
    bare.write({
        "a/tests/test_a.py": CASE.format("self.fail()"),
        "b/tests/test_a.py": CASE.format("pass"),
        "c/tests/test_a.py": "import absent",
        **{f"{name}/tests/__init__.py": "" for name in "abc" if package},
    })  # fmt: skip
    result = await bare.once()
    assert bare.outcomes(result) == {
        "a/tests/test_a.py::T::test_a": "failed",
        "b/tests/test_a.py::T::test_a": "passed",
        "c/tests/test_a.py": "error",
    }
    assert "If absent is a dependency" in result.text


async def test_scripts_that_tests_serve_are_no_suite(project):
    project.write({"test_a.py": "def test_a(): pass", "tests/static/menu.js": "open();"})
    assert (await project.once()).status == "pass"


async def test_a_linked_environment_does_not_stop_narrowing(project):
    project.write({"test_a.py": "def test_a(): pass", "test_b.py": "def test_b(): pass"})
    (project.root / ".venv").symlink_to(project.environment)
    async with project.box() as box:
        await box.call("tr", {"only": "affected"})
        project.write({"test_b.py": "def test_b(): assert 1"})
        result = await box.call("tr", {"only": "affected"})
    assert project.outcomes(result) == {"test_b.py::test_b": "passed"}, result.text


@pytest.mark.needs("node", "jest")
async def test_each_runner_of_a_script_is_run(project):
    scripts = {
        "test": "jest --clearCache && npm run unit && jest e2e && ava old",
        "unit": "node --test unit/a.test.js",
    }
    project.write({
        "package.json": json.dumps({"scripts": scripts}),
        "unit/a.test.js": 'require("node:test")("a", () => {});',
        "e2e/b.test.js": 'test("b", () => { throw new Error("no"); });',
    })  # fmt: skip
    project.link_node_modules()
    result = await project.once()
    outcomes = {"unit/a.test.js::a": "passed", "e2e/b.test.js::b": "failed"}
    assert project.outcomes(result) == outcomes
    assert "ava: not found" in result.text
    for test, outcome in outcomes.items():
        assert project.outcomes(await project.once({"select": [test]})) == {test: outcome}


@pytest.mark.needs("node")
async def test_tests_of_built_files_follow_the_build(project):
    scripts = {
        "pretest": "xo && node build.js",
        "test": "node --test",
    }
    project.write({
        "package.json": json.dumps({"scripts": scripts}),
        "build.js": 'require("fs").copyFileSync("src/price.js", "dist/price.js");',
        "dist/price.js": "exports.price = 1;",
        "src/price.js": "exports.price = 2;",
        "a.test.js": 'require("node:test")("a", () =>'
        ' require("assert").equal(require("./dist/price").price, 1));',
    })  # fmt: skip
    assert project.outcomes(await project.once()) == {"a.test.js::a": "failed"}
    (project.root / "src/price.js").unlink()
    result = await project.once()
    assert result.status == "fail"
    assert "ENOENT" in result.text


@pytest.mark.needs("go")
async def test_go_without_its_module_or_dependencies_is_unknown(project):
    project.write({"a_test.go": 'package a\n\nimport _ "example.com/absent"\n'})
    result = await project.once()
    assert (result.status, "go mod init" in result.text) == ("unknown", True)
    digest = "h1:" + "A" * 43 + "="
    project.write({
        "go.mod": "module example.com/a\n\ngo 1.21\n\nrequire example.com/absent v1.0.0\n",
        "go.sum": "".join(f"example.com/absent v1.0.0{end} {digest}\n" for end in ("", "/go.mod")),
    })  # fmt: skip
    result = await project.once()
    assert (result.status, "go mod download" in result.text) == ("unknown", True)


async def test_all_that_a_full_run_left_out_is_in_the_text_and_the_data(project):
    project.write({
        "pytest.ini": "[pytest]\ntestpaths = tests\naddopts = -k 'not slow'\n",
        "tests/test_a.py": """
            def test_a(): pass
            class TestMade:
                def __init__(self): pass
                def test_b(self): assert 0
            """,
        "tests/test_slow.py": "def test_a(): pass",
        "tests/test_z.py": "def test_a(): assert 0",
        "conftest.py": "def pytest_collection_modifyitems(items): items.pop()",
        "tests/test_data.py": "ROWS = []",
        "shop/test_b.py": "def test_b(): assert 0",
        "examples/demo/pyproject.toml": "",
        "examples/demo/test_c.py": "def test_c(): assert 0",
    })  # fmt: skip
    result = await project.once()
    assert result.status == "pass"
    assert result.text.splitlines()[1:] == [
        "The project's settings deselect 2.",
        "Not collected by the runner: tests/test_a.py::TestMade, shop/test_b.py",
        "Not run unless selected: examples/demo",
    ]
    assert [tuple(left.values()) for left in result.data["uncovered"]] == [
        ("project", "examples/demo", "python"),
        ("tests", "tests/test_a.py", "tests/test_a.py::TestMade"),
        ("deselected", ".", "2"),
        ("file", "shop/test_b.py", ""),
    ]


@pytest.mark.needs("node")
async def test_the_source_of_a_built_test_is_no_failure(project):
    script = {"scripts": {"test": "tsc && node --test dist"}}
    project.write({"package.json": json.dumps(script), "src/a.test.ts": ""})
    result = await project.once({"select": ["src/a.test.ts"]})
    assert (result.status, "Select the built file" in result.text) == ("unknown", True)


async def test_a_failure_that_quotes_a_hidden_file_names_its_grant(project):
    test = "import os\ndef test_a():\n    assert os.path.isfile(NAME), f'Cannot load {NAME}'\n"
    project.write({"data/a.env": "A=1", "test_a.py": f"NAME = 'data/a.env'\n{test}"})
    result = await project.once()
    assert (result.status, 'readable = ["data/a.env"]' in result.text) == ("unknown", True)


async def test_a_secret_module_names_its_grant(project):
    project.write({"shop/local.py": "KEY = 'dummy'", "test_a.py": "import shop.local"})
    result = await project.once(files={"secrets": ["local.py"]})
    assert result.status == "unknown"
    assert 'readable = ["shop/local.py"]' in result.text


@pytest.mark.needs("node")
async def test_a_script_with_a_runner_that_is_not_read_cannot_pass(project):
    project.write({
        "package.json": json.dumps({"scripts": {"test": "node --test a.test.js && ava old"}}),
        "a.test.js": 'require("node:test")("a", () => {});',
    })  # fmt: skip
    result = await project.once()
    assert (result.status, result.data["complete"]) == ("unknown", False)
    assert (await project.once({"select": ["a.test.js"]})).status == "pass"


@pytest.mark.needs("go")
async def test_a_go_test_with_a_name_that_go_passes_over_is_listed(project):
    project.write({"go.mod": "module example.com/a\n\ngo 1.21\n", "a_test.go": """
        package a

        import "testing"

        func TestA(t *testing.T) { t.Run("helper", testHelper) }
        func testHelper(t *testing.T) {}
        func testTotal(t *testing.T) { t.Fail() }
        """})  # fmt: skip
    result = await project.once()
    assert [left["detail"] for left in result.data["uncovered"]] == ["a_test.go::testTotal"]
    assert "Not collected by the runner: a_test.go::testTotal" in result.text


@pytest.mark.needs("go")
@pytest.mark.parametrize("settings", [{}, {"command": "go test ./..."}], ids=str)
@pytest.mark.parametrize("has_cache", [False, True])
async def test_go_modules_must_be_downloaded(project, tmp_path, monkeypatch, settings, has_cache):
    monkeypatch.setenv("GOMODCACHE", str(tmp_path / "go/pkg/mod"))
    (tmp_path / ("go/pkg/mod" if has_cache else "other")).mkdir(parents=True)
    digest = "h1:" + "A" * 43 + "="
    project.write({
        "a_test.go": 'package a\n\nimport _ "example.com/absent"\n',
        "go.mod": "module example.com/a\n\ngo 1.21\n\nrequire example.com/absent v1.0.0\n",
        "go.sum": "".join(f"example.com/absent v1.0.0{end} {digest}\n" for end in ("", "/go.mod")),
    })  # fmt: skip
    result = await project.once(tr=settings)
    assert result.status == "unknown" and "go mod download" in result.text, result.text
    assert "writable" not in result.text
