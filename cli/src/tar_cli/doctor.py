"""What `tarloop doctor` looks at. It contacts the model only if asked to."""

import os
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Literal, NamedTuple

from tar_toolkit.languages import installed
from tar_toolkit.sandbox import SandboxSettings, diagnose
from tar_toolkit.toolchains import Toolchains
from tarloop import Agent, NoModel, Settings, TarloopError, Toolbox
from tarloop.events import Notice

from . import probe
from .installed import plugin_rows

_MOST_PROJECTS = 10


class Finding(NamedTuple):
    status: Literal["ok", "unknown", "fail"]
    topic: str
    text: str


async def examine(
    folder: Path, try_model: bool = False, model: str | None = None, base_url: str | None = None
) -> list[Finding]:
    """The findings, with `model` and `base_url` in place of those in the settings."""
    try:
        settings = Settings.load(folder.resolve(), model=model, base_url=base_url)
        sandbox = settings.section(SandboxSettings)
    except TarloopError as error:
        return [Finding("fail", "settings", str(error))]
    file = Settings.user_file()
    found = [Finding("ok", "settings", f"{file}{'' if file.exists() else ' (not there)'}")]
    found += [_folder("runs", settings.state_dir), _folder("cache", settings.cache_dir)]
    rows = plugin_rows()
    broken = [Finding("fail", "plugins", row["error"]) for row in rows if row["error"]]
    found += broken or [Finding("ok", "plugins", f"all {len(rows)} load")]
    found += await _try_model(settings) if try_model else [_model(folder, settings)]
    found.append(await _sandbox(folder, sandbox))
    try:
        async with Toolbox(folder, tools=[], settings=settings, one_shot=True) as box:
            found += [one async for one in _environments(box.context.service(Toolchains))]
    except TarloopError as error:
        found.append(Finding("fail", "workspace", str(error)))
    return found


def _folder(topic: str, path: Path) -> Finding:
    nearest = next(step for step in (path, *path.parents) if step.exists())
    if nearest.is_dir() and os.access(nearest, os.W_OK):
        return Finding("ok", topic, str(path))
    fix = "TARLOOP_STATE_DIR and TARLOOP_CACHE_DIR name other folders"
    return Finding("fail", topic, f"{path} cannot be written. {fix}.")


def _model(folder: Path, settings: Settings) -> Finding:
    try:
        name = Agent(workspace=folder, tools=[], settings=settings).model_name
    except NoModel as error:
        return Finding("unknown", "model", f"{error} Only `run` and `resume` need one.")
    except TarloopError as error:
        return Finding("fail", "model", str(error))
    return Finding("ok", "model", f"{name} (not contacted; --try-model does that)")


async def _try_model(settings: Settings) -> list[Finding]:
    try:
        run = await probe.ask_once(settings)
    except TarloopError as error:
        return [Finding("fail", "model", str(error))]
    name = run.started.model
    if problem := probe.problem(run):
        verdict = Finding("fail", "model", f"{name}: {problem}")
    else:
        verdict = Finding("ok", "model", f"{name} called a tool ({probe.measures(run)})")
    notices = [event.text for event in run.events if isinstance(event, Notice)]
    return [verdict, *(Finding("unknown", "model", text) for text in notices)]


async def _sandbox(folder: Path, settings: SandboxSettings) -> Finding:
    if not settings.enabled:
        return Finding("unknown", "sandbox", "turned off: project code runs with all your rights")
    tried = [
        one for one in await diagnose(folder.resolve()) if settings.backend in (None, one.name)
    ]
    problems = "; ".join(f"{one.name}: {one.problem}" for one in tried if one.problem)
    if working := next((one.name for one in tried if not one.problem), None):
        return Finding("ok", "sandbox", f"{working} ({problems})" if problems else working)
    return Finding("fail", "sandbox", f"none works ({problems}). See --no-sandbox.")


async def _environments(toolchains: Toolchains) -> AsyncIterator[Finding]:
    for pack in installed("toolchain"):
        projects = toolchains.projects(pack.name)
        for project in projects[:_MOST_PROJECTS]:
            topic = f"{pack.name} in {project.name}"
            try:
                found = await toolchains.find(project)
            except TarloopError as error:
                yield Finding("unknown", topic, str(error))
                continue
            if found.setup:
                lack = f"It has no environment of its own, so tools use {found.description}."
                yield Finding("unknown", topic, f"{lack} To make one, run: {found.setup}")
            else:
                yield Finding("ok", topic, found.description)
        if more := projects[_MOST_PROJECTS:]:
            yield Finding("unknown", pack.name, f"{len(more)} more projects were not looked at")
