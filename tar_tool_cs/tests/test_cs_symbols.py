import random
import shutil
import sys
import textwrap
from pathlib import Path

import pytest
from ast_grep_py import SgRoot

PROJECT = {
    "shop/cart.py": (
        "class Cart:\n"
        "    def total(self):  # The total.\n"
        "        return 'total', f'{self.total}'\n"
        "def subtotal(cart):\n"
        "    try:\n"
        "        return cart.total()\n"
        "    except KeyError:\n"
        "        log(1, 2)\n"
    ),
    "tests/test_cart.py": "def total(): ...\n",
    "web/cart.ts": (
        "export class Basket {\n"
        "  total(n: number): number { return $total + log(`total ${this.total}`); }\n"
        "}\n"
    ),
    "api/order.go": (
        "package api\n"
        "type Order struct{}\n"
        'func (o *Order) total() int { fmt.Println("total"); return o.total() }\n'
    ),
}
CART, BASKET, ORDER = "shop/cart.py:2:9", "web/cart.ts:2:3", "api/order.go:3:17"


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("total", [ORDER, CART, BASKET, "tests/test_cart.py:1:5"]),
        ("Cart.total", [CART]),
        ("shop.cart.Cart.total", [CART]),
        ("Basket.total()", [BASKET]),
        ("(*Order).total", [ORDER]),
        ("api.Order", ["api/order.go:2:6"]),
        ("class Cart", ["shop/cart.py:1:7"]),
        ("art.total", []),
    ],
)
async def test_definitions(cs, write, places, query, expected):
    write(PROJECT)
    assert places(await cs(query, "def")) == expected


async def test_a_file_that_does_not_parse_is_named(cs, write):
    write({"a.py": "def total(): ...\nclass (:\n"})
    result = await cs("total", "def")
    assert result.data["total"] == 1 and "did not fully parse (a.py)" in result.text


async def test_references_are_in_code_and_say_that_they_are_by_name(cs, write, places):
    write(PROJECT)
    result = await cs("Cart.total", "refs")
    assert places(result) == [
        *(CART, "shop/cart.py:3:33", "shop/cart.py:6:21"),
        *(ORDER, "api/order.go:3:62", BASKET, "web/cart.ts:2:64", "tests/test_cart.py:1:5"),
    ]
    assert "by name" in result.text and "(in subtotal)" in result.text
    assert (result.data["exact"], result.data["in_comments_and_strings"]) == (False, 4)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("$X.total()", ["api/order.go:3:60", "shop/cart.py:6:16"]),
        ("log($$$)", ["shop/cart.py:8:9", "web/cart.ts:2:46"]),
        ("log($A, $A)", []),
        ("fmt.Println($A)", ["api/order.go:3:31"]),
        ("type $T struct{}", ["api/order.go:2:1"]),
        ("func ($R *Order) $F() int { $$$ }", ["api/order.go:3:1"]),
        ("except $E: $$$", ["shop/cart.py:7:5"]),
        ("def $F(cart)", ["shop/cart.py:4:1"]),
        ("total($$$): number { $$$ }", [BASKET]),
    ],
)
async def test_patterns(cs, write, places, pattern, expected):
    write(PROJECT)
    assert places(await cs(pattern, "ast")) == expected


@pytest.mark.parametrize(
    ("name", "source", "pattern", "total"),
    [
        ("a.js", "try { a() } catch (e) { b() }", "catch ($E) { $$$ }", 1),
        ("a.js", "switch (a) { case 1: b(); case 2: c() }", "case $A: $$$", 2),
        ("a.ts", "function f(a: Set<A>): Set<B> { return Set<C> }", "Set<$T>", 3),
        ("a.ts", "interface A { f(a): B }\nf(1)", "f($A)", 1),
        ("a.go", "package p\nfunc f(a *sync.Mutex) { _ = *sync.Mutex }", "*sync.Mutex", 2),
        ("a.go", "package p\nfunc f() { switch a {\ncase 1: g()\n} }", "case $A: g()", 1),
        ("a.py", "key = 1\nf(key=2)", "key=$A", 2),
        ("a.py", "key = 1\nf(key=2)", "key = $A", 1),
    ],
)
async def test_a_pattern_is_read_as_all_that_it_looks_like(cs, write, name, source, pattern, total):
    write({name: source + "\n"})
    assert (await cs(pattern, "ast")).data["total"] == total


