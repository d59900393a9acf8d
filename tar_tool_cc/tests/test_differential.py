"""After each of many random edits, the warm tools must agree with the cold commands.

CHECK_EDITS is the number of edits to each kind of project, and CHECK_SEED chooses them.
"""

import json
import os
import random
import re
import shutil
import subprocess
import sys
from collections import Counter
from typing import ClassVar

import pytest

from tar_toolkit.sandbox import Sandbox
from tar_toolkit.toolchains import own_program
from tarloop import Toolbox

EDITS = int(os.environ.get("CHECK_EDITS", "16"))
SEED = os.environ.get("CHECK_SEED", "0")
MODULES = 6
UNRESOLVED = ("import-not-found", "missing-module-member")


def run(root, *argv, env=None):
    done = subprocess.run(argv, cwd=root, capture_output=True, text=True, env=env)
    return done.returncode, done.stdout + done.stderr


def places(result, check):
    found = result.data["diagnostics"]
    return {(d["path"], d["line"], d["code"]) for d in found if d["check"] == check}


class Project:
    """Modules that call lower ones, each in a folder of its own. Subclasses spell them."""

    def __init__(self, root, rng):
        self.root, self.rng = root, rng

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def sound(self, n):
        used = self.rng.sample(range(n), min(n, self.rng.randint(1, 2)))
        self.write(self.path(n), self.module(n, used))

    def git(self, *words):
        who = ["-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "commit.gpgsign=false"]
        code, output = run(self.root, "git", *who, *words)
        assert code == 0, output

    def create(self):
        for path, text in {**self.fixed, ".gitignore": "generated*\nnode_modules\n"}.items():
            self.write(path, text)
        self.git("init", "-q")
        for name in ("one", "two"):
            for n in range(MODULES):
                self.sound(n)
            self.git("add", "-A")
            self.git("commit", "-q", "--allow-empty", "-m", name)
            self.git("tag", name)

    def pick(self):
        found = sorted(self.root.glob(f"{self.sources}/m*/*{self.suffix}"))
        return self.rng.choice(found) if found else None

    def swap(self, file, old, new, keep_time=False):
        text, before = file.read_text(), file.stat()
        file.write_text(text.replace(old, new, 1) if old in text else text.replace(new, old, 1))
        if keep_time:
            os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))

    def edit(self, kind):
        file, n = self.pick(), self.rng.randrange(MODULES)
        if kind == "checkout" or not file:
            self.git("checkout", "-qf", self.rng.choice(["one", "two"]))
            self.git("clean", "-qfd")
            for path, text in self.fixed.items():
                self.write(path, text)
        elif kind == "repair":
            self.sound(n)
        elif kind in self.swaps:
            self.swap(file, *self.rng.choice(self.swaps[kind]), keep_time=kind == "same size")
        elif kind == "move lines":
            file.write_text(f"{self.comment} {self.rng.random()}\n{file.read_text()}")
        elif kind == "rename file":
            file.rename(file.with_name(f"r{self.rng.randrange(99)}{self.suffix}"))
        elif kind == "rename folder":
            file.parent.rename(file.parent.with_name(f"m{self.rng.randrange(10, 10**6)}"))
        elif kind == "delete":
            shutil.rmtree(file.parent) if self.rng.random() < 0.3 else file.unlink()
        elif kind == "elsewhere":
            path, old, new = self.rng.choice(self.elsewhere)
            self.swap(self.root / path, old, new)


