"""One whole check, from the files to the judgement."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from tar_toolkit.snapshots import examine
from tar_toolkit.text import some
from tar_toolkit.workspace import Workspace
from tarloop import Context, TarloopError, ToolError, events, in_thread

from ..settings import VerifySettings
from ..surroundings import Surroundings
from . import names
from .authors import limit_credit
from .baselines import Baselines
from .bench import Bench
from .change import Change, staged_files
from .checks.reports import Outcome
from .code import Code
from .ignored import judge_ignored
from .judgement import Finding, Judgement
from .results import Results
from .testing import Testing

_REPEATED = "This is the last verdict, since nothing has changed."
_PATIENCE_S = 0.1

Fresh = Callable[[Surroundings, Sequence[str]], Results | None]
"""Gives a run of these tests in the workspace, if there is one that still holds."""


@dataclass(frozen=True)
class Request:
    """What a check is asked to do."""

    select: Sequence[str] = ()
    """The only tests to run, which must then pass."""
    only_affected: bool = False
    may_repeat: bool = False
    """Whether the last verdict may be given again, if nothing has changed since."""
    on_errors: Callable[[list[Finding]], None] | None = None
    """Gets what the compiler and the checkers find newly wrong, before the tests have ended."""


async def judge(
    ctx: Context, find: Callable[[], Change], request: Request, fresh: Fresh | None = None
) -> Judgement:
    """Check the change that `find` gives, and return the judgement.

    Raises:
        ToolError: A revision or a selector names nothing.
    """
    started = time.monotonic()
    ctx.settings.section(VerifySettings)  # The user's own mistake is an error, not a doubt.
    try:
        found, moved = await _attempt(ctx, find, request, fresh, may_run_in_place=True)
        # Somebody saved a file that may not matter. A view is safe from any further one.
        if moved and all(moved.values()):
            found, moved = await _attempt(ctx, find, request, None, may_run_in_place=False)
    except ToolError:
        raise
    except (TarloopError, OSError) as error:
        return Judgement.of_no_check(f"Nothing could be checked. {error}")
    if moved:
        text = f"The verdict is void: {some(list(moved), 3)} changed during the check."
        found = replace(
            Judgement.of_no_check(text), base=found.base, tree=found.tree, changed=found.changed
        )
    found.seconds["total"] = round(time.monotonic() - started, 3)
    return found


async def _attempt(
    ctx: Context,
    find: Callable[[], Change],
    request: Request,
    fresh: Fresh | None,
    may_run_in_place: bool,
) -> tuple[Judgement, dict[str, bool]]:
    await ctx.emit(events.Progress(text="verifying"))
    change = await in_thread(find)
    workspace = ctx.service(Workspace)
    with workspace.compared_later():
        bench = Bench(ctx, change, await Surroundings.of(ctx), may_run_in_place)
    found = Judgement(change.base, change.now.id, change.paths)
    found.changed_by_others = change.by_others
    found.select = _selectors(ctx, change, request.select)
    found.allow = bench.settings(change.first).section(VerifySettings).allow
    kept, is_kept = ctx.service(Baselines), request.may_repeat and bench.sees_all
    asked = (change.start.id, found.select, request.only_affected)
    key = bench.key(change.final, "verdict", asked, bench.circumstances) if is_kept else ""
    if is_kept and (earlier := kept.get(key, Judgement)):
        return replace(earlier, checks=[*earlier.checks, _REPEATED], seconds={"tests": 0}), {}
    with workspace.compared_later():
        await _check(bench, found, request, fresh(bench.around, found.select) if fresh else None)
    await _redact(ctx, found)
    moved = await in_thread(lambda: _moved(ctx, change))
    if is_kept and not moved and found.kinds.isdisjoint(("not-run", "flaky")):
        kept.put(key, found)
    return found, moved


async def _check(bench: Bench, found: Judgement, request: Request, fresh: Results | None) -> None:
    code = Code(bench, found)

    async def analyse() -> Outcome:
        outcome = await code.analyse_final()
        if request.on_errors:
            request.on_errors(list(outcome.failures))
        return outcome

    analysing = asyncio.ensure_future(analyse())

    def has_failed() -> bool:
        return analysing.done() and bool(analysing.result().failures)

    try:
        testing = Testing(bench, found, fresh, request.only_affected)
        material = await testing.judge(code.checked, has_failed)
        if found.failures and not found.is_whole:  # It is known to fail, so nobody waits for more.
            await asyncio.wait([analysing], timeout=_PATIENCE_S)
        if analysing.done() or found.is_whole or not found.failures:
            await code.judge(await analysing, material)
    finally:
        analysing.cancel()
        await asyncio.wait([analysing])
        await bench.close()
    await in_thread(lambda: judge_ignored(bench.change, bench.packs, found))
    await limit_credit(bench, found, material)
    if found.failures:
        found.doubts = [doubt for doubt in found.doubts if doubt.kind != "untested"]
    if not bench.change.is_in_place:
        found.checks.append("changes that are not staged were left out")
    found.seconds["tests"] = round(bench.test_seconds, 3)


async def _redact(ctx: Context, found: Judgement) -> None:
    """Evidence quotes files, and results from views, which a host's plugins have not seen."""

    async def redacted(finding: Finding) -> Finding:
        evidence = [await ctx.redact(line) for line in finding.evidence]
        return replace(finding, text=await ctx.redact(finding.text), evidence=evidence)

    found.failures = [await redacted(finding) for finding in found.failures]
    found.doubts = [await redacted(finding) for finding in found.doubts]
    found.advisories = [await ctx.redact(line) for line in found.advisories]
    for row in (*found.survivors, *found.expectations):
        for key in row.keys() & {"change", "old", "new"}:
            row[key] = await ctx.redact(row[key])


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
