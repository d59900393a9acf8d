"""What a Python module imports and offers: roughly by its lines, and exactly by its syntax."""

import ast
import re
from collections.abc import Iterator

from tar_toolkit.text import decode

from ..trees import python_tree

ANYTHING = "*"
"""Among a module's names, if it may have names that its text does not show."""
ANY_MODULE = "/"
"""Likewise, for the modules below a package."""

_STATEMENT = re.compile(
    r"\n(?:from +([\w.]+) +import *(\([^)]*|.*)|import +(.*)|(?:def|class|async def) +(\w+)"
    r"|(\w+) *[:=])"
)
_COMMENT = re.compile("[#;].*")
_ALIAS = re.compile(r"([\w.]+)(?:\s+as\s+(\w+))?")
_MAKES_MODULES = re.compile(rb"__path__|\bmeta_path\b|\bmodules\s*(\[|\.\s*(update|setdefault))")
_MAKES_NAMES = re.compile(
    rb"\b(globals|locals|vars|exec|setattr|_convert_)\s*\(|\b(global_enum|__name__\s*[,)\]])"
)
_MAY_NOT_IMPORT = re.compile(rb"sys\.(path|modules)|importorskip|SkipTest|allow_module_level")
_LOGGER = re.compile(rb"[lL]ogger\(__name__\)")


def skim(content: bytes) -> tuple[set[str], set[str]]:
    """Its unindented imports, as `module` or `module:name`, and most of its names."""
    text = "\n" + decode(content)
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\\\n", " ")
    imports, names = set(), set()
    for module, taken, modules, defined, assigned in _STATEMENT.findall(text):
        names.add(defined or assigned)
        for name, alias in _ALIAS.findall(_COMMENT.sub("", taken or modules)):
            imports.add(f"{module}:{name}" if module else name)
            names.add(alias or name.partition(".")[0])
        if taken.startswith("*"):
            imports.add(module)
    if b"modules" in content or b"path" in content:
        names.add(ANY_MODULE if _MAKES_MODULES.search(content) else "")
    return imports, names - {""}


def all_names(content: bytes) -> set[str]:
    """Every name that the module may have."""
    tree, found = python_tree(content), set()
    if not tree or _MAKES_NAMES.search(_LOGGER.sub(b"", content)):
        return {ANYTHING}
    waiting: list[ast.AST] = [tree]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            found.add(node.id)
        elif isinstance(node, ast.alias):
            found.add(node.asname or node.name.partition(".")[0])
        elif isinstance(name := getattr(node, "name", getattr(node, "rest", None)), str):
            found.add(name)
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            inner = ast.walk(node) if b"global" in content else ()
            found.update(*(one.names for one in inner if isinstance(one, ast.Global)))
        else:
            waiting += ast.iter_child_nodes(node)
    return {ANYTHING} if "__getattr__" in found else found


def sure_imports(content: bytes) -> Iterator[tuple[str, ast.stmt | ast.alias]]:
    """The imports that run whenever the module does, spelt as `skim` spells them."""
    tree = None if _MAY_NOT_IMPORT.search(content) else python_tree(content)
    for node in tree.body if tree else ():
        if isinstance(node, ast.Import):
            yield from ((alias.name, alias) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            yield from ((f"{module}:{one.name}".removesuffix(":*"), one) for one in node.names)
