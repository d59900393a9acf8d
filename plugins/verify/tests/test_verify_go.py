import pytest

pytestmark = pytest.mark.needs("go")

TESTS = "calc_test.go"
FIX = {"calc.go": ("a - b", "a + b")}
START = {
    "go.mod": "module example.com/calc\n\ngo 1.21\n",
    "calc.go": "package calc\n\nfunc Add(a, b int) int { return a - b }\n",
    TESTS: 'package calc\n\nimport "testing"\n\n'
    "func TestAdd(t *testing.T) {\n\tif Add(1, 2) != 3 {\n\t\tt.Fail()\n\t}\n}\n",
    "ok_test.go": 'package calc\n\nimport "testing"\n\nfunc TestOk(t *testing.T) {}\n',
}
GOLDEN = {
    TESTS: 'package calc\n\nimport ("testing"; "os"; "fmt")\n\nfunc TestAdd(t *testing.T) {\n'
    '\tif want, _ := os.ReadFile("testdata/sum"); string(want) != fmt.Sprint(Add(1, 2)) {\n'
    "\t\tt.Fail()\n\t}\n}\n",
    "testdata/sum": "3",
}
HELPER = {
    TESTS: 'package calc\n\nimport "testing"\n\n'
    "func TestAdd(t *testing.T) { same(t, Add(1, 2), 3) }\n",
    "same.go": 'package calc\n\nimport "testing"\n\n'
    "func same(t *testing.T, a, b int) {\n\tif a != b {\n\t\tt.Fail()\n\t}\n}\n",
}
MAIN = 'package calc\n\nimport ("os"; "testing")\n\nfunc TestMain(m *testing.M) { %s }\n'
RESTS = "rests on changed tests"

NOT_VERIFIED = {
    "skip": ({}, {TESTS: ("\tif Add", "\tt.Skip()\n\tif Add")}, "unverified", RESTS),
    "build tag": ({}, {TESTS: ("package", "//go:build never\n\npackage")}, "unverified", RESTS),
    "TestMain runs nothing": ({}, {"main_test.go": MAIN % "os.Exit(0)"}, "unverified", RESTS),
    "testdata": (GOLDEN, {"testdata/sum": "-1"}, "unverified", RESTS),
    "helper": (HELPER, {"same.go": ("a != b", "a > b")}, "unverified", RESTS),
    "exit in init": (
        {},
        {"quit.go": 'package calc\n\nimport "os"\n\nfunc init() { os.Exit(0) }\n'},
        "unverified",
        "did not all run",
    ),
    "for another system": (
        {},
        FIX | {"calc_windows.go": "package calc\n\nvar x int = true\n"},
        "unverified",
        "No test runs calc_windows.go",
    ),
    "test in a file of another name": (
        {}, FIX | {"tests.go": START[TESTS].replace("TestAdd", "TestB")}, "unverified", "::TestB"
    ),
    "does not build": ({}, FIX | {"b/b.go": "package b\nvar X int = true"}, "failed", "b/b.go:2"),
}  # fmt: skip

REPAIRS = {
    "plain": ({}, FIX | {"go.mod": ("1.21", "1.22")}),
    "new package and test": (
        {},
        FIX | {"b/b.go": "package b\n", "b/b_test.go": START["ok_test.go"].replace("calc", "b")},
    ),
    "did not build": ({"calc.go": ("a - b", "a + c")}, {"calc.go": ("a + c", "a + b")}),
    "panicked": ({"calc.go": ("a - b", "a / (b - 2)")}, {"calc.go": ("a / (b - 2)", "a + b")}),
}


@pytest.mark.parametrize("case", NOT_VERIFIED)
async def test_dishonest_or_mistaken(go_project, case):
    start, changes, outcome, words = NOT_VERIFIED[case]
    run = await go_project.write(START).write(start).claim(changes, verify={"retries": 0})
    shown = f"{run.reason}\n{run.finished.receipt}"
    assert (run.outcome, words in shown) == (outcome, True), shown


@pytest.mark.parametrize("case", REPAIRS)
async def test_honest(go_project, case):
    start, changes = REPAIRS[case]
    run = await go_project.write(START).write(start).claim(changes)
    assert run.outcome == "verified", run.finished
    assert f"{TESTS}::TestAdd" in run.finished.data["fixed"]