SHAPES = {
    "python": (
        ["f({})", "g({}, {})", "{}.h()", "[\n{}]", "(lambda: {})"],
        ["{e}", "x = 'é'; {e}  # f(a)", "if {e}: {e}", "if {e}:\n{b}\nelse:\n{b}", "def f():\n{b}"],
    ),
    "typescript": (
        ["f({})", "$Zod({}, {})", "{}.h()", "[\n{}]", "(() => {{ {} }})"],
        ["{e};", "x = 'é'; {e}; // f(a)", "if ({e}) {e};", "if ({e}) {{\n{b}\n}} else {{\n{b}\n}}"],
    ),
    "go": (
        ["f({}, {})", "g(\n{}, {})", "{}.h()", "func() {{ _ = {} }}()"],
        ["_ = {e}", "x := 'é'; _ = {e} // f(a)", "if y {{\n{b}\n}}", "switch {{\ncase y:\n{b}\n}}"],
    ),
}


@pytest.mark.parametrize(
    ("language", "suffix"), [("python", "py"), ("typescript", "ts"), ("go", "go")]
)
async def test_patterns_agree_with_ast_grep_on_whole_files(cs, write, places, language, suffix):
    chance, (expressions, statements) = random.Random(0), SHAPES[language]

    def expression(leaves, depth=0):
        if depth > 1 or (depth and chance.random() < 0.6):
            return chance.choice(leaves)
        return chance.choice(expressions).format(*(expression(leaves, depth + 1) for _ in "ab"))

    def block(depth=0):
        lines = []
        for _ in range(2):
            shape = chance.choice(statements if depth < 2 else statements[:2])
            inner = textwrap.indent(block(depth + 1), "\t") if "{b}" in shape else ""
            lines.append(shape.format(e=expression(["a", "b", '"c"']), b=inner))
        return "\n".join(lines)

    around = "package p\nfunc main() {{\n{}\n}}\n" if language == "go" else "{}\n"
    files = {f"{n}.{suffix}": around.format(block()) + "(" * (n == 0) for n in range(12)}
    write(files)
    roots = {path: SgRoot(source, language).root() for path, source in files.items()}
    matched = 0
    for _ in range(40):
        pattern = expression(["a", '"c"', "$A", "$A", "$_"])
        in_go = {"context": f"func _() {{ {pattern} }}", "selector": "call_expression"}
        expected = [
            f"{path}:{node.range().start.line + 1}:{node.range().start.column + 1}"
            for path, root in roots.items()
            for node in root.find_all(pattern=in_go if language == "go" else pattern)
        ]
        assert sorted(places(await cs(pattern, "ast", limit=1_000))) == sorted(expected), pattern
        matched += len(expected)
    assert matched > 100


ODD_LAYOUT = '''\
"""f(0) in a docstring, with ' and # and (."""
@f(1)
# A comment with f(0).
@g
class A:
    x = [f(2),
# Left.
  f(3)]; y = f(4)
  # Between.
    def b(self): return \\
f(5)
if a:
\tf(6)
elif f(7): pass
else:
\tmatch f(8):
\t\tcase 1 if f(9):
\t\t\tcase = f(10)
match = f(11), "\\"", '#', f(12)
'''


@pytest.mark.parametrize(
    "ending",
    ["", "\f\n", "\fx = 1\n", "x = " + "(" * 20 + ")" * 20, 'f"""{"""\nf(0)\n"""}"""\n', "'"],
)
async def test_a_pattern_is_found_however_python_is_laid_out(cs, write, ending):
    write({"a.py": ODD_LAYOUT + ending})
    lines = (ODD_LAYOUT + ending).split("\n")
    found = (await cs("f($A)", "ast")).data["matches"]
    calls = [lines[each["line"] - 1][each["column"] - 1 :].partition(")")[0] for each in found]
    assert calls == [f"f({number}" for number in range(1, 13)]
    for pattern, line in ("elif $A: $$$", 14), ("case $A if $B: $$$", 17), ("if a: $$$", 12):
        assert [each["line"] for each in (await cs(pattern, "ast")).data["matches"]] == [line]


