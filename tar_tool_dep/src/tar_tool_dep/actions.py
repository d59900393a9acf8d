"""Carries out an action in each project that a call is about."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence

from tar_toolkit.packages import PackageManager, PackageReport, hosts_only
from tar_toolkit.text import some
from tarloop import CannotCheck, Context, Result, ToolError

from .chains import explain
from .projects import find_projects, language_name, uncovered
from .rendering import render

MAX_PACKAGES, MAX_LENGTH = 50, 300
_WORD = re.compile(r"\w[\w-]*", re.ASCII)


async def perform(
    ctx: Context,
    action: str,
    packages: list[str],
    run_tests: bool,
    language: str | None,
    path: str | None,
) -> Result:
    requests = list(dict.fromkeys(request.strip() for request in packages))
    if action in ("why", "try") and not requests:
        raise ToolError(f'{action} needs `packages`, such as ["flask"].')
    if len(requests) > MAX_PACKAGES or any(len(request) > MAX_LENGTH for request in requests):
        raise ToolError(f"The limit is {MAX_PACKAGES} packages, of {MAX_LENGTH} characters each.")
    if run_tests and action != "try":
        raise ToolError("run_tests goes with try. To run the tests as things are, use tr.")
    managers, nested = find_projects(ctx, language, path, undeclared=action == "why")
    notes = []
    if action == "check":
        notes += ["check covers every package; `packages` was not used."] * bool(requests)
        reports = await _each(managers, lambda manager: manager.check())
    elif action == "why":
        reports = await _why_in_any(managers, requests)
    elif action == "install":
        from .installing import install

        chosen = [await _choose(_accepting(managers, requests), requests)] if requests else managers
        reports = await install(ctx, chosen, requests)
    else:
        chosen = [await _choose(_accepting(managers, requests), requests)]
        reports = await _each(chosen, lambda manager: manager.attempt(requests, run_tests))
    is_for_one = action in ("try", "install") and bool(requests)
    answered = is_for_one or any(map(_has_chains, reports.values()))
    if not answered and (others := uncovered(managers, nested)):
        notes.append(f"Separate projects, not covered (give one as `path`): {some(others, 4)}.")
    keyed = {(language_name(b), b.files.name(b.root)): report for b, report in reports.items()}
    return render(keyed, notes, (secret for manager in managers for secret in manager.secrets))


def _accepting(managers: list[PackageManager], requests: Sequence[str]) -> list[PackageManager]:
    if accepting := [manager for manager in managers if all(map(manager.name_in, requests))]:
        return accepting
    bad = [request for request in requests if not any(b.name_in(request) for b in managers)]
    if not bad:
        raise ToolError("These packages belong to different languages. Make one call for each.")
    forms = "; ".join(dict.fromkeys(manager.request_example for manager in managers))
    raise ToolError(
        f"{hosts_only(bad[0])!r} is not a package name with optional versions, such as {forms}. "
        "Addresses, paths and options are refused."
    )


async def _each(
    managers: list[PackageManager], work: Callable[[PackageManager], Awaitable[PackageReport]]
) -> dict[PackageManager, PackageReport]:
    async def one(manager: PackageManager) -> PackageReport:
        try:
            return await work(manager)
        except CannotCheck as error:
            return PackageReport("unknown", str(error))

    return dict(zip(managers, await asyncio.gather(*map(one, managers)), strict=True))


def _has_chains(report: PackageReport) -> bool:
    return any(report.data.get("chains", {}).values())


async def _why(
    managers: list[PackageManager], requests: Sequence[str]
) -> dict[PackageManager, PackageReport]:
    async def why(manager: PackageManager) -> PackageReport:
        graphs = await manager.graphs()
        known = {name for graph in graphs for name, _ in graph.nodes.values()}
        names = [manager.name_in(request) or request for request in requests]
        return explain(graphs, [manager.package_for(name, known) for name in names])

    reports = await _each(managers, why)
    found = {b: r for b, r in reports.items() if _has_chains(r)}
    return found or reports


async def _why_in_any(
    managers: list[PackageManager], requests: Sequence[str]
) -> dict[PackageManager, PackageReport]:
    """A plain word reaches no command line, so it may also be the short name of a package."""
    if not all(map(_WORD.fullmatch, requests)):
        return await _why(_accepting(managers, requests), requests)
    accepting = [manager for manager in managers if all(map(manager.name_in, requests))]
    reports = await _why(accepting, requests)
    if any(map(_has_chains, reports.values())):
        return reports
    others = await _why([manager for manager in managers if manager not in accepting], requests)
    return others if any(map(_has_chains, others.values())) else reports or others


async def _choose(managers: list[PackageManager], requests: Sequence[str]) -> PackageManager:
    """The one project to change: the only one that fits, or that has such a package already."""
    if len(managers) > 1:
        knowing = [
            manager
            for manager, report in (await _why(managers, requests)).items()
            if _has_chains(report)
        ]
        if len(knowing) != 1:
            options = (
                f'language "{language_name(b)}" with path "{b.project.name}"' for b in managers
            )
            raise ToolError(f"Say which project this is for: {some(options)}.")
        return knowing[0]
    return managers[0]
