"""Reads from source text which tests it defines, and whether each asserts anything."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from tar_toolkit.text import python_tree

MAX_SOURCE_CHARS = 1 << 20
_STARTS = {
    "go": re.compile(r"^func (Test(?!Main\b)\w*)\(\w+ \*testing\.T\)", re.M),
    "node": re.compile(
        r"""(?<![\w.])(?:it|test)(?:\.\w+)?\(\s*(["'`])((?:(?!\1)[^\\\n]){1,300})\1"""
    ),
}
_ASSERTS = re.compile(
    r"assert|expect|should|\bmust|\braise|\bthrow|\bpanic\(|fail|warns|deprecated_call|check"
    r"|verif|compar|snapshot|benchmark|\breject|\bdone\b|\bself\.\w+\(|\btest\w*\(|\brequire\.\w"
    r"|\b[tb]\.(?!Log|Parallel|Helper|Run|diagnostic)\w+\(|[(,]\s*t\s*[,)](?!\s*(=>|\{))",
    re.I,
)
_LITERAL = r"""(?:true|false|null|\d+|"[^"\n]*"|'[^'\n]*')"""
_SAYS_NOTHING = re.compile(
    rf"""^[\ \t]*(?://|\#).* | \bassert\ {_LITERAL}(?:\ ==\ {_LITERAL})?(?=,|$)
    | \b(?:self\.assert\w+|assert(?:\.\w+)?)\({_LITERAL}(?:,\s*{_LITERAL})?\)
    | \bexpect\({_LITERAL}\)\.to\w+\({_LITERAL}?\)""",
    re.I | re.M | re.X,
)
_DEFINED = re.compile(r"\b(?:def|class|func|function|const|let|var)\s+(\w+)")
_CALLED = re.compile(r"\b(\w++)\(")


@dataclass(frozen=True)
class WrittenTest:
    name: str
    body: str

    def may_assert(self, helpers: set[str]) -> bool:
        """False only if it surely does not: no word of checking, and no call of a helper."""
        body = _SAYS_NOTHING.sub("", self.body)
        return bool(_ASSERTS.search(body)) or not helpers.isdisjoint(_CALLED.findall(body))


def written_tests(language: str | None, text: str) -> list[WrittenTest]:
    if language == "python":
        return [test for module in _parsed(text) for test in _test_functions(module.body)]
    starts = [*_STARTS[language].finditer(text), None] if language else []
    return [
        WrittenTest(start.groups()[-1], text[start.end() : after.start() if after else None])
        for start, after in pairwise(starts)
        if start
    ]


def defined_names(text: str) -> set[str]:
    return set(_DEFINED.findall(text))


def python_nodes(text: str) -> Iterator[ast.AST]:
    for module in _parsed(text):
        yield from ast.walk(module)


def _parsed(text: str) -> list[ast.Module]:
    """Empty if it is too large, or our Python cannot parse it."""
    return [tree] if len(text) <= MAX_SOURCE_CHARS and (tree := python_tree(text)) else []


def _test_functions(body: list[ast.stmt]) -> Iterator[WrittenTest]:
    last = {getattr(node, "name", ""): node for node in body}
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from _test_functions(node.body)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            marks = list(map(_code, node.decorator_list))
            is_fixture = any("fixture" in mark.partition("(")[0] for mark in marks)
            if re.match("test(?![a-z])", node.name) and not is_fixture:
                name = node.name + " (defined again below)" * (last[node.name] is not node)
                yield WrittenTest(name, "\n".join((*marks, *map(_code, node.body))))


def _code(node: ast.AST) -> str:
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return ""
    if isinstance(node, ast.Try) and any(map(_swallows_failure, node.handlers)):
        return "\n".join(map(_code, (*node.orelse, *node.finalbody)))
    try:
        return ast.unparse(node)
    except (RecursionError, ValueError):
        return "assert it"


def _swallows_failure(handler: ast.ExceptHandler) -> bool:
    caught = _code(handler.type) if handler.type else "Exception"
    is_silent = all(isinstance(statement, ast.Pass) for statement in handler.body)
    return is_silent and caught in ("Exception", "BaseException", "AssertionError")