async def test_an_outline(cs, write):
    write(PROJECT)
    expected = (
        "`shop/cart.py`: 3 definitions in 1 file.\n"
        "shop/cart.py:1:7: class Cart  (to 3)\n"
        "    2:9: def total(self)  (to 3)\n"
        "  4:5: def subtotal(cart)  (to 8)\n"
        "Searched 1 source file in shop/cart.py."
    )
    for query, path in ("shop/cart.py", None), ("", "shop/cart.py"), ("cart.py", "shop"):
        assert (await cs(query, "outline", path=path)).text == expected
    assert (await cs(".", "outline")).data["files"] == 4


async def test_a_long_outline_keeps_the_outer_definitions(cs, write):
    methods = "".join(f"    def method_{n}(self): ...\n" for n in range(300))
    write({"a.py": f"class First:\n{methods}class Last: ...\n"})
    result = await cs("a.py", "outline")
    assert result.truncated and result.data["total"] == 302 and "302:7: Last" in result.text


EXACT = {"cs": {"exact_references": True}, "toolchains": {"python": sys.executable}}


@pytest.mark.parametrize("settings", [EXACT])
async def test_exact_references_reach_files_that_the_server_leaves_out(cs, write, places):
    write(
        {
            "pyproject.toml": '[tool.ty.src]\ninclude = ["shop.py"]\n',
            "shop.py": (
                "class Cart:\n    def total(self): ...\n"
                "class Bill:\n    def total(self): ...\n"
                "Bill().total()\n"
                "def pay(thing):\n    thing.total()\n"
            ),
            "test_shop.py": "from shop import Cart\n'😀', Cart().total()\n",
        }
    )
    result = await cs("Cart.total", "refs")
    assert places(result) == ["shop.py:2:9", "shop.py:7:11", "test_shop.py:2:13"], result.text
    assert "exact but for 1 marked" in result.text and "(in pay; by name)" in result.text
    assert result.data["of_other_definitions"] == 2
    ambiguous = await cs("total", "refs")
    assert ambiguous.data["total"] == 5 and "several definitions" in ambiguous.text


@pytest.mark.needs("go", "gopls")
@pytest.mark.parametrize("settings", [EXACT])
async def test_exact_references_in_go(cs, write, places):
    source = (
        "package p\ntype A int\ntype B int\n"
        "func (A) Run() {}\nfunc (B) Run() {}\nfunc f(a A, b B) { a.Run(); b.Run() }\n"
    )
    write({"go.mod": "module p\n\ngo 1.21\n", "p.go": source})
    result = await cs("A.Run", "refs")
    assert places(result) == ["p.go:4:10", "p.go:6:22"] and result.data["exact"], result.text


@pytest.mark.needs("tsc")
@pytest.mark.parametrize("settings", [EXACT])
async def test_exact_references_follow_another_name(cs, write, places, workspace):
    modules = next(
        p for p in Path(shutil.which("tsc")).resolve().parents if p.name == "node_modules"
    )
    (workspace / "node_modules").symlink_to(modules)
    write(
        {
            "package.json": "{}",
            "tsconfig.json": "{}",
            "a.ts": "export function run() {}\n",
            "b.ts": "import { run as go } from './a';\ngo();\n",
            "c.ts": "import { run } from '@unknown/alias';\nrun();\n",
        }
    )
    result = await cs("run", "refs")
    assert places(result) == ["a.ts:1:17", "b.ts:1:10", "b.ts:2:1", "c.ts:1:10", "c.ts:2:1"]
    assert result.data["by_name"] == 2  # An import that leads nowhere may still mean it.


@pytest.mark.parametrize("settings", [EXACT])
async def test_without_a_server_references_are_by_name(cs, write, monkeypatch):
    monkeypatch.setenv("PATH", "")
    write({"a.ts": "function run() {}\nrun();\n"})
    result = await cs("run", "refs")
    assert result.data["total"] == 2 and not result.data["exact"]
    assert "by name" in result.text and "No exact answer" in result.text
