"""Our own plugins use only the documented toolkit, and only the packs name a language."""

import ast
import inspect
import pkgutil
import re
import tomllib
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
SOURCES = sorted([*ROOT.glob("*/src/**/*.py"), *ROOT.glob("plugins/*/src/**/*.py")])
PUBLIC = re.findall(r"^\| \[`(tar_toolkit\.\w+)`\]", (ROOT / "docs/toolkit.md").read_text(), re.M)

LANGUAGE_WORD = re.compile(
    r"\b(python3?|pytest|unittest|pyproject|pyvenv|site-packages|__pycache__|pip|uv|ruff"
    r"|typescript|javascript|node_modules|npm|pnpm|yarn|tsc|tsconfig|jest|vitest"
    r"|golang|gopls|rust|cargo|clippy)\b"
    r"|package\.json|go\.(mod|sum|work)|\.(pyi?|tsx?|[cm]?js|go|rs)$"
    r"|(?-i:^(go|node)$|\bGo\b(?! on))",
    re.I,
)
MAY_NAME_LANGUAGES = {
    "tarloop's own files, settings and installation": (
        "tarloop/sources.py tar_verify/judging/bench.py tar_changes/caches/eviction.py "
        "tar_eval/running/cluster.py tar_models/local/ tar_report/__init__.py "
        "tar_tool_dr/store.py tar_toolkit/toolchains/base.py tar_models/clouds/cloud.py "
        "tar_toolkit/worktrees.py"
    ),
    "worked examples for the model": (
        "tar_tool_cc/__init__.py tar_tool_tr/__init__.py tar_tool_dr/plugin.py "
        "tar_tool_fs/edit.py tar_tool_fs/read.py tar_eval/strategies/prompts.py"
    ),
    "public task sets, the stored format of tasks, and the options of mine": (
        "tar_eval/sources/ tar_eval/task.py tar_eval/mining/command.py"
    ),
    "what must be hidden or passed over whichever packs are installed": (
        "workspace/secrets.py workspace/withheld.py tar_tool_tr/skips/causes.py"
    ),
}


def nodes(path, *kinds):
    return [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, kinds)]


def test_our_plugins_import_only_what_the_toolkit_exports():
    private = [
        f"{path.relative_to(ROOT)}: {node.module}.{alias.name}"
        for path in SOURCES
        if not path.is_relative_to(ROOT / "toolkit")
        for node in nodes(path, ast.ImportFrom)
        if (node.module or "").startswith("tar_toolkit")
        for alias in node.names
        if f"{node.module}.{alias.name}" not in PUBLIC
        if node.module not in PUBLIC or alias.name not in import_module(node.module).__all__
    ]
    assert not private, "\n".join(private)


@pytest.mark.parametrize("name", PUBLIC)
def test_each_export_has_a_docstring_and_is_in_the_manual(name):
    manual = "".join(page.read_text() for page in ROOT.glob("docs/**/*.md"))
    code = set(re.findall(r"\w+", " ".join(re.findall(r"`+[^`]+`+", manual))))
    module = import_module(name)
    assert [export for export in module.__all__ if export not in code] == []
    defined = [getattr(module, export) for export in module.__all__]
    defined = [one for one in defined if inspect.isfunction(one) or inspect.isclass(one)]
    assert [one.__name__ for one in defined if not one.__doc__] == []


def test_import_linter_protects_all_that_is_not_public():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    (contract,) = [one for one in settings["contracts"] if one["type"] == "protected"]
    found = pkgutil.iter_modules([ROOT / "toolkit/src/tar_toolkit"])
    modules = {f"tar_toolkit.{module.name}" for module in found}
    assert modules - set(PUBLIC) <= set(contract["protected_modules"])


def test_only_the_packs_name_a_language():
    found, excepted = [], " ".join(MAY_NAME_LANGUAGES.values()).split()
    for path in SOURCES:
        name = str(path.relative_to(ROOT))
        if name.startswith("plugins/lang_") or any(part in name for part in excepted):
            continue
        tree = ast.parse(path.read_text())
        docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        found += [
            f"{name}:{node.lineno}: {word[0]}"
            for node in ast.walk(tree)
            if isinstance(node, ast.Constant) and isinstance(node.value, str)
            if node not in docstrings and (word := LANGUAGE_WORD.search(node.value))
        ]
    assert not found, "\n".join(found)
