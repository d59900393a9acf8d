import argparse
import ast
import asyncio.base_events
import dataclasses
from pathlib import Path

import pytest

from tar_toolkit.syntax import find_definitions, installed_syntaxes, named, syntax_of

SYNTAXES = {syntax.name: syntax for syntax in installed_syntaxes()}


def definitions(source, language):
    return find_definitions(source, SYNTAXES[language])


def parses(source, language):
    return SYNTAXES[language].first_error(source) is None


PYTHON = b"""\
LIMIT = a = 3
x, (y, *z) = 1, (2, 3)
type Pair[T] = tuple[T, T]

@cached
class Shop(Base):
    size: int = 0

    async def open(
        self,
        door,
    ) -> bool:  # Why not.
        self.door = self.size = local = door
        def helper(): ...
        self.door = None
"""

TYPESCRIPT = b"""\
export const LIMIT = 3, { a, b: [c] } = load();
const fs = require("fs");
export const add = (a: number, b: { inline: 1 }): number => a + b;
export interface Shape { area(): number; name: string }
export type Id = { value: string } | null;
enum Colour { Red, Green = 2 }
declare namespace Geo { function far(): void; const R: number }
export abstract class Shop<T> extends Base {
  size = 0;
  close = () => {};
  @logged
  async open(door: T) { const local = 1; function helper() {} }
}
const api = { get() {}, put: function () {}, plain: 1 };
Shop.prototype.old = function () {};
"""

GO = b"""\
package shop

const Limit = 3
var (
	a, b = 1, 2
	_    = 3
)
type Shop[T any] struct {
	Size, Age int
	Base
}
type Opener interface { Open() error }
type ID = string

func (s *Shop[T]) Open(door int) error {
	var local = 1
	return nil
}
func New() {}
"""


def listed(source, language):
    return ", ".join(f"{each.kind} {each.qualified}" for each in definitions(source, language))


def test_python():
    assert listed(PYTHON, "python") == (
        "variable LIMIT, variable a, variable x, variable y, variable z, type Pair, class Shop, "
        "field Shop.size, method Shop.open, attribute Shop.door, function Shop.open.helper"
    )
    found = definitions(PYTHON, "python")
    [shop], [method], [helper] = (named(found, name) for name in ("Shop", "open", "helper"))
    assert (shop.start_line, shop.line, shop.column, shop.end_line) == (5, 6, 7, 15)
    assert method.signature == "async def open(self, door) -> bool"
    assert helper.local and not method.local


@pytest.mark.parametrize("language", ["typescript", "tsx"])
def test_typescript(language):
    assert listed(TYPESCRIPT, language) == (
        "constant LIMIT, constant a, constant c, function add, interface Shape, method Shape.area, "
        "field Shape.name, type Id, field Id.value, enum Colour, constant Colour.Red, "
        "constant Colour.Green, namespace Geo, function Geo.far, constant Geo.R, class Shop, "
        "field Shop.size, method Shop.close, method Shop.open, function Shop.open.helper, "
        "constant api, method api.get, method api.put, method Shop.old"
    )
    [method] = named(definitions(TYPESCRIPT, language), "Shop.open")
    assert (method.signature, method.start_line, method.line) == ("async open(door: T)", 11, 12)


def test_newer_typescript_parses():
    source = b"export type * from 'a';\ninterface Box<in out T,\n  out U = 1> { get(): T }"
    assert parses(source, "typescript")
    box, get = definitions(source, "typescript")
    assert (box.signature, get.qualified) == ("interface Box<in out T, out U = 1>", "Box.get")


def test_javascript():
    source = (
        b"class A { b = 1; #c() {} }\nexports.d = () => <p/>;\nmodule.exports = function e() {}"
    )
    assert listed(source, "javascript") == "class A, field A.b, method A.#c, function d, function e"


def test_parameter_properties_are_fields():
    source = b"class A { constructor(private b: B, readonly c = 1, d: D) {} e(f: F) {} }"
    assert listed(source, "typescript") == (
        "class A, method A.constructor, field A.b, field A.c, method A.e"
    )


def test_an_expression_with_a_name_of_its_own():
    source = b"on(function a() {}); var b = function b() {}; const C = class D { e() {} }"
    assert listed(source, "javascript") == "function a, function b, class C, class C.D, method C.e"


def test_go():
    assert listed(GO, "go") == (
        "constant Limit, variable a, variable b, struct Shop, field Shop.Size, field Shop.Age, "
        "interface Opener, method Opener.Open, type ID, method Shop.Open, function New"
    )
    [method] = named(definitions(GO, "go"), "Shop.Open")
    assert method.signature == "func (s *Shop[T]) Open(door int) error"
    assert (method.start_line, method.end_line) == (15, 18)


@pytest.mark.parametrize(
    ("source", "language"), [(PYTHON, "python"), (TYPESCRIPT, "typescript"), (GO, "go")]
)
def test_a_file_saved_on_windows_gives_the_same(source, language):
    saved = b"\xef\xbb\xbf" + source.replace(b"\n", b"\r\n")
    assert parses(saved, language)
    assert definitions(saved, language) == definitions(source, language)


def test_columns_count_characters():
    assert definitions("é = 'ü'; b = 1".encode(), "python")[1].column == 10


def test_a_broken_file_is_located_and_still_read():
    source = b"def good(): ...\n\ndef bad(:\n    pass\n"
    assert not parses(source, "python")
    assert SYNTAXES["python"].first_error(source).line == 3
    assert parses(PYTHON, "python")
    assert named(definitions(source, "python"), "good")


def test_languages():
    paths = ["a/b.py", "a.d.ts", "a.tsx", "a.go/README", "py"]
    assert [*map(syntax_of, paths)] == [*map(SYNTAXES.get, ["python", "typescript", "tsx", "", ""])]


@pytest.mark.parametrize("module", [argparse, dataclasses, asyncio.base_events])
def test_python_agrees_with_the_interpreter(module):
    def walk(node, prefix):
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                yield prefix + child.name, child.lineno, child.end_lineno
                yield from walk(child, f"{prefix}{child.name}.")
            else:
                yield from walk(child, prefix)

    source = Path(module.__file__).read_bytes()
    assert [
        (each.qualified, each.line, each.end_line)
        for each in definitions(source, "python")
        if each.kind in ("class", "function", "method")
    ] == list(walk(ast.parse(source), ""))


ODD_PYTHON = b"""\
(first,  # One: 'two'.
 [second, *third],
 table[0],
) = load()
if ready: fourth = 1; fifth: int
sixth \\
    = seventh = 2
class \\
    Eighth:
    def __init__(self):
        self.ninth, self . tenth = 1, 2
        self.eleventh: int
"""


@pytest.mark.parametrize(
    ("source", "language"),
    [(PYTHON, "python"), (ODD_PYTHON, "python"), (TYPESCRIPT, "typescript"), (GO, "go")],
)
def test_screening_never_rules_out_a_definition(source, language):
    for equals in b" = ", b"=", b"\t=\t":
        spaced = source.replace(b" = ", equals)
        for found in definitions(spaced, language):
            assert SYNTAXES[language].may_define(spaced, found.name), found


def test_screening_rules_out_plain_uses():
    uses = b"from a import Shop\nShop(size=1).open()\nif x is Shop:\n    y.Shop = MyShop\n"
    assert not SYNTAXES["python"].may_define(uses, "Shop")
    assert not SYNTAXES["go"].may_define(b"x := shop.Open()", "Open")
