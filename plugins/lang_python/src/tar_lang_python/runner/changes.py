"""What a change to a Python source can reach."""

import re
import tomllib
from typing import TYPE_CHECKING

from tar_toolkit.runners import ChangeRules, NameRules
from tar_toolkit.syntax import node_text

from ..syntax.newer import was_lazy

if TYPE_CHECKING:
    from tree_sitter import Node

_EXPORTS = re.compile(r"""__all__\s*(:[^=]+)?\+?=\s*[\[(]([\s,]|"\w+"|'\w+'|#.*\n)*+[\])]""")
_MUTATORS = (
    "append|appendleft|extend|insert|pop|popleft|popitem|remove|clear|update|add|discard"
    "|setdefault|set|reset|push|sort|register|unregister"
)
_WRITES = (
    r"^[ \t]*(\w+)(?:\.\w+|\[.*\])+[ \t]*(?:[-+*/|&]?=(?!=)|,.* = )",
    r"\bdel (\w+)[.\[]",
    r"\b(global)\b",
    r"\b(type)\(\w+\)\.\w+[ \t]*[-+]?=(?!=)",
    r"\.(__class__)\.\w+[ \t]*[-+]?=(?!=)",
    r"\b(?:set|del)attr\(\s*(\w+)",
    # These modules have functions that are named like the methods of a collection.
    rf"(?<![\w.])(?!(?:np|numpy|os|operator|torch)\.\w+\()(\w+)(?:\.\w+|\[.*?\])*\.(?:{_MUTATORS})\(",
    r"\b(os|sys|locale|signal|logging|atexit)\.(?:chdir|putenv|umask|set\w+|signal|disable)\(",
)

_LISTS_PACKAGES = re.compile(
    r"(.*/)?((uv|poetry|pdm|Pipfile)\.lock"
    r"|(requirements/[\w.-]+|[\w.-]*requirements[\w.-]*)\.(txt|in))"
)
_OTHER_TOOLS = (
    *("ruff", "black", "isort", "flake8", "pylint", "bandit", "codespell", "towncrier", "uv"),
    *("mypy", "pyright", "basedpyright", "pyrefly", "ty", "cibuildwheel", "pyproject-fmt"),
)


def _for_tests(path: str, content: bytes) -> object:
    """Tests run with the packages that are installed, whichever the project asks for."""
    if _LISTS_PACKAGES.fullmatch(path):
        return ()
    if path.rpartition("/")[2] != "pyproject.toml":
        return None
    try:
        document = tomllib.loads(content.decode())
        project, tools = dict(document.get("project", {})), dict(document.get("tool", {}))
    except ValueError, TypeError, RecursionError:
        return None
    kept = {name: table for name, table in tools.items() if name not in _OTHER_TOOLS}
    return project.get("name"), project.get("entry-points"), document.get("build-system"), kept


def _bindings(statement: Node) -> dict[str, str] | None:
    if statement.type == "if_statement":
        return _for_type_checkers(statement)
    if statement.type not in ("import_statement", "import_from_statement"):
        text = node_text(statement) if (statement.text or b"").startswith(b"__all__") else ""
        names = re.findall(r"""["'](\w+)["']""", re.sub("#.*", "", text))
        return dict.fromkeys(names, "") if _EXPORTS.fullmatch(text) else None
    if was_lazy(statement.text or b""):  # That moves the module's effects, whoever uses the name.
        return None
    module = statement.child_by_field_name("module_name")
    bound: dict[str, str] = {}
    for item in statement.children_by_field_name("name"):
        name = node_text(item.child_by_field_name("name") or item)
        alias = item.child_by_field_name("alias")
        known_as = node_text(alias) if alias else name.partition(".")[0]
        origin = f"{node_text(module)}.{name}" if module else name
        bound[known_as] = f"{bound.get(known_as, '')} {origin}".lstrip()
    return bound or None  # An import of `*` names nothing.


def _for_type_checkers(statement: Node) -> dict[str, str] | None:
    """Imports under `if TYPE_CHECKING` bind nothing."""
    condition, block = map(statement.child_by_field_name, ("condition", "consequence"))
    if not (condition and block) or statement.child_by_field_name("alternative"):
        return None
    is_guard = node_text(condition).rpartition(".")[2] == "TYPE_CHECKING"
    kinds = {child.type for child in block.named_children if not child.is_extra}
    return {} if is_guard and kinds <= {"import_statement", "import_from_statement"} else None


def _docstring(node: Node) -> Node | None:
    block = node if node.type == "module" else node.child_by_field_name("body")
    first = (
        next((child for child in block.named_children if not child.is_extra), None)
        if block
        else None
    )
    if first is None or first.type != "expression_statement" or first.child_count != 1:
        return None
    return (
        first
        if re.match(rb"""[rRuU]?["']""", first.text or b"") and first.children[0].type == "string"
        else None
    )


CHANGES = ChangeRules(
    directives=re.compile(rb"coding[:=]"),
    is_compiled=False,
    inline_test=re.compile(r"^[ \t]*>>> ", re.M),
    for_tests=_for_tests,
    names=NameRules(
        bindings=_bindings,
        docstring=_docstring,
        plain_decorators=re.compile(
            rb"@(\w+\.)?(property|cached_property|setter|deleter|staticmethod|classmethod|overload"
            rb"|override|final|(async)?contextmanager|dataclass|lru_cache|cache)(\([^()]*\))?"
        ),
        implicit=re.compile(r"__\w+__|pytest\w+"),
        reflection=re.compile(
            rb"\b(inspect|pkgutil|pydoc|doctest|getmembers|get_type_hints|signature|getdoc"
            rb"|__(doc|all|annotations|defaults|kwdefaults|code|subclasses)__)\b"
            rb"|\b(dir|vars|globals)\("
        ),
        subclass_hooks=re.compile(
            rb"__init_subclass__|__subclasses__|metaclass\s*=\s*(?!(abc\.)?ABC)"
        ),
        writes=re.compile("|".join(_WRITES).encode(), re.M),
        shared_names=("cls", "global", "type", "__class__"),
        package_stem="__init__",
    ),
)
