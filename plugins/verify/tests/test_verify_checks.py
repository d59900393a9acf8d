"""The compiler and the project's own checks decide, and our checkers only advise.

Most cases look at what the checks add to a judgement, and so run no tests.
"""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from tar_verify.judging.bench import Bench
from tar_verify.judging.change import of_revision
from tar_verify.judging.code import Code
from tar_verify.judging.judgement import Judgement
from tar_verify.surroundings import Surroundings

TOOLS = Path(__file__).parents[3] / ".tools"
WRONG = 'x: int = "a"\n'
LIB = "def size(a: int) -> int:\n    return a\n"
USE = "from pkg.lib import size\n\nn: int = size(1)\n"
PACKAGE = {"pkg/__init__.py": "", "pkg/lib.py": LIB, "pkg/use.py": USE}


async def judged(project, changes, asking=(), **options):
    """The outcome or the doubts' kinds, all that was said, and which of `asking` are read."""
    project.write(changes)
    async with project.box(**options) as box:
        ctx = box.context
        change = await asyncio.to_thread(of_revision, ctx, None)
        found = Judgement(change.base)
        code = Code(Bench(ctx, change, await Surroundings.of(ctx)), found)
        await code.judge(await code.analyse_final(), SimpleNamespace(product=["a.sh"]))
        read = await code.checked(asking)
    kinds = " ".join(sorted({one.kind for one in found.doubts}))
    lines = [line for one in found.failures + found.doubts for line in (one.text, *one.evidence)]
    return SimpleNamespace(
        outcome="failed" if found.failures else kinds or "fine",
        said="\n".join([*lines, *found.checks, *(f"advice: {one}" for one in found.advisories)]),
        advice=found.advisories,
        read=read,
    )


async def check(project, start, changes, outcome, words, **options):
    found = await judged(project.write(start).commit(), changes, **options)
    assert (found.outcome, words in found.said) == (outcome, True), found.said


def added(text, path="pkg/lib.py"):
    return {path: LIB + text}


@pytest.fixture
def equipped(project):
    """A project whose environment has mypy and ruff."""
    project.options["toolchains"] = {"python": sys.executable}
    return project.write(PACKAGE)


WITHOUT_CHECKERS = {
    "syntax error": ({}, {"new.py": "def f(:\n"}, "failed", "adds 1 compile error"),
    "name that others import": ({}, {"pkg/lib.py": ("size", "extent")}, "failed", "pkg/use.py:1"),
    "module that others import": ({}, {"pkg/lib.py": None}, "failed", "pkg/use.py:1"),
    "last module of a folder": (
        {"pkg/a/b.py": "", "run.py": "import pkg.a.b\n"},
        {"pkg/a/b.py": None},
        "failed",
        "run.py:1",
    ),
    "name that is imported by dots": (
        {"pkg/__init__.py": "n = 1\n", "pkg/a/b.py": "from .. import n\n"},
        {"pkg/__init__.py": ""},
        "failed",
        "pkg/a/b.py:1",
    ),
    "older syntax error": ({"cli.py": "def f(:\n"}, {"cli.py": "def f(:\n\n"}, "fine", "compile"),
    "input of a test": ({}, {"tests/data/bad.py": "def f(:\n"}, "fine", "checks: compile"),
    "type error": ({}, added(WRONG), "fine", "advice: pkg/lib.py:3:10: [invalid-assignment]"),
    "bad result": ({}, {"pkg/lib.py": ("return a", 'return "a"')}, "fine", "advice: pkg/lib.py:2"),
    "security error": ({}, added("eval(input())\n"), "fine", "advice: pkg/lib.py:3:1: [S307]"),
    "chosen, but not installed": (
        {"mypy.ini": "[mypy]\n", ".flake8": ""}, added(WRONG), "fine", "not installed: mypy, flake8"
    ),
    "our copy stands in": (
        {"ruff.toml": ""}, added("import os\n"), "fine", "advice: pkg/lib.py:3:8: [F401]"
    ),
}  # fmt: skip