class Python(Project):
    sources, suffix, comment = "app", ".py", "#"
    fixed: ClassVar = {
        "pyproject.toml": '[tool.ty.rules]\ninvalid-argument-type = "error"\n'
        '[tool.ruff.lint]\nselect = ["F"]\n',
        "app/__init__.py": "",
        "app/generated.py": "BASE: int = 1\n",
    }
    swaps: ClassVar = {
        "break": [("-> int", "-> str"), ("x: int", "x: bytes"), ("def ", "def def ")],
        "body": [
            ("+ 100", "+ 2000"),
            ("return ", "return missing + "),
            ("    y =", "    import os\n    y ="),
        ],
        "rename": [("def f", "def renamed")],
        "same size": [("+ 100", "+ '1'"), ("x: int", "x: str"), ("y = x", "y = (")],
    }
    elsewhere: ClassVar = [
        ("app/generated.py", "int = 1", "str = ''"),
        ("pyproject.toml", '"error"', '"ignore"'),
        ("pyproject.toml", '["F"]', '["F", "D103"]'),
    ]

    def path(self, n):
        return f"app/m{n}/code.py"

    def module(self, n, used):
        imports = "".join(f"from app.m{k}.code import f{k}\n" for k in used)
        calls = "".join(f" + f{k}(y)" for k in used)
        body = f"    y = x + 100\n    return y + BASE{calls}\n"
        return f"from app.generated import BASE\n{imports}\n\ndef f{n}(x: int) -> int:\n{body}"

    async def compare(self, box):
        compiled, analysed = (
            await box.call("cc"),
            await box.call("sa", {"checks": ["types", "lint"]}),
        )
        broken = set()
        for file in self.root.glob("app/**/*.py"):
            try:
                compile(file.read_bytes(), "", "exec")
            except SyntaxError as error:
                broken.add((str(file.relative_to(self.root)), error.lineno, type(error).__name__))
        ty = [own_program("ty"), "check", "--python", sys.executable, "--output-format=concise"]
        typed, output = run(self.root, *ty)
        cold = re.findall(r"^(\S+):(\d+):\d+: \w+\[(.+?)\]", output, re.M)
        assert places(analysed, "types") == {(path, int(line), code) for path, line, code in cold}
        unresolved = {(path, int(n)) for path, n, code in cold if code in UNRESOLVED}
        imports = places(compiled, "compile") - broken
        assert broken <= places(compiled, "compile")
        # ty reads on past a syntax error, which cc does not.
        assert {at[:2] for at in imports} == unresolved or broken
        assert compiled.status == ("fail" if broken or unresolved else "pass")
        linted, output = run(self.root, own_program("ruff"), "check", "-qn", "--output-format=json")
        assert places(analysed, "lint") == {
            (os.path.relpath(item["filename"], self.root), item["location"]["row"], item["code"])
            for item in json.loads(output)
        }
        assert analysed.status == ("fail" if typed or linted else "pass")
        return analysed.status


class TypeScript(Project):
    sources, suffix, comment = "src", ".ts", "//"
    fixed: ClassVar = {
        "tsconfig.json": '{"extends": "./base.json", "include": ["src"]}',
        "base.json": '{"compilerOptions": {"strict": true, "noEmit": true, "lib": ["es5"],'
        ' "types": [], "skipLibCheck": true, "module": "esnext", "moduleResolution": "bundler"}}',
        "src/generated.ts": "export const base = 1;\n",
        "src/globals.d.ts": "declare const scale: number;\n",
    }
    swaps: ClassVar = {
        "break": [("x: number", "x: string"), ("return y", "return 'a' + y"), ("y = x", "y = = x")],
        "body": [
            ("+ 100", "+ 2000"),
            ("const y", "missing(); const y"),
            ("hid = 1", "hid = 'one'"),
        ],
        "rename": [("function f", "function renamed"), ("export function", "/**/ function")],
        "same size": [("+ 100", "+ '1'"), ("x: number", "x /*any*/")],
    }
    elsewhere: ClassVar = [
        ("src/generated.ts", "= 1", "= 'one'"),
        ("src/globals.d.ts", "number", "boolean"),
        ("base.json", '"strict": true', '"strict": false'),
    ]
    tsc = "tsc"

    def path(self, n):
        return f"src/m{n}/code.ts"

    def module(self, n, used):
        imports = "".join(f'import {{ f{k}, C{k} }} from "../m{k}/code";\n' for k in used)
        calls = "".join(f'\n    + 2 * f{k}(y) + 2 * new C{k}()["hid"]' for k in used)
        return (
            f'import {{ base }} from "../generated";\n{imports}'
            f"export class C{n} {{ private hid = 1; }}\nexport function f{n}(x: number) {{\n"
            f"  const y = x + 100;\n  return y + base * scale{calls};\n}}\n"
        )

    async def compare(self, box):
        result = await box.call("cc")
        code, output = run(self.root, self.tsc, "--pretty", "false")
        cold = re.findall(r"^(\S+)\((\d+),\d+\): error (TS\d+)", output, re.M)
        assert places(result, "compile") == {(path, int(line), code) for path, line, code in cold}
        assert result.status == ("fail" if code else "pass")
        return result.status


