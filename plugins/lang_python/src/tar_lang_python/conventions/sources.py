"""Reads Python source: its imports, the tests that it defines, and its doctests."""

import ast
import re
from collections.abc import Iterator

from tar_toolkit.conventions import Import, WrittenTest
from tarloop import CannotCheck

from ..trees import python_tree

MAX_SOURCE_CHARS = 1 << 20
_IMPORT = re.compile(
    r"""^[\ \t]*(?:from\ +([\w.]+)\ +)?import\ +(\([^)]*\)|[\w.,*\ ]+)
    | \b(?:__import__|import_module|importorskip)\(\s*["']([\w.]+)""",
    re.M | re.X,
)
_ALIAS = re.compile(r"([\w.]+|\*)(?:\s+as\s+(\w+))?")
_EXAMPLE = re.compile(r">>>.*(?:\n(?![ \t]*(?:>>>|$)).*)*", re.M)
_DOCUMENTED = ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef


def parsed(text: str) -> ast.Module | None:
    """Return the syntax tree, or None if the text is too large or our Python cannot parse it."""
    return python_tree(text) if len(text) <= MAX_SOURCE_CHARS else None


def imports(text: str) -> Iterator[Import]:
    """Yield what source imports. `from a import b` may mean the module `a/b` as well as `a`."""
    for package, aliases, dynamic in _IMPORT.findall(text):
        for name, alias in _ALIAS.findall(dynamic or re.sub("#.*", "", aliases)):
            bound = frozenset({alias or name.partition(".")[0]})
            for module in (package, f"{package}.{name}"):
                if module := module.strip(".*"):
                    yield Import(module.replace(".", "/"), bound)


def with_doctests(code: str, tests: str) -> str:
    """Return `code`, with the docstrings of `tests` wherever their examples differ.

    It is `tests` itself if either cannot be parsed, or a docstring with examples is gone.
    """
    if _examples(code) == _examples(tests):
        return code
    own, other = parsed(code), parsed(tests)
    if not (own and other):
        return tests
    wanted = {name: ast.get_docstring(node, False) or "" for name, node in _documented(other)}
    lines = code.encode().split(b"\n")  # The tree's columns count bytes.
    documented = [(name, node) for name, node in _documented(own) if ast.get_docstring(node)]
    for name, node in sorted(documented, key=lambda one: -one[1].body[0].lineno):
        docstring, replacement = node.body[0], wanted.get(name, "")
        if _examples(ast.get_docstring(node, False) or "") != _examples(replacement):
            first, last = docstring.lineno - 1, (docstring.end_lineno or 0) - 1
            before, after = (
                lines[first][: docstring.col_offset],
                lines[last][docstring.end_col_offset :],
            )
            lines[first : last + 1] = [before + ascii(replacement).encode() + after]
    lost = wanted.keys() & dict(_documented(own)).keys() - dict(documented).keys()
    return tests if any(_examples(wanted[name]) for name in lost) else b"\n".join(lines).decode()


def _examples(text: str) -> list[list[str]]:
    return [example.split() for example in _EXAMPLE.findall(text)]


def _documented(node: _DOCUMENTED, name: str = "") -> Iterator[tuple[str, _DOCUMENTED]]:
    """Each thing that may have a docstring, under its qualified name."""
    yield name, node
    waiting: list[ast.AST] = list(node.body)
    for child in waiting:
        if isinstance(child, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            yield from _documented(child, f"{name}.{child.name}")
        elif not isinstance(child, ast.expr):
            waiting += ast.iter_child_nodes(child)


def written_tests(text: str) -> list[WrittenTest]:
    """Return the test functions and methods. Raises `CannotCheck` if the text is too large."""
    if len(text) > MAX_SOURCE_CHARS:
        raise CannotCheck(f"New tests are not looked for past {MAX_SOURCE_CHARS:,} characters")
    tree = parsed(text)
    return list(_test_functions(tree.body)) if tree else []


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
    except RecursionError, ValueError:
        return "assert it"


def _swallows_failure(handler: ast.ExceptHandler) -> bool:
    caught = _code(handler.type) if handler.type else "Exception"
    is_silent = all(isinstance(statement, ast.Pass) for statement in handler.body)
    return is_silent and caught in ("Exception", "BaseException", "AssertionError")
