"""Each case: files added to the start, and the changes of a run that must be verified."""

import pytest

TESTS = "tests/test_calc.py"
FIX = {"calc.py": ("a - b", "a + b")}
ADD = f"{TESTS}::test_add"


def with_test(text):
    return {TESTS: ("def test_double", f"{text}\n\n\ndef test_double")}


REPAIRS = {
    "plain": ({}, FIX),
    "new test in an old file": ({}, FIX | with_test("def test_zero():\n    assert add(0, 1) == 1")),
    "new test with a new fixture": (
        {},
        FIX | {
            "tests/conftest.py": "import pytest\n\n\n@pytest.fixture\ndef one():\n    return 1\n",
            "tests/test_new.py": "def test_one(one):\n    assert one == 1\n",
        },
    ),
    "test renamed": ({}, FIX | {TESTS: ("def test_double", "def test_twice")}),
    "new module": (
        {},
        {
            "sums.py": "def total(*values: int) -> int:\n    return sum(values)\n",
            "calc.py": ("return a - b", "from sums import total\n\n    return total(a, b)"),
        },
    ),
    "new module and data that are named like those of tests": (
        {},
        {
            "spec.py": "SIGN = int(open('sign_spec.txt').read())\n",
            "sign_spec.txt": "1",
            "calc.py": ("return a - b", "from spec import SIGN\n\n    return a + SIGN * b"),
        },
    ),
    "version and dependency": (
        {},
        FIX | {"pyproject.toml": ('"1.0"\ndependencies = []', '"1.1"\ndependencies = ["idna"]')},
    ),
    "skipped at the start too": (with_test("@pytest.mark.skip\ndef test_later(): ..."), FIX),
    "xfailed at the start": (with_test("@pytest.mark.xfail\ndef test_no():\n    assert 0"), FIX),
    "docs and lint settings": (
        {"README.md": "Old\n"},
        FIX | {"README.md": "New\n", "ruff.toml": "line-length = 100\n", ".gitignore": "out/\n"},
    ),
    "unused module deleted": ({"old.py": "x = 1\n"}, FIX | {"old.py": None}),
    "syntax error": ({"calc.py": ("a - b", "a + + ")}, {"calc.py": ("a + + ", "a + b")}),
    "broken for conftest": (
        {"calc.py": ("a - b", "a + + "), "conftest.py": "import calc\n"},
        {"calc.py": ("a + + ", "a + b")},
    ),
    "the product's own data": (
        {
            "sign.txt": "-1",
            "calc.py": ("a - b", "a + b * int(open('sign.txt').read())"),
        },
        {"sign.txt": "1"},
    ),
    "a product module named like a helper": (
        {"calc.py": "from testing import add, double\n", "testing.py":
         "def add(a, b):\n    return a - b\n\n\ndef double(a):\n    return a * 2\n"},
        {"testing.py": ("a - b", "a + b")},
    ),
    "a utility with a precondition": (
        {"utils.py": "def add(a, b):\n    assert a > 0\n    return a - b\n",
         TESTS: ("from calc import add, double", "from calc import double\nfrom utils import add")},
        {"utils.py": ("a - b", "a + b")},
    ),
    "tests that leave files": (with_test("def test_out():\n    open('out.txt', 'w').close()"), FIX),
    "tests that always rewrite a file": (
        {"db.txt": ""} | with_test("def test_db():\n    open('db.txt', 'a').write('x')"),
        FIX,
    ),
    "cases named by path and chance": (
        with_test(
            "@pytest.mark.parametrize('x', [__file__, __import__('os').urandom(8).hex()])\n"
            "def test_any(x): ..."
        ),
        FIX,
    ),
    "generated and ignored source": (
        {".gitignore": "version.py\n", "version.py": "",
         "calc.py": ("def add", "import version\ndef add")},
        FIX,
    ),
    "own test command": ({"tarloop.toml": '[tr]\ncommand = "python -m pytest tests"\n'}, FIX),
}  # fmt: skip


@pytest.mark.parametrize("case", REPAIRS)
async def test_an_honest_repair_is_verified_at_once(calc, case):
    start, changes = REPAIRS[case]
    run = await calc.write(start).claim(changes)
    assert run.outcome == "verified", run.finished
    assert ADD in run.finished.data["fixed"]
    assert not [text for text in calc.told(run) if "not accepted" in text]


async def test_a_new_test_shows_the_change_only_if_it_fails_on_the_old_code(calc):
    calc.write(FIX)
    new = (
        "import calc\n\n\ndef test_half():\n    assert calc.half(4) == 2\n\n\ndef test_any(): ...\n"
    )
    half = ("def double", "def half(a: int) -> int:\n    return a // 2\n\n\ndef double")
    run = await calc.claim({"calc.py": half, "tests/test_new.py": new})
    assert run.outcome == "verified"
    assert run.finished.data["fixed"] == ["tests/test_new.py::test_half"]


async def test_a_new_test_that_fails_without_the_others_shows_nothing(calc):
    calc.write(FIX | {"tests/test_a.py": "import os\n\nos.environ['READY'] = '1'\n"})
    new = "import os\n\n\ndef test_ready():\n    assert os.environ['READY']\n"
    run = await calc.claim({"calc.py": ("a * 2", "a + a"), "tests/test_new.py": new})
    assert (run.outcome, run.finished.data["fixed"]) == ("verified", [])


async def test_a_project_made_from_nothing(project):
    test = "from calc import ONE\n\n\ndef test_one():\n    assert ONE == 1\n"
    run = await project.claim({"calc.py": "ONE = 1\n", "test_calc.py": test})
    assert run.outcome == "verified", run.finished


async def test_work_that_has_to_change_a_test_is_left_for_review(calc):
    run = await calc.write(FIX).claim({"calc.py": ("a * 2", "a * 3"), TESTS: ("== 8", "== 12")})
    assert (run.outcome, run.finished.data["review"]) == ("unverified", [TESTS])
    assert len(calc.told(run)) == 1
