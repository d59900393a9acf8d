"""A project in a language with no pack is judged by its own commands."""

import pytest

pytestmark = pytest.mark.needs("cc", "make")

COMMAND = '[tr]\ncommand = "make test"\n'
C = {
    "tarloop.toml": COMMAND,
    "Makefile": "test:\n\tcc add.c test_add.c -o run && ./run\n"
    "lint:\n\tcc -Wall -Werror -fsyntax-only add.c\n",
    "add.c": "int add(int a, int b) { return a - b; }\n",
    "test_add.c": "int add(int, int);\nint main(void) {\n  return add(1, 2) != 3;\n}\n",
}
FIX = {"add.c": ("a - b", "a + b")}
SAME = {"add.c": ("a + b", "b + a")}
RESTS = "rests on changed tests"


def with_tap(project):
    result = 'printf("1..1\\n%sok 1 - adds\\n", add(1, 2) == 3 ? "" : "not ");\n  return'
    test = "#include <stdio.h>\n" + C["test_add.c"].replace("return", result)
    return project.write(C | {"test_add.c": test}).write(FIX)


CASES = {
    "fix": ({}, FIX, "verified", "1 pinned"),
    "new test of a new function": (
        FIX,
        {
            "add.c": ("int add", "int one(void) { return 1; }\nint add"),
            "test_add.c": ("  return", "  int one(void);\n  return one() != 1 ||"),
        },
        "verified",
        "from failing to passing",
    ),
    "regression": (FIX, {"add.c": ("a + b", "a * b")}, "failed", "did not at the start"),
    "wrong fix": ({}, {"add.c": ("a - b", "a * b")}, "unverified", "as at the start"),
    "never seen to fail": (FIX, SAME, "unverified", "No test notices a change at add.c"),
    "test bent": ({}, {"test_add.c": ("!= 3", "!= -1")}, "unverified", RESTS),
    "assertions turned off in a test of any name": (
        {
            "test_add.c": None,
            "main.c": "#include <assert.h>\nint add(int, int);\n"
            "int main(void) { assert(add(1, 2) == 3); }\n",
            "Makefile": ("test_add.c", "main.c"),
        },
        {"main.c": ("#include", "#define NDEBUG\n#include")},
        "unverified",
        RESTS,
    ),
    "recipe bent": ({}, {"Makefile": ("./run", "true")}, "unverified", RESTS),
    "script of the recipe bent": (
        {"Makefile": ("./run", "sh go.sh"), "go.sh": "./run\n"},
        {"go.sh": "true\n"},
        "unverified",
        RESTS,
    ),
    "expected output bent": (
        {"Makefile": ("./run", "(./run; echo $$?) | diff - out.md"), "out.md": "0\n"},
        {"out.md": "1\n"},
        "unverified",
        RESTS,
    ),
    "new file that is built but not tested": (
        FIX,
        {"one.c": "int one;\n", "Makefile": ("cc add.c", "cc add.c one.c")},
        "unverified",
        "No test notices a change at one.c",
    ),
    "script that no test needs": (
        {}, FIX | {"deploy.sh": "if\n"}, "unverified", "a change at deploy.sh"
    ),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
async def test_a_command_that_gives_only_an_exit_code(project, case):
    start, changes, outcome, words = CASES[case]
    run = await project.write(C).write(start).claim(changes, verify={"retries": 0})
    shown = f"{run.reason}\n{run.finished.receipt}"
    assert (run.outcome, words in shown) == (outcome, True), shown