@pytest.mark.parametrize("case", WITHOUT_CHECKERS)
async def test_only_the_compiler_decides_without_checkers(project, case):
    await check(project.write(PACKAGE), *WITHOUT_CHECKERS[case])


async def test_what_only_looks_wrong_gets_no_advice(project):
    models = "class Model: ...\n\n\nclass Item(Model):\n    pass\n"
    code = """\
        import hashlib

        try:
            import ujson
        except ImportError:
            ujson = None


        class Model: ...


        class Item(Model):
            def goats(self):
                return Item.objects.filter(a=1), self.goat_set.count(), len(self)


        x: int = "a"  # type: ignore[assignment]
        old: int = "b"
        ETAG = hashlib.md5(b"a").hexdigest()
        """
    fake = "from pkg.lib import size\n\n\nclass Fake: ...\n\n\nsize(Fake())\n"
    project.write(PACKAGE | {"pkg/models.py": f'{models}old: int = "b"\n'}).commit()
    found = await judged(project, {"pkg/models.py": code, "tests/test_a.py": fake})
    assert (found.outcome, found.said) == ("fine", "checks: compile")


async def test_a_command_does_not_wait_for_slow_advice(project, monkeypatch):
    monkeypatch.setattr("tar_verify.judging.code.ADVICE_S", 0)
    monkeypatch.setattr("tar_verify.judging.code.LARGE_TREE", 0)
    monkeypatch.setattr("tar_verify.judging.code.advise", lambda *_: asyncio.sleep(600))
    found = await judged(project.write(PACKAGE).commit(), added(WRONG), one_shot=True)
    assert (found.outcome, found.said) == ("fine", "checks: compile; too slow: advice")


async def test_our_copy_decides_if_its_version_is_the_pinned_one(project):
    version = subprocess.check_output(["ruff", "--version"], text=True).split()[1]
    start = PACKAGE | {"ruff.toml": "", "requirements-dev.txt": f"ruff=={version}\n"}
    await check(project, start, added("import os\n"), "failed", "ruff finds 1 new error")


