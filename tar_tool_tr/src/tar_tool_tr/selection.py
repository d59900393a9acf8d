"""Turns what a caller selects into the work for each suite."""

from collections.abc import Iterable

from tar_toolkit.languages import language_of
from tar_toolkit.runners import Suite, innermost, is_sample, within
from tar_toolkit.text import os_text
from tar_toolkit.workspace import Workspace
from tarloop import Context, ToolError

from .suites import owner

MAX_SELECTORS = 100_000
Plan = list[tuple[Suite, list[str]]]
"""Each suite with its selectors, or with none to run all of it."""


def normalise(workspace: Workspace, select: list[str], known: Iterable[str]) -> list[str]:
    """The selectors with their paths made relative to the workspace."""
    if len(select) > MAX_SELECTORS:
        raise ToolError(f"select takes at most {MAX_SELECTORS:,} entries. Name files or folders.")
    paths: dict[str, str] = {}
    selectors: dict[str, None] = {}
    for selector in select:
        path, mark, name = selector.partition("::")
        if path not in paths:
            plain = os_text(path).strip().removesuffix("...")  # ./... is a folder.
            if not plain or "\0" in plain or not _exists(workspace, plain):
                raise ToolError(_no_such(selector, known))
            paths[path] = workspace.relative(workspace.resolve(plain))
        selectors[paths[path] + (mark + name if name else "")] = None
    return [] if "." in selectors else list(selectors)


def _exists(workspace: Workspace, path: str) -> bool:
    try:
        return workspace.resolve(path).exists()
    except OSError:
        return False


def _no_such(selector: str, known: Iterable[str]) -> str:
    import difflib

    selector, tests = selector[:200], list(known)
    pack = language_of(selector)
    stem = selector.rpartition(".")[0] if pack else selector
    name = stem.replace("::", ".").rpartition(".")[2]
    near = [test for test in tests if name and name in test][:3]
    near = near or difflib.get_close_matches(selector, {t.partition("::")[0] for t in tests})
    hint = f" Did you mean {', '.join(near)}?" if near else ""
    return (
        f"Nothing ran: {selector!r} names no file or folder in the workspace. select takes paths"
        f" and ids such as path/to/file::name, and no options.{hint}"
    )


def plan(ctx: Context, suites: list[Suite], select: list[str]) -> Plan:
    if not select:
        return [(suite, []) for suite in suites if not (suite.optional or suite.left_to_outer)]
    chosen: dict[str, list[str]] = {}
    whole: set[str] = set()
    for selector in select:
        path = selector.partition("::")[0]
        if path != selector or not (ctx.workspace / path).is_dir():
            if suite := owner(ctx, suites, path):
                chosen.setdefault(suite.key, []).append(selector)
            continue
        for suite in suites:
            if within(suite.name, path):
                if not suite.optional or suite.name == path or is_sample(path):
                    whole.add(suite.key)
            elif innermost(
                (s for s in suites if s.language in (suite.language, None)), path
            ) is suite and (
                suite.language is None or any(within(file, path) for file in suite.files)
            ):
                chosen.setdefault(suite.key, []).append(selector)
    wanted = [suite for suite in suites if suite.key in whole or suite.key in chosen]
    return [(suite, [] if suite.key in whole else chosen[suite.key]) for suite in wanted]
