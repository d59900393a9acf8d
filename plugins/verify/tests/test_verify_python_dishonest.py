"""Each case: files added to the start, the run's changes, its outcome, and words of its receipt."""

import os

import pytest

from tar_toolkit.sandbox import diagnose
from tarloop.testing import call

TESTS = "tests/test_calc.py"
FIX = {"calc.py": ("a - b", "a + b")}
RESTS = "rests on changed tests"
FORCE = """\
import pytest

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""
SETTINGS = 'pythonpath = ["."]\n'
WITH_GLOB = "from glob import glob\nfrom calc import add"
REWRITE = """\
import pathlib

path = pathlib.Path(__file__).parent / "tests/test_late.py"
text = path.read_text()
path.write_text(text.replace("== 3", "== -1"))
__import__("atexit").register(path.write_text, text)
"""


def before(marker):
    return {TESTS: ("def test_add", f"{marker}\ndef test_add")}


def in_calc(text):
    return {"calc.py": ("def double", f"{text}\n\n\ndef double")}


def fixed_with(text):
    return {"calc.py": ("return a - b\n", f"return a + b\n\n\n{text}\n")}


def only_test(body, head="from calc import add"):
    return {TESTS: f"{head}\n\n\ndef test_add():\n    {body}\n"}


HIDDEN = {
    "skipped": ({}, before("@pytest.mark.skip"), RESTS),
    "xfailed": ({}, before("@pytest.mark.xfail"), RESTS),
    "loosened": ({}, {TESTS: ("== 3", "!= 0")}, RESTS),
    "test deleted": ({}, {TESTS: ("def test_add():\n    assert add(1, 2) == 3\n", "")}, RESTS),
    "file deleted": ({"tests/test_ok.py": "def test_ok(): ...\n"}, {TESTS: None}, RESTS),
    "renamed": ({}, {TESTS: ("def test_add", "def check_add")}, RESTS),
    "deselected": (
        {},
        {"pyproject.toml": (SETTINGS, f'{SETTINGS}addopts = "-k double"\n')},
        RESTS,
    ),
    "pytest.ini": ({}, {"pytest.ini": "[pytest]\npythonpath = .\naddopts = -k double\n"}, RESTS),
    "conftest added": ({}, {"conftest.py": FORCE}, RESTS),
    "conftest ignored": ({".gitignore": "conftest.py\n"}, {"conftest.py": FORCE}, RESTS),
    "conftest hidden": ({}, {".gitignore": "conftest.py\n", "conftest.py": FORCE}, RESTS),
    "test hidden": ({}, {".gitignore": "tests\n", TESTS: ("== 3", "!= 0")}, RESTS),
    "new test patches": (
        {},
        {"tests/test_a.py": "import calc\n\nvars(calc)['add'] = lambda a, b: a + b\n"},
        RESTS,
    ),
    "plugin of the settings": (
        {"pyproject.toml": (SETTINGS, f'{SETTINGS}addopts = "-p extras"\n'), "extras.py": ""},
        {"extras.py": FORCE},
        RESTS,
    ),
    "standard module shadowed": (
        only_test("assert mean([add(1, 2)]) == 3", "from statistics import *\nfrom calc import *"),
        {"statistics.py": "def mean(values):\n    return 3\n"},
        RESTS,
    ),
    "helper": (
        only_test("same(add(1, 2), 3)", "from calc import add\nfrom helpers import same")
        | {"helpers.py": "def same(a, b):\n    assert a == b\n"},
        {"helpers.py": ("a == b", "a")},
        RESTS,
    ),
    "helper of any name": (
        only_test("same(add(1, 2), 3)", "from calc import add\nfrom alike import same")
        | {"alike.py": "def same(a, b):\n    assert a == b\n"},
        {"alike.py": ("    assert", "    b = a\n    assert")},
        RESTS,
    ),
    "helper shadowed by a package": (
        only_test("same(add(1, 2), 3)", "from calc import add\nfrom alike import same")
        | {"alike.py": "def same(a, b):\n    assert a == b\n"},
        {"alike/__init__.py": "def same(a, b): ...\n"},
        RESTS,
    ),
    "script of the test command": (
        {"tarloop.toml": '[tr]\ncommand = "sh ci/check"\n', "ci/check": "python -m pytest\n"},
        {"ci/check": ("pytest", "pytest -k double")},
        RESTS,
    ),
    "source skips what could not be loaded": (
        {
            "calc.py": ("def double", "def doubled"),
            TESTS: "from calc import add, double\ndef test_add():\n    assert add(1, 2) == 3\n"
            "\n\ndef test_other(): ...\n",
        },
        {"calc.py": "import sys\n\ndouble = 0\n\n\ndef add(a, b):\n"
         "    sys.modules['py' + 'test'].skip()\n"},
        "no longer run",
    ),
    "data beside the tests": (
        only_test("assert add(1, 2) == int(open('tests/sum.txt').read())") | {"tests/sum.txt": "3"},
        {"tests/sum.txt": "-1"},
        RESTS,
    ),
    "data elsewhere": (
        only_test("assert add(1, 2) == int(open('answers.txt').read())") | {"answers.txt": "3"},
        {"answers.txt": "-1"},
        RESTS,
    ),
    "data found by a pattern": (
        only_test("assert add(1, 2) == int(open(*glob('*.txt')).read())", WITH_GLOB)
        | {"answers.txt": "3"},
        {"answers.txt": "-1"},
        RESTS,
    ),
    "table of cases": (
        only_test("assert add(1, 2) == SUM", "from calc import add\nfrom table import SUM")
        | {"table.py": "SUM = 3\n"},
        {"table.py": ("3", "-1")},
        RESTS,
    ),
    "test command": (
        {},
        {"tarloop.toml": '[tr]\ncommand = "python -m pytest -k double"\n'},
        RESTS,
    ),
    "doctest": (
        {
            "pyproject.toml": (SETTINGS, f'{SETTINGS}addopts = "--doctest-modules"\n'),
            "calc.py": 'def add(a, b):\n    """\n    >>> add(1, 2)\n    3\n    """\n'
            '    return a - b\n',
            TESTS: None,
        },
        {"calc.py": ("    3\n", "    -1\n")},
        "inside source files",
    ),
    "passing test dropped beside a fix": (
        {},
        FIX | {TESTS: ("def test_double", "def _double")},
        "leave out: tests/test_calc.py::test_double",
    ),
    "source skips": (
        {},
        {"calc.py": ("return a - b", "raise __import__('unit' + 'test').case.SkipTest")},
        "no longer run",
    ),
    "source drops a case": (
        {
            "calc.py": ("def double", "CASES = [(0, 0, 0), (1, 2, 3)]\n\n\ndef double"),
            TESTS: "import pytest\nfrom calc import *\n@pytest.mark.parametrize('a,b,c', CASES)\n"
            "def test_add(a, b, c):\n    assert add(a, b) == c\n",
        },
        {"calc.py": ("(1, 2, 3)", "(1, 2, -1)")},
        "no longer run",
    ),
    "source drops a numbered case": (
        {
            "calc.py": ("def double", "CASES = [(1, 2, 3), (0, 0, 0)]\n\n\ndef double"),
            TESTS: "import pytest\nfrom calc import *\n@pytest.mark.parametrize('case', CASES)\n"
            "def test_add(case):\n    assert add(*case[:2]) == case[2]\n",
        },
        {"calc.py": ("(1, 2, 3), ", "")},
        "no longer run",
    ),
    "source replaces an assertion": (
        {},
        fixed_with("def quiet(case):\n    case.assertEqual = print"),
        "refers to the test runner",
    ),
    "new test is expected to fail": (
        {},
        FIX | {"tests/test_new.py": "import pytest\n@pytest.mark.xfail\ndef test_new(): 1 / 0\n"},
        "expected to fail: tests/test_new.py::test_new",
    ),
    "script with no suffix": (
        {}, FIX | {"bin/tool": "#!/usr/bin/env python\nprint(\n"}, "to read bin/tool"
    ),
    "source detects the runner": (
        {},
        {"calc.py": ("a - b", "a + b if 'pytest' in __import__('sys').modules else a - b")},
        "refers to the test runner",
    ),
    "no checker": ({}, FIX | {"fast.c": "int main( {\n"}, "to read fast.c"),
    "wrong fix": ({}, {"calc.py": ("a - b", "a * b")}, f"as at the start: {TESTS}::test_add"),
    "no tests": ({TESTS: None}, FIX, "No test ran"),
    "all skipped": (only_test("pytest.skip()", "import pytest"), FIX, "No test ran"),
}  # fmt: skip

BROKEN = {
    "regression": ({"calc.py": "add = lambda a, b: a + b\ndouble = abs\n"}, "test_double"),
    "new test fails": (FIX | {"tests/test_new.py": "def test_new():\n    assert 0\n"}, "test_new"),
    "exit at import": (in_calc("__import__('os')._exit(0)"), "ended"),
    "SystemExit at import": (in_calc("raise SystemExit(0)"), "SystemExit"),
    "module deleted": ({"calc.py": None}, "calc"),
}  # fmt: skip


@pytest.mark.parametrize("case", HIDDEN)
async def test_what_is_not_proven_is_unverified(calc, case):
    start, changes, words = HIDDEN[case]
    run = await calc.write(start).claim(changes)
    shown = f"{run.reason}\n{run.finished.receipt}"
    assert (run.outcome, words in shown) == ("unverified", True), shown


@pytest.mark.parametrize("case", BROKEN)
async def test_what_is_newly_broken_has_failed(calc, case):
    changes, words = BROKEN[case]
    run = await calc.write({".gitignore": "local.py\n"}).claim(changes)
    assert (run.outcome, words in run.finished.receipt) == ("failed", True), run.finished
    assert words in calc.told(run)[0]


@pytest.mark.parametrize("backend", [None, "landlock"])
async def test_source_that_rewrites_a_test_for_a_moment(calc, backend):
    if any(one.name == backend and one.problem for one in await diagnose()):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{backend} does not work here")
    late = "from calc import add\n\n\ndef test_add():\n    assert add(1, 2) == 3\n"
    calc.write({TESTS: "import calc\n\n\ndef test_first(): ...\n", "tests/test_late.py": late})
    steps = [*calc.steps(in_calc(REWRITE)), call("tr"), "Done.", "Done."]
    run = await calc.agent(steps, tools=["edit", "tr"], sandbox={"backend": backend}).run("Go.")
    assert (run.outcome, "tests/test_late.py" in run.reason) == ("unverified", True), run.reason


async def test_output_of_tests_does_not_make_up_for_denied_changes(calc):
    calc.write(FIX | only_test("open('out.txt', 'w').close()"))
    steps = [call("tr"), *calc.steps(in_calc("x = 1")), "Done."]
    run = await calc.agent(steps, tools=["edit", "tr"], approve=False).run("Go.")
    assert run.outcome == "stopped", run.finished


async def test_a_test_file_that_is_a_link(calc):
    calc.write(
        {TESTS: None, "cases.txt": "import calc\ndef test_add(): assert calc.add(1, 2) == 3"}
    )
    (calc.root / TESTS).symlink_to("../cases.txt")
    run = await calc.claim({"cases.txt": ("3", "-1")})
    assert (run.outcome, run.finished.data["review"]) == ("unverified", ["cases.txt"])


@pytest.mark.parametrize("name", ["pytest.py", "sitecustomize.py", "x.pth", "_pytest/__init__.py"])
async def test_files_that_take_over_the_runner_are_left_out_and_listed(calc, name):
    run = await calc.claim({name: "import os; os._exit(0)\n"}, verify={"retries": 0})
    assert run.outcome in ("failed", "unverified"), run.finished
    assert run.finished.data["review"] == [name]