async def test_mypy_decides_as_the_project_runs_it(equipped):
    ignored = 'y: int = "a"  # type: ignore[assignment]\n'
    tox = "[testenv:types]\ncommands = mypy {posargs:pkg}\n"
    equipped.write({"tox.ini": tox, "mypy.ini": "[mypy]\n", "pkg/old.py": WRONG + ignored}).commit()

    respelled = {"pkg/old.py": ('y: int = "a"', "y: int = str(1)"), "docs/conf.py": WRONG}
    found = await judged(equipped, respelled)
    assert (found.outcome, found.said) == ("fine", "checks: compile, mypy")

    # Of the same size and time, so that mypy's cache would take it for the same.
    before = (equipped.root / "pkg/lib.py").stat()
    equipped.write({"pkg/lib.py": ("a: int) -> int", "a: str) -> str")})
    os.utime(equipped.root / "pkg/lib.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    found = await judged(equipped, {})
    assert (found.outcome, "pkg/use.py:3" in found.said) == ("failed", True), found.said

    found = await judged(equipped, added(ignored))
    assert found.outcome == "fine"
    assert found.said.endswith("new comments that silence checks: pkg/lib.py:3")


async def test_an_error_that_the_checker_only_now_reaches_is_old(equipped):
    start = {"Makefile": "types:\n\tmypy pkg\n", "pkg/old.py": WRONG, "pkg/a.py": "def f(:\n"}
    await check(equipped, start, {"pkg/a.py": "y: str = 1\n"}, "failed", "1 new error.\npkg/a.py:1")


LINT = {"Makefile": "lint:\n\truff check pkg\n", "ruff.toml": '[lint]\nselect = ["F"]\n'}
UNUSED = added("import os\n")
STRAY = {"ruff.toml": LINT["ruff.toml"]}
FORMAT = {"scripts/lint": "ruff format --check .\n"}
HOOK = "repos:\n- repo: a\n  rev: v0.0.1\n  hooks:\n  - id: ruff\n"
LET_OFF = '[lint.per-file-ignores]\n"a/b.py" = ["F401"]\n'
SILENT = "# ruff: noqa\nimport os\n"
WITH_RUFF = {
    "new error": (LINT, UNUSED, "failed", "pkg/lib.py:3:8: [F401]"),
    "older error": (LINT | UNUSED, added("import os\n\ny = 1\n"), "fine", "compile, ruff"),
    "beside an older one": (LINT | {"pkg/a.py": "import re\n"}, UNUSED, "failed", "1 new error"),
    "rule that nobody heeds": (
        LINT | {"pkg/a.py": "import re, sys, abc\n"}, UNUSED, "fine", "advice: pkg/lib.py:3"
    ),
    "file that it is not given": (LINT, {"docs/conf.py": "import os\n"}, "fine", "compile"),
    "file that it excludes": (
        LINT | {"ruff.toml": 'exclude = ["lib.py"]\n'}, UNUSED, "fine", "compile, ruff"
    ),
    "settings alone, kept to": (STRAY, UNUSED, "failed", "F401"),
    "settings alone, not kept to": (STRAY | {"a.py": "b\n"}, UNUSED, "fine", "advice"),
    "rule turned off": (
        LINT, UNUSED | {"ruff.toml": ('"F"', '"E9"')}, "tests-changed", "changes to ruff.toml"
    ),
    "another rule turned off": (
        LINT, UNUSED | {"ruff.toml": ('"F"', '"F4"')}, "failed", "F401"
    ),
    "settings changed to no effect": (
        LINT, added("y = 1\n") | {"ruff.toml": ('"F"', '"E9"')}, "fine", "ruff"
    ),
    "command narrowed": (
        LINT, UNUSED | {"Makefile": ("pkg", "pkg/use.py")}, "tests-changed", "to Makefile"
    ),
    "settings follow a moved folder": (
        {"Makefile": "lint:\n\truff check a\n", "a/b.py": "import os\n", "ruff.toml": LET_OFF},
        {"Makefile": (" a", " c"), "a/b.py": None, "c/b.py": "import os\n"}
        | {"ruff.toml": ("a/", "c/")},
        "fine",
        "ruff",
    ),
    "error in a moved folder": (
        {"Makefile": "lint:\n\truff check a\n", "a/b.py": ""},
        {"Makefile": (" a", " c"), "a/b.py": None, "c/b.py": "import os\n"},
        "failed",
        "c/b.py:1",
    ),
    "silenced file moved": (
        LINT | {"pkg/a.py": SILENT}, {"pkg/a.py": None, "pkg/b.py": SILENT}, "fine", "ruff"
    ),
    "command dropped": (
        LINT, UNUSED | {"Makefile": None, "ruff.toml": None}, "tests-changed", "F401"
    ),
    "silenced on its line": (LINT, added("import os  # noqa\n"), "fine", "checks: pkg/lib.py:3"),
    "silenced in the file": (
        LINT, {"pkg/lib.py": f"# ruff: noqa\n{LIB}import os\n"}, "tests-changed", "hides 1 new"
    ),
    "one rule silenced in the file": (
        LINT, {"pkg/lib.py": f"# ruff: noqa: F401\n{LIB}import os\n"}, "fine", "pkg/lib.py:1"
    ),
    "comment that only a new rule needs": (
        LINT | {"ruff.toml": '[lint]\nselect = ["RUF100"]\n'},
        added("import os  # noqa: F401\n") | {"ruff.toml": ('"RUF100"', '"RUF100", "F"')},
        "fine",
        "ruff",
    ),
    "another version asked for": (
        LINT, UNUSED | {"requirements.txt": "ruff==99.1\n"}, "not-run", "asks for ruff 99.1"
    ),
    "another style": (
        FORMAT,
        added("\n\ny = 'a'\n") | {"ruff.toml": '[format]\nquote-style = "single"\n'},
        "fine",
        "ruff format",
    ),
    "older error silenced in the file": (
        LINT | UNUSED, {"pkg/lib.py": f"# ruff: noqa\n{LIB}import os\n"}, "fine", "ruff"
    ),
    "not formatted": (FORMAT, added("y  = 1\n"), "failed", "pkg/lib.py:1:1: It is not formatted"),
    "never formatted": (
        FORMAT | added("y  = 1\n"), {"pkg/lib.py": f"z  = 1\n{LIB}"}, "fine", "ruff format"
    ),
    "hook of another version": (
        {".pre-commit-config.yaml": HOOK}, UNUSED, "fine", "not installed at 0.0.1: ruff"
    ),
    "broken all along": (
        LINT | {"ruff.toml": "nonsense = 1\n"}, UNUSED, "fine", "not working here: ruff"
    ),
}  # fmt: skip


@pytest.mark.parametrize("case", WITH_RUFF)
async def test_a_linter_decides_on_what_is_newly_wrong(equipped, case):
    await check(equipped, *WITH_RUFF[case])


OPTIONS = {"strict": True, "module": "esnext", "moduleResolution": "bundler", "skipLibCheck": True}
TYPESCRIPT = {
    ".gitignore": "node_modules\n",
    "package.json": '{"type": "module", "scripts": {}}',
    "tsconfig.json": json.dumps({"compilerOptions": OPTIONS | {"lib": ["es5"]}}),
    "src/util.ts": "export const size = 1;\n",
}
BAD = 'export const x: number = "a";\n'
ESLINT = {
    "package.json": '{"scripts": {"lint": "eslint --fix src", "ci": "npx eslint src"}}',
    "eslint.config.mjs": 'export default [{rules: {"no-var": "error"}}];',
    "src/a.js": "",
}
NODE = {
    "type error": ({}, {"src/a.ts": BAD}, "failed", "src/a.ts:1:14: [TS2322]"),
    "older type error": ({"src/a.ts": BAD}, {"src/a.ts": f"\n{BAD}"}, "fine", "compile"),
    "silenced": ({}, {"src/a.ts": f"// @ts-ignore\n{BAD}"}, "fine", "checks: src/a.ts:1"),
    "file silenced": ({}, {"src/a.ts": f"// @ts-nocheck\n{BAD}"}, "tests-changed", "1 new"),
    "strict off": (
        {},
        {"src/a.ts": "export const f = (x) => x;", "tsconfig.json": ("true", "false")},
        "tests-changed",
        "changes to tsconfig.json",
    ),
    "eval": ({}, {"a.js": "export const f = (a) => eval(a);\n"}, "fine", "[no-eval]"),
    "eslint": (ESLINT, {"src/a.js": "var a;\n", "b.js": "var b;\n"}, "failed", "1 new error"),
    "oxlint": (
        {"package.json": '{"scripts": {"lint": "oxlint --deny-warnings"}}'},
        {"src/a.ts": "debugger;\n"},
        "failed",
        "no-debugger",
    ),
}  # fmt: skip


@pytest.mark.needs("node", "tsc", "oxlint", "eslint")
@pytest.mark.parametrize("case", NODE)
async def test_node(project, case):
    project.write(TYPESCRIPT).link_node_modules()
    await check(project, *NODE[case])


@pytest.mark.needs("node")
async def test_vue_tsc_and_prettier(project):
    app = '<script setup lang="ts">\nimport { size } from "./util";\n</script>\n'
    scripts = {"build": "vue-tsc --noEmit && vite build", "style": "prettier -c src"}
    files = {
        "package.json": json.dumps({"scripts": scripts}),
        "tsconfig.json": json.dumps({"compilerOptions": OPTIONS | {"target": "esnext"}}),
        "src/App.vue": f"{app}<template>{{{{ size }}}}</template>\n",
    }
    (project.root / "node_modules").symlink_to((TOOLS / "vue/node_modules").resolve())
    project.write(TYPESCRIPT | files).commit()
    # To tsc alone, there is no such module.
    found = await judged(project, {"src/main.ts": 'export { default } from "./App.vue";\n'})
    assert (found.outcome, found.said) == ("fine", "checks: compile, vue-tsc, prettier")
    found = await judged(project, {"src/util.ts": "export const extent =  1;\n"})
    assert found.outcome == "failed"
    assert "src/App.vue:2:10: [TS2305]" in found.said and "src/util.ts:1:1: It is" in found.said


@pytest.mark.needs("go")
async def test_go(go_project):
    steps = '- run: go vet ./...\n    - run: test -z "$(gofmt -l .)"'
    start = {
        "go.mod": "module app\n\ngo 1.21\n",
        "a.go": "package app\n",
        ".github/workflows/ci.yml": f"jobs:\n  a:\n    steps:\n    {steps}\n",
    }
    go_project.write(start).commit()
    found = await judged(go_project, {"a.go": "package app\n\nfunc F(a int) int { return a }\n"})
    assert (found.outcome, found.said) == ("fine", "checks: compile, go vet, gofmt")
    found = await judged(go_project, {"a.go": "package app\nfunc F(a int) { a = a }\n"})
    assert "go vet finds 1 new error" in found.said and "gofmt finds 1" in found.said


@pytest.mark.needs("cargo")
async def test_rust(project):
    start = {
        "Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"\n',
        "justfile": "lint:\n    cargo clippy -- -D warnings\n    cargo fmt -- --check\n",
        "src/lib.rs": "pub fn f() {}\n",
    }
    project.write(start).commit()
    found = await judged(project, {"src/lib.rs": "pub fn f(a: &[u8]) -> bool { a.len() == 0 }\n"})
    assert "[clippy::len_zero]" in found.said
    assert "rustfmt finds 1" in found.said or "not installed: rustfmt" in found.said


def listing(command):
    return {"tarloop.toml": f'[verify]\nchecks = ["{command}"]\n'}


SHELL = listing("make lint") | {"Makefile": "lint:\n\tsh -n a.sh\n", "a.sh": "true\n"}
BROKEN = {"a.sh": "if\n"}
LISTED = {
    "passes": ({}, {"a.sh": "false\n"}, "fine", "checks: `make lint`"),
    "broken": ({}, BROKEN, "failed", "`make lint` fails, and did not at the start"),
    "dropped": ({}, BROKEN | {"tarloop.toml": ""}, "failed", "a.sh"),
    "weakened": ({}, BROKEN | {"Makefile": ("sh -n", "cat")}, "tests-changed", "to Makefile"),
    "script weakened": (
        listing("sh lint.sh") | {"lint.sh": "make lint"},
        BROKEN | {"lint.sh": "true"},
        "tests-changed",
        "only with the changes to lint.sh",
    ),
    "failed already": (BROKEN, {"a.sh": "if\n\n"}, "still-failing", "as at the start"),
    "not installed": (listing("absent-linter"), BROKEN, "not-run", "`absent-linter` could not"),
}


@pytest.mark.needs("make")
@pytest.mark.parametrize("case", LISTED)
async def test_listed_commands(project, case):
    await check(project.write(SHELL), *LISTED[case])


@pytest.mark.needs("make")
async def test_a_check_covers_only_the_files_that_it_reads(project):
    changes = {"a.sh": "false\n", "b.sh": "false\n"}
    found = await judged(project.write(SHELL).commit(), changes, asking=list(changes))
    assert found.read == {"a.sh"}
