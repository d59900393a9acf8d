"""What a green run leaves out, hangs, dependencies, and files that no compiler reads."""

import os

import pytest
from capped import capped

from tar_verify.judging import bench, hangs
from tarloop.testing import call

TESTS = "tests/test_calc.py"
FIX = {"calc.py": ("a - b", "a + b")}
SETTINGS = 'pythonpath = ["."]\n'
WRONG = "def test_new():\n    assert __import__('calc').add(1, 1) == 3\n"


def with_test(text):
    return {TESTS: ("def test_double", f"{text}\n\n\ndef test_double")}


def settings(line):
    return {"pyproject.toml": (SETTINGS, f"{SETTINGS}{line}\n")}


def project_in(folder, test):
    return {
        f"{folder}/pyproject.toml": '[tool.pytest.ini_options]\npythonpath = ["."]\n',
        f"{folder}/app.py": "X = 1\n",
        f"{folder}/test_app.py": f"import pytest\nimport app\n\n\ndef test_x():\n    {test}\n",
    }


UNPROVEN = {
    "test outside testpaths": (
        settings('testpaths = ["tests"]'), {"more/test_new.py": WRONG}, "run: more/test_new.py"
    ),
    "test in a file of another name": ({}, {"tests/new_tests.py": WRONG}, "new_tests.py"),
    "test in a class of another name": (
        {},
        with_test("class Sums:\n    def test_new(self):\n        assert add(1, 1) == 3"),
        f"did not run: {TESTS}::test_new",
    ),
    "test deselected by its mark": (
        settings("addopts = \"-m 'not slow'\""),
        with_test(f"@pytest.mark.slow\n{WRONG}"),
        f"did not run: {TESTS}::test_new",
    ),
    "test defined twice": (
        {}, with_test(WRONG.replace("test_new", "test_double")), "test_double (defined again below)"
    ),
    "data that only a helper reads": (
        {
            "testing.py": "def total():\n    return int(open('sum.txt').read())\n",
            "sum.txt": "4",
            TESTS: ("== 3", "== __import__('testing').total()"),
        },
        {"sum.txt": "3"},
        "rests on changed tests or test settings: sum.txt",
    ),
    "case expected to fail": (
        with_test("@pytest.mark.parametrize('x', [1])\ndef test_x(x):\n    assert x"),
        {TESTS: ("[1]", "[1, pytest.param(0, marks=pytest.mark.xfail)]")},
        "test_x[0]",
    ),
    "sample project": (
        project_in("examples/app", "assert app.X == 1") | settings('testpaths = ["tests"]'),
        {"examples/app/app.py": "X = 2\n"},
        "--tests examples/app",
    ),
    "project whose tests all skip": (
        project_in("web", "pytest.skip()") | settings('testpaths = ["tests"]'),
        {"web/app.py": "X = 2\n"},
        "No test passed in web",
    ),
    "script that is named like test data": ({}, {"ci/e2e.sh": "if\n"}, "to read ci/e2e.sh"),
    "another version than the installed one": (
        {}, {"pyproject.toml": ("dependencies = []", 'dependencies = ["pytest<1"]')}, "pytest"
    ),
}  # fmt: skip


@pytest.mark.parametrize("case", UNPROVEN)
async def test_what_a_green_run_left_out_is_unverified(calc, case):
    start, changes, words = UNPROVEN[case]
    run = await calc.write(start).claim(FIX | changes, verify={"retries": 0})
    shown = f"{run.reason}\n{run.finished.receipt}"
    assert (run.outcome, words in shown) == ("unverified", True), shown


async def test_a_selected_folder_must_run_its_new_tests(calc):
    run = await calc.claim(FIX | {"tests/sums.py": WRONG, "more/test_b.py": WRONG}, tests=["tests"])
    assert run.reason == "New or changed tests did not run: tests/sums.py::test_new."


async def test_new_tests_that_assert_nothing_prove_nothing(calc):
    half = ("def double", "def half(a: int) -> int:\n    return a\n\n\ndef double")
    hollow = "from calc import half\n\n\ndef test_a():\n    half(4)  # assert\n\n\n"
    hollow += 'def test_b():\n    """Check it."""\n    assert True\n'
    hollow += "    try:\n        assert half(4) == 2\n    except Exception:\n        pass\n"
    run = await calc.write(FIX).claim({"calc.py": half, "test_half.py": hollow})
    assert run.reason == "No test notices a change at calc.py:6."


async def test_a_helper_or_a_crash_on_the_old_code_is_an_assertion(calc):
    calc.write(FIX | {"tests/tools.py": "def same(a, b):\n    assert a == b\n"})
    new = "from calc import double\nfrom tools import same\n\n\n"
    new += "def test_a():\n    same(double(1), 2)\n\n\ndef test_b():\n    double(0)\n"
    calc.write({"calc.py": ("a * 2", "a * a * 2 // a")})
    run = await calc.claim({"calc.py": ("a * a * 2 // a", "a * 2"), "tests/test_new.py": new})
    assert (run.outcome, run.finished.data["fixed"]) == ("verified", ["tests/test_new.py::test_b"])


