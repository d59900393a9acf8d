"""Choosing the projects that a call is about, and putting their answers together."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from tar_toolkit.projects import python_environments_in
from tar_toolkit.toolchains import Language, Project, Toolchains
from tar_toolkit.wording import some
from tar_toolkit.workspace import Workspace
from tarloop import CannotCheck, Context, Result, ToolError

from .backend import Backend
from .graph import Graph, explain
from .report import Report, hosts_only, render

_TOOLCHAINS: dict[str, Language] = {"python": "python", "npm": "node", "go": "go"}
_LANGUAGES = {toolchain: language for language, toolchain in _TOOLCHAINS.items()}
_MANIFESTS = {
    "python": ("pyproject.toml", "setup.py", "setup.cfg", "*requirements*.txt",
               "*requirements*.in", "requirements/*.txt", "requirements/*.in"),
    "npm": ("package.json",),
    "go": ("go.mod",),
}  # fmt: skip
_FORMS = {"python": "flask or flask>=3.1", "npm": "zod or zod@4", "go": "example.com/mod@v1.2.0"}
MAX_PACKAGES, MAX_LENGTH, MAX_PROJECTS = 50, 300, 12


async def perform(
    ctx: Context,
    action: str,
    packages: list[str],
    run_tests: bool,
    language: str | None,
    path: str | None,
) -> Result:
    requests = list(dict.fromkeys(request.strip() for request in packages))
    if action != "check" and not requests:
        raise ToolError(f'{action} needs `packages`, such as ["flask"].')
    if len(requests) > MAX_PACKAGES or any(len(request) > MAX_LENGTH for request in requests):
        raise ToolError(f"The limit is {MAX_PACKAGES} packages, of {MAX_LENGTH} characters each.")
    if run_tests and action != "try":
        raise ToolError("run_tests goes with try. To run the tests as things are, use tr.")
    languages = [language] if language else list(_TOOLCHAINS)
    backends, nested = _projects(ctx, languages, path, undeclared=action == "why")
    notes = []
    if action == "check":
        notes += ["check covers every package; `packages` was not used."] * bool(requests)
        reports = await _each(backends, lambda backend: backend.check())
    elif action == "why":
        reports = await _why(_accepting(backends, requests), requests)
    else:
        chosen = await _choose(_accepting(backends, requests), requests)
        reports = await _each([chosen], lambda backend: backend.attempt(requests, run_tests))
    answered = action == "try" or any(map(_has_chains, reports.values()))
    if not answered and (others := _uncovered(backends, nested)):
        notes.append(f"Separate projects, not covered (give one as `path`): {some(others, 4)}.")
    keyed = {(_language(b), b.files.name(b.root)): report for b, report in reports.items()}
    return render(keyed, notes, (secret for backend in backends for secret in backend.secrets))


def _language(backend: Backend) -> str:
    return _LANGUAGES[backend.project.language]


def _projects(
    ctx: Context, languages: list[str], path: str | None, undeclared: bool
) -> tuple[list[Backend], list[Project]]:
    """The outermost projects at or below a folder, and those nested in them.

    A Python environment with no manifest counts if there is nothing else, or if `undeclared`.
    """
    workspace = ctx.service(Workspace)
    folder = workspace.resolve(path or ".")
    if not folder.exists():
        raise ToolError(f"There is no folder {path}.")
    folder = folder if folder.is_dir() else folder.parent
    backends: list[Backend] = []
    nested: list[Project] = []

    def project(language: str, root: Path) -> Project:
        return Project(_TOOLCHAINS[language], root, root.relative_to(workspace.root).as_posix())

    def backend(language: str, root: Path) -> Backend:
        made: Backend = import_module(f".{language}", __package__).BACKEND(
            ctx, project(language, root)
        )
        return made

    for language in languages:
        known = ctx.service(Toolchains).projects(_TOOLCHAINS[language])
        outer: list[Path] = []
        for root in sorted({found.root for found in known} | {folder}):
            if root.is_relative_to(folder) and _has_manifest(root, language):
                if any(root.is_relative_to(other) for other in outer):
                    nested.append(project(language, root))
                else:
                    outer.append(root)
        # A member has no lock of its own, so its workspace answers for it.
        for above in folder.parents if outer else ():
            if above.is_relative_to(workspace.root) and _has_manifest(above, language):
                with suppress(CannotCheck):
                    members = backend(language, above).members()
                    outer = [above if root in members else root for root in outer]
        backends += [backend(language, root) for root in dict.fromkeys(outer)]
    if "python" in languages and (undeclared or not backends):
        named = any(b.root == folder and _language(b) == "python" for b in backends)
        other = any((folder / name).exists() for name in ("Pipfile", "environment.yml"))
        if not named and (other or python_environments_in(folder)):
            backends.append(backend("python", folder))
    if not backends:
        looked = "pyproject.toml, requirements file, package.json or go.mod"
        what = looked if languages[1:] else f"{languages[0]} manifest"
        raise CannotCheck(f"Nothing was checked: there is no {what} in {path or 'the workspace'}.")
    if len(backends) > MAX_PROJECTS:
        names = some(backend.project.name for backend in backends)
        raise ToolError(f"There are {len(backends)} projects: {names}. Give one as `path`.")
    return backends, nested


def _has_manifest(root: Path, language: str) -> bool:
    return any(next(root.glob(pattern), None) for pattern in _MANIFESTS[language])


def _uncovered(backends: list[Backend], nested: list[Project]) -> list[str]:
    covered: set[tuple[str, Path]] = set()
    for backend in backends if nested else ():
        try:
            covered |= {(backend.project.language, folder) for folder in backend.covers()}
        except CannotCheck:
            continue
    return sorted({p.name for p in nested if (p.language, p.root) not in covered})


def _accepting(backends: list[Backend], requests: Sequence[str]) -> list[Backend]:
    if accepting := [backend for backend in backends if all(map(backend.name_in, requests))]:
        return accepting
    bad = [request for request in requests if not any(b.name_in(request) for b in backends)]
    if not bad:
        raise ToolError("These packages belong to different languages. Make one call for each.")
    forms = "; ".join(dict.fromkeys(_FORMS[_language(backend)] for backend in backends))
    raise ToolError(
        f"{hosts_only(bad[0])!r} is not a package name with optional versions, such as {forms}. "
        "Addresses, paths and options are refused."
    )


async def _each(
    backends: list[Backend], work: Callable[[Backend], Awaitable[Report]]
) -> dict[Backend, Report]:
    async def one(backend: Backend) -> Report:
        try:
            return await work(backend)
        except CannotCheck as error:
            return Report("unknown", str(error))

    return dict(zip(backends, await asyncio.gather(*map(one, backends)), strict=True))


def _names(backend: Backend, requests: Sequence[str], graphs: list[Graph]) -> list[str]:
    """The requested names. In Go, a package's path stands for the module that holds it."""
    names = [backend.name_in(request) or request for request in requests]
    if _language(backend) == "go":
        modules = {name for graph in graphs for name, _ in graph.nodes.values()}
        names = [
            max((m for m in modules if f"{name}/".startswith(f"{m}/")), key=len, default=name)
            for name in names
        ]
    return names


def _has_chains(report: Report) -> bool:
    return any(report.data.get("chains", {}).values())


async def _why(backends: list[Backend], requests: Sequence[str]) -> dict[Backend, Report]:
    async def why(backend: Backend) -> Report:
        graphs = await backend.graphs()
        return explain(graphs, _names(backend, requests, graphs))

    reports = await _each(backends, why)
    found = {b: r for b, r in reports.items() if _has_chains(r)}
    return found or reports


async def _choose(backends: list[Backend], requests: Sequence[str]) -> Backend:
    """The one project to change: the only one that fits, or that has such a package already."""
    if len(backends) > 1:
        knowing = [
            backend
            for backend, report in (await _why(backends, requests)).items()
            if _has_chains(report)
        ]
        if len(knowing) != 1:
            options = (f'language "{_language(b)}" with path "{b.project.name}"' for b in backends)
            raise ToolError(f"Say which project to try this in: {some(options)}.")
        return knowing[0]
    return backends[0]