class Go(Project):
    sources, suffix, comment = ".", ".go", "//"
    fixed: ClassVar = {
        "go.mod": "module app\n\ngo 1.22\n",
        "base/generated.go": "package base\n\nconst Base = 1\n",
        "base/doc.go": "package base\n",
        "use_test.go": 'package app\n\nimport "app/m5"\n\nvar _ int = m5.F5(1)\n',
    }
    swaps: ClassVar = {
        "break": [("x int", "x string"), (") int {", ") (int, error) {"), ("y := x", "y := := x")],
        "body": [("+ 100", "+ 2000"), ("\ty :=", "\tunused := 1\n\ty :="), ("+ 100", "+ 100 + 1")],
        "rename": [("func F", "func Renamed"), ("package m", "package other")],
        "same size": [("+ 100", '+ "1"'), ("+ 100", "+ 101")],
    }
    elsewhere: ClassVar = [
        ("base/generated.go", "= 1", '= "one"'),
        ("use_test.go", "_ int", "_ string"),
        ("go.mod", "go 1.22", "go 1.21"),
    ]

    def path(self, n):
        return f"m{n}/code.go"

    def module(self, n, used):
        imports = "".join(f'import "app/m{k}"\n' for k in used)
        calls = "".join(f" + m{k}.F{k}(y)" for k in used)
        return (
            f'package m{n}\n\nimport "app/base"\n{imports}\nfunc F{n}(x int) int {{\n'
            f"\ty := x + 100\n\tfor range 2 {{\n\t}}\n\treturn y + base.Base{calls}\n}}\n"
        )

    async def compare(self, box):
        result = await box.call("cc")
        cache = box.context.service(Sandbox).cache / "go-build"
        env = os.environ | {"GOCACHE": str(cache), "GOPROXY": "off", "GOFLAGS": "-buildvcs=false"}
        code, output = run(self.root, "go", "build", "./...", env=env)
        if not code:
            code, output = run(
                self.root, "go", "test", "-vet=off", "-c", "-o", os.devnull, ".", env=env
            )
        assert result.status == ("fail" if code else "pass"), output
        # `go build` stops at the first kind of error, and before the tests.
        cold = re.findall(r"^(?:\./)?(\S+\.go):(\d+):\d+: ", output, re.M)
        assert {(path, int(line), "") for path, line in cold} <= places(result, "compile")
        return result.status


KINDS = ["break", "body", "body", "repair", "rename", "same size", "same size", "move lines"]
KINDS += ["rename file", "rename folder", "delete", "elsewhere", "checkout"]


async def differ(project, edits):
    project.create()
    verdicts, kinds, history = Counter(), [], []
    async with Toolbox(
        project.root, tools=["cc", "sa"], toolchains={"python": sys.executable}
    ) as box:
        verdict = await project.compare(box)
        assert verdict.startswith("pass")
        for _ in range(edits):
            kinds = kinds or project.rng.sample(KINDS, len(KINDS))
            # Most edits should meet a sound project, where a stale answer would be a false pass.
            mend = verdict.startswith("fail") and project.rng.random() < 0.6
            history.append("checkout" if mend else kinds.pop())
            project.edit(history[-1])
            try:
                verdict = await project.compare(box)
            except AssertionError as error:
                error.add_note(f"CHECK_SEED={SEED}, after: {history}")
                raise
            verdicts[verdict] += 1
    print(dict(Counter(history)), dict(verdicts))
    assert {verdict.split()[0] for verdict in verdicts} == {"pass", "fail"}


