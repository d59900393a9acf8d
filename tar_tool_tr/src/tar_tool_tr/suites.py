"""Finds the suites of a workspace: the commands in the settings, and then those of each pack."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath
from posixpath import dirname

from tar_toolkit import languages
from tar_toolkit.runners import Runners, Suite, innermost, is_sample, read_source, within
from tar_toolkit.toolchains import Project, Toolchains
from tar_toolkit.workspace import Workspace
from tarloop import CannotCheck, Context, ToolError

from .settings import Command, TrSettings

_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_HELPERS = re.compile(r"(scripts?|tools?|ci|hack|contrib|\.github)(/|$)")
_SUBMODULE = re.compile(r"^\s*path\s*=\s*(.*\S)", re.M)


async def find_suites(ctx: Context, settings: TrSettings, files: Collection[str]) -> list[Suite]:
    """All suites, with those marked that a full run leaves out."""
    toolchains, runners = ctx.service(Toolchains), ctx.service(Runners)
    commands = _from_settings(ctx, settings)
    taken = [path for path in files if innermost(commands, path)] if commands else []
    free = dict.fromkeys(sorted(set(files).difference(taken))) if commands else files
    suites, all_projects = list(commands), []
    for pack in languages.installed():
        projects = toolchains.projects(pack.name)
        if projects and (settings.languages is None or pack.name in settings.languages):
            runner = runners.of(pack.name)
            runner.assign_files(commands, taken)
            projects = [project for project in projects if not innermost(commands, project.name)]
            suites += await runner.find_suites(projects, free)
            all_projects += projects
    await _leave_out_extras(ctx, suites[len(commands) :], all_projects)
    if all(suite.optional for suite in suites) and settings.languages is None:
        suites += _from_makefile(ctx)
    for suite in suites:
        suite.optional |= any(within(suite.name, str(PurePosixPath(f))) for f in settings.ignore)
        inner = (s for s in suites if s.language in (suite.language, None) and s.name != suite.name)
        suite.nested = [s.name for s in inner if within(s.name, suite.name) and not s.left_to_outer]
    return suites


def owner(ctx: Context, suites: list[Suite], path: str) -> Suite | None:
    """The innermost suite that could hold the tests in a file."""
    runners = ctx.service(Runners)
    if runner := runners.for_file(path):
        return innermost((s for s in suites if s.language in (runner.language.name, None)), path)
    able = (s for s in suites if not s.language or runners.of(s.language).takes_any_file)
    return innermost(able, path) or innermost((s for s in suites if s.command), path)


def _from_settings(ctx: Context, settings: TrSettings) -> list[Suite]:
    workspace, commands = ctx.service(Workspace), dict(settings.projects)
    if settings.command:
        commands["."] = Command(command=settings.command, label_root=settings.label_root)
    suites = []
    for folder, given in commands.items():
        if not (root := workspace.resolve(folder)).is_dir():
            raise ToolError(f"The settings give a test command for {folder!r}, which is no folder.")
        name = workspace.relative(root)
        suites.append(Suite(name, root, None, command=given.command, label_root=given.label_root))
    return suites


def _from_makefile(ctx: Context) -> list[Suite]:
    """For a project of which no pack finds tests."""
    text = next(filter(None, (read_source(ctx, name) for name in _MAKEFILES)), "")
    if re.search(r"^([\w-]+ +)*test( +[\w-]+)* *:(?!=)", text, re.M):
        return [Suite(".", ctx.workspace, None, command="make test")]
    return []


async def _leave_out_extras(ctx: Context, suites: list[Suite], projects: list[Project]) -> None:
    """What another project only holds, such as examples and test data, runs when selected."""
    submodules = _SUBMODULE.findall(read_source(ctx, ".gitmodules"))
    for suite in suites:
        around = [p for p in projects if p.name != suite.name and within(suite.name, p.name)]
        tested = [s for s in suites if s is not suite and within(suite.name, s.name)]
        outer = [other for other in tested if other.name != suite.name]
        roots = [
            *(p.root for p in around if p.language == suite.language),
            *(s.root for s in outer),
        ]
        suite.optional |= any(is_sample(str(suite.root.relative_to(root))) for root in roots)
        if outer and not suite.optional:
            is_foreign = all(other.language != suite.language for other in outer)
            suite.optional = any(within(suite.name, folder) for folder in submodules) or (
                is_foreign and await _is_not_set_up(ctx, suite)
            )
        if suite.files and not _has_manifest(suite) and any(map(_has_manifest, tested)):
            suite.optional |= all(map(_is_aside, suite.files))


async def _is_not_set_up(ctx: Context, suite: Suite) -> bool:
    """Then those who work on the project around it do not run its tests either."""
    try:
        return bool((await ctx.service(Toolchains).find(suite.project)).setup)
    except CannotCheck:
        return True


def _has_manifest(suite: Suite) -> bool:
    pack = languages.named(suite.language or "")
    return bool(pack and any((suite.root / name).exists() for name in pack.manifests))


def _is_aside(path: str) -> bool:
    """Whether a stray test file is some project's data, or belongs to a helper script."""
    folder = re.sub(r"^tests?(/|$)", "", dirname(path))
    return is_sample(folder) or bool(_HELPERS.match(folder))
