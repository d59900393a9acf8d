"""What a project has: its checks, its tests, and what those lack in the sandbox."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import tomli

from tar_toolkit.checking import CheckCommandSettings, find_checks
from tar_toolkit.languages import installed
from tar_toolkit.runners import TestReport, read_source
from tar_toolkit.text import count
from tar_toolkit.toolchains import Projects
from tar_toolkit.workspace import Workspace
from tarloop import Context, Settings, Toolbox, clip

TRIAL_SECONDS = 120
_TRIAL_LINES = 6
_FOR_AGENTS = ("cc", "tr", "sa", "dr", "dep", "cs", "verify")
"""Coding agents have their own tools for files and the shell."""


@dataclass
class Survey:
    tools: list[str] = field(default_factory=list)
    """Those to offer to coding agents."""
    lines: list[str] = field(default_factory=list)
    """What was found, for the user."""
    grants: list[str] = field(default_factory=list)
    """Lines of TOML for the user's `sandbox` table."""
    tests_can_run: bool = True
    """False if a trial showed that they cannot."""
    tests_fail: bool = False


class _Texts(Mapping[str, str]):
    """The workspace's files, each read when it is asked for."""

    def __init__(self, ctx: Context) -> None:
        self._ctx, self._files = ctx, ctx.service(Workspace).scan().files

    def __getitem__(self, path: str) -> str:
        if path not in self._files:
            raise KeyError(path)
        return read_source(self._ctx, path)

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)


async def survey(workspace: Path, skip_tests: bool) -> Survey:
    """Find a workspace's checks and, unless they are skipped, run its tests once in the sandbox."""
    settings = Settings.load(workspace, mcp={"connect": False})
    async with Toolbox(workspace, settings=settings, one_shot=True) as box:
        found = Survey([name for name in _FOR_AGENTS if name in box.tools])
        if not skip_tests:
            await _try_tests(box.context, found)
        found.lines += list(_checks(box.context)) or ["checks: none of the project's own found"]
    return found


def _checks(ctx: Context) -> Iterator[str]:
    projects = ctx.service(Projects)
    folders = [project.name for pack in installed() for project in projects.of(pack.name)]
    for check in find_checks(_Texts(ctx), folders):
        yield f"check{_place(check.folder)}: {check.command} (from {check.source})"
    for command in ctx.settings.section(CheckCommandSettings).checks:
        yield f"check: {command} (from the settings)"


async def _try_tests(ctx: Context, found: Survey) -> None:
    result = await ctx.call("tr", {"timeout_s": TRIAL_SECONDS})
    report = TestReport.from_data(result.data) or TestReport()
    for project in report.projects:
        how = ", ".join(filter(None, (project.runner, project.environment)))
        found.lines.append(f"tests{_place(project.root)}: {how}")
    if any(project.timed_out for project in report.projects):
        done = count(len(report.outcomes), "test")
        found.lines.append(f"trial: stopped after {TRIAL_SECONDS} s and {done}")
    else:
        lines = [clip(line, 500) for line in result.text.splitlines()]
        if len(lines) > _TRIAL_LINES:
            lines[_TRIAL_LINES:] = ["`tarloop call tr` shows the rest."]
        found.lines.append("trial: " + "\n  ".join(lines))
        found.tests_fail = result.status == "fail"
        found.tests_can_run = result.status in ("pass", "fail")
    found.grants = _merged([*report.grants, *report.sandbox_skips.values()], ctx.settings)


def _merged(advice: list[str], settings: Settings) -> list[str]:
    """The settings in the sandbox's advice, with one line for each key, as TOML demands."""
    wanted: dict[str, list[object]] = {}
    granted = (settings.model_extra or {}).get("sandbox", {})
    for setting in re.findall(r"can add `(\w+ = \[.*?\])` under \[sandbox\]", "\n".join(advice)):
        with suppress(tomli.TOMLDecodeError):
            for key, values in tomli.loads(setting).items():
                old = granted.get(key, [])  # The new line takes the place of that one.
                wanted.setdefault(key, [*(old.split(",") if isinstance(old, str) else old)])
                wanted[key] += values
    return [
        f"{key} = {json.dumps(list(dict.fromkeys(values)), ensure_ascii=False)}"
        for key, values in wanted.items()
    ]


def _place(folder: str) -> str:
    return f" in {folder}" * (folder != ".")