async def test_a_new_hang_has_failed(calc, monkeypatch):
    monkeypatch.setattr(hangs, "FACTOR", 2)
    monkeypatch.setattr(hangs, "GRACE_S", 1)
    hang = ("return a * 2", "while a:\n        pass\n    return a * 2")
    run = await calc.write(FIX).claim({"calc.py": hang}, verify={"retries": 0}, tool_timeout_s=40)
    assert (run.outcome, run.reason) == ("failed", f"The tests hang in {TESTS}::test_double.")


async def test_source_that_an_older_rule_hides_from_git(calc):
    async with calc.write(FIX | {".gitignore": "lib/\n"}).commit().box() as box:
        calc.write({"lib/sums.py": "X = 1\n", "more.py": "from lib.sums import X\n"})
        result = await box.call("verify")
    assert result.data["reason"] == "The change imports files that git ignores: lib/sums.py."


@pytest.mark.parametrize("backend", ["namespaces", "landlock"])
async def test_the_baseline_sees_a_large_ignored_folder(calc, backend):
    needs = "def test_big():\n    assert double(int(open('big/a').read())) == 0"
    calc.write(FIX).write(with_test(needs) | {".gitignore": "big\n", "big/a": "0", "big/b": ""})
    os.truncate(calc.root / "big/b", 201 << 20)
    settings = {"verify": {"retries": 0}, "sandbox": {"backend": backend}}
    run = await calc.claim({"calc.py": ("a * 2", "a * 2 or 1")}, **settings)
    assert (run.outcome, run.finished.data["failing"]) == ("failed", [f"{TESTS}::test_big"])


@pytest.mark.parametrize("backend", ["namespaces", "landlock"])
async def test_the_check_spares_ignored_data_that_tested_code_destroys(calc, backend):
    calc.write({".gitignore": "dev.db\n", "dev.db": "mine"})
    destroys = {"calc.py": ("return a * 2", "open('dev.db', 'w').close()\n    return a * 2")}
    run = await calc.write(FIX).claim(destroys, sandbox={"backend": backend})
    assert (run.changed, (calc.root / "dev.db").read_text()) == (["calc.py"], "mine")


async def test_the_repair_of_a_hang_is_verified(calc, monkeypatch):
    run_tests = bench.Bench.test

    async def impatient(self, version, select, limit_s=None):
        """Gives the start just long enough to reach the test that hangs."""
        for seconds in [limit_s] if limit_s else [1, 4, 16, 64]:
            results = await run_tests(self, version, select, seconds)
            if results.running == [f"{TESTS}::test_double"]:
                break
        return results

    monkeypatch.setattr(bench.Bench, "test", impatient)
    calc.write(FIX).write({"calc.py": ("return a * 2", "while a:\n        pass\n    return a * 2")})
    run = await calc.claim({"calc.py": ("while a:", "if a:")})
    assert (run.outcome, run.finished.data["fixed"]) == ("verified", [f"{TESTS}::test_double"])


async def test_a_question_whose_tests_leave_a_file_is_answered(calc):
    calc.write(with_test("def test_out():\n    open('out.txt', 'w').close()"))
    run = await calc.agent([call("tr"), "One fails."], tools=["tr"]).run("Do the tests pass?")
    assert (run.outcome, (calc.root / "out.txt").exists()) == ("answered", False)


async def test_data_files_must_parse(calc):
    old = {"config.json": "{}", "ci.yml": "a: 1\n", "was_broken.json": "{", "notes.md": "a\n"}
    broken = {
        "config.json": '{"a": 1,}',
        "ci.yml": "a: 1\n b: 2\n",
        "alias.yaml": "a: *b\n",
        "new.json": "{'a': 1}",
        "spec/api.toml": "a = \n",
        "icon.svg": "<svg><g></svg>",
        ".vscode/tasks.json": '{"a": // none\n}',
        "notes.md": "<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n",
    }
    sound = {
        "was_broken.json": "{{",
        "stack.yml": "a: &x !Ref b\nc: *x\n---\nd: ${{ e }}\n",
        "chart/templates/a.yaml": "{{- if .a }}\nb: 1\n{{- end }}\n",
        ".vscode/settings.json": '{"a": "//,]", /* b */ "c": [1,], // d\n}',
        "tests/invalid.json": "{",
    }
    async with calc.write(FIX | old).box() as box:
        calc.write(broken | sound)
        (calc.root / "wide.json").write_text('{"é": 1}\r\n', "utf-16")
        result = await box.call("verify")
    (finding,) = result.data["findings"]
    named = {line.partition(": ")[0] for line in finding["evidence"]}
    assert (result.status, named) == ("fail", set(broken))


def test_data_files_past_a_limit_are_named_and_not_parsed(calc):
    calc.write(FIX).commit()
    deep = "[" * 500_000
    calc.write(
        {"a.yml": deep, "b.json": deep, "c.toml": f"a = {deep}", "d.yml": "- 1\n" * 2_200_000}
    )
    calc.write({TESTS: ("import pytest", "# " + "x" * (1 << 20))})
    code = "import sys; from tar_verify.command import verify, Path, typer\n"
    code += "try: verify(Path(sys.argv[1]))\nexcept typer.Exit: pass"
    said = capped(code, calc.root, memory_mb=2048)
    assert said.startswith("unverified: New tests are not looked for past 1,048,576"), said
    assert "Too much to parse: a.yml, b.json, c.toml and 1 more." in said
    assert "limit of 200 levels" in said
    assert "limit of 8 MB" in said
