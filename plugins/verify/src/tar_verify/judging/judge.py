"""One whole check, from the files to the judgement."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from tar_toolkit.snapshots import examine
from tar_toolkit.text import some
from tar_toolkit.workspace import Workspace
from tarloop import Context, TarloopError, ToolError, events, in_thread

from ..settings import VerifySettings
from ..surroundings import Surroundings
from . import names
from .authors import limit_credit
from .bench import Bench
from .change import Change, staged_files
from .code import Code
from .drivers import run_by_own_commands
from .ignored import judge_ignored
from .judgement import Finding, Judgement
from .known_tests import KnownTests
from .material import Material
from .results import Results
from .testing import Testing

Fresh = Callable[[Surroundings, Sequence[str]], Results | None]
"""Gives a run of these tests in the workspace, if there is one that still holds."""


async def judge(
    ctx: Context, find: Callable[[], Change], select: Sequence[str], fresh: Fresh | None = None
) -> Judgement:
    """Raises `ToolError` for a revision or a selector that names nothing."""
    started = time.monotonic()
    ctx.settings.section(VerifySettings)  # The user's own mistake is an error, not a doubt.
    try:
        found, moved = await _attempt(ctx, find, select, fresh, may_run_in_place=True)
        # Somebody saved a file that may not matter. A view is safe from any further one.
        if moved and all(moved.values()):
            found, moved = await _attempt(ctx, find, select, None, may_run_in_place=False)
    except ToolError:
        raise
    except (TarloopError, OSError) as error:
        return Judgement("", doubts=[Finding(f"Nothing could be checked. {error}")])
    if moved:
        text = f"The verdict is void: {some(list(moved), 3)} changed during the check."
        found = Judgement(found.base, found.tree, found.changed, doubts=[Finding(text)])
    found.failures = [await _redacted(ctx, finding) for finding in found.failures]
    found.doubts = [await _redacted(ctx, finding) for finding in found.doubts]
    found.seconds["total"] = round(time.monotonic() - started, 3)
    return found


async def _redacted(ctx: Context, finding: Finding) -> Finding:
    """Evidence quotes files, and results from views, which a host's plugins have not seen."""
    evidence = [await ctx.redact(line) for line in finding.evidence]
    return replace(finding, text=await ctx.redact(finding.text), evidence=evidence)


async def _attempt(
    ctx: Context,
    find: Callable[[], Change],
    select: Sequence[str],
    fresh: Fresh | None,
    may_run_in_place: bool,
) -> tuple[Judgement, dict[str, bool]]:
    await ctx.emit(events.Progress(text="verifying"))
    change = await in_thread(find)
    around = await Surroundings.of(ctx)
    found = Judgement(change.base, change.now.id, change.paths)
    found.changed_by_others = change.by_others
    found.select = _selectors(ctx, change, select)
    bench = Bench(ctx, change, around)
    code = Code(bench, found)
    testing = Testing(bench, found, fresh(around, found.select) if fresh else None)
    analysing = asyncio.ensure_future(code.analyse_final())
    try:
        before = await testing.baseline()
        material = await in_thread(lambda: _material(bench, before))
        await testing.judge(material, may_run_in_place)
        await code.judge(await analysing, material)
    finally:
        analysing.cancel()
        await asyncio.wait([analysing])
    await in_thread(lambda: judge_ignored(change, bench.packs, material, found))
    if material.assumed and found.fixed:
        found.checks.append(f"product by default, as no manifest says: {some(material.assumed)}")
    await limit_credit(bench, found, material)
    found.seconds["tests"] = round(bench.test_seconds, 3)
    return found, await in_thread(lambda: _moved(ctx, change))


def _material(bench: Bench, before: Results) -> Material:
    change, packs = bench.change, bench.packs
    settings = bench.settings(change.first)
    drivers = run_by_own_commands(settings, change.before)
    tests = KnownTests(change, packs, settings.section(VerifySettings), before.outcomes, drivers)
    return Material(change, packs, tests)


def _selectors(ctx: Context, change: Change, select: Sequence[str]) -> list[str]:
    """With paths from the workspace's root, so that they hold in a view too."""
    workspace, selectors = ctx.service(Workspace), []
    for selector in select:
        given, mark, name = selector.partition("::")
        path = workspace.relative(workspace.resolve(given.strip().removesuffix("...")))
        files = (file for version in (change.now, change.start) for file in version.files)
        if not given.strip() or not any(names.within(file, path) for file in files):
            raise ToolError(
                f"{selector[:200]!r} names no file or folder. Select tests by path or by id, "
                "which is PATH::NAME."
            )
        selectors.append(path + mark + name)
    return list(dict.fromkeys(selectors))


def _moved(ctx: Context, change: Change) -> dict[str, bool]:
    """The files that changed during the check, even if only for a moment.

    True is for those that may be harmless: new data, and files that now hold what they did.
    """
    if change.staged:
        if paths := staged_files(change.snapshots, change.seen).changes_since(change.now).paths:
            return dict.fromkeys(paths, False)
        if not change.is_in_place:
            return {}
    changes = ctx.service(Workspace).scan().changes_since(change.tree)
    ignored = [
        path
        for path in filter(change.tree.ignores, change.paths)
        if examine(ctx.workspace / path)[0] != change.now.files.get(path) and not change.staged
    ]
    now = change.snapshots.take().files if changes else {}
    return dict.fromkeys(ignored, False) | {
        path: now.get(path) == change.seen.files.get(path)
        or (path not in change.start.files and names.is_plain_data(path))
        for path in changes.paths
    }