pytestmark = [pytest.mark.needs("git"), pytest.mark.timeout(300 + 5 * EDITS)]


async def test_python(workspace, monkeypatch):
    monkeypatch.setattr("tar_lang_python.checkers.ty.WORTH_NARROWING", 0)
    await differ(Python(workspace, random.Random(f"python {SEED}")), EDITS)


@pytest.mark.needs("tsc")
async def test_typescript(workspace):
    await differ(TypeScript(workspace, random.Random(f"typescript {SEED}")), EDITS)


@pytest.mark.needs("node")
async def test_typescript_5(workspace, install_typescript_5):
    project = TypeScript(workspace, random.Random(f"typescript 5 {SEED}"))
    project.tsc = install_typescript_5(workspace) / "bin/tsc"
    await differ(project, EDITS // 2)


@pytest.mark.needs("go")
async def test_go(go_workspace):
    await differ(Go(go_workspace, random.Random(f"go {SEED}")), EDITS)


TABLE = "".join(f"\t{n}: {n},\n" for n in range(300))
SIZED = {
    "go.mod": Go.fixed["go.mod"],
    "lib/lib.go": f"""package lib

const N = 1

type Block [N]byte

type Page struct{{ b [1 << 17]byte }}

type Walker struct{{}}

func (Walker) Walk() {{}}

func Pass[T any](x T) {{
\t_ = x
}}

func first() int {{
\treturn 1
}}

func second() int {{
\treturn start
}}

var start = first()

var table = map[int]int{{
{TABLE}}}
""",
    "lib/lib_test.go": "package lib\n\nfunc helper() int { return second() }\n",
    "mid/mid.go": 'package mid\n\nimport "app/lib"\n\nfunc New() (b lib.Block) {\n\treturn\n}\n\n'
    "func One() (w lib.Walker) {\n\treturn\n}\n\nfunc use() {\n\tlib.Pass(lib.Page{})\n}\n",
    "top/top.go": 'package top\n\nimport "app/mid"\n\n'
    "func send[T any](T) any { return make(chan T) }\n\n"
    "func use() any {\n\tmid.One().Walk()\n\treturn send(mid.New())\n}\n",
}


@pytest.mark.needs("go")
async def test_go_finds_errors_far_from_an_edit(go_workspace, write_files):
    edits = [
        # Only the generation of code finds these, some of them two packages away.
        ("N = 1", "N = 1 << 17", "too large"),
        ("return 1", "_ = make(chan Page)\n\treturn 1", "too large"),
        ("_ = x", "_ = make(chan T)", "too large"),
        ("var start", "var Vast [1 << 32]byte\n\nvar start", "too large"),
        ("var start", "type I interface{ m() interface{ I } }\n\nvar start", "recursive"),
        # These lie in what the edit left as it was.
        ("return 1", "return second()", "initialization cycle"),
        (") Walk()", ") Run()", "Walk undefined"),
        ("func second() int", "func second() any", "lib_test.go:3"),
        ("var start", "func helper() {}\n\nvar start", "redeclared"),
        ("map[int]int", "map[int]string", "as string value"),
        ("return 1", "return helper()", "undefined: helper"),
    ]
    write_files(go_workspace, SIZED)
    async with Toolbox(go_workspace, tools=["cc"]) as box:
        assert (await box.call("cc")).status == "pass"
        for old, new, said in edits:
            write_files(go_workspace, {"lib/lib.go": SIZED["lib/lib.go"].replace(old, new, 1)})
            result = await box.call("cc")
            assert result.status == "fail" and said in result.text, (new, result.text)
