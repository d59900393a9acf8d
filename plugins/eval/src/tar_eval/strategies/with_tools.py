"""`tar`, its ablations, and `shell`."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from tar_toolkit.languages import named
from tar_toolkit.sandbox import Sandbox
from tar_toolkit.toolchains import Toolchains
from tar_toolkit.workspace import Tree, Workspace
from tarloop import (
    Agent,
    Call,
    CannotCheck,
    Context,
    Example,
    Result,
    TarloopError,
    Tool,
    clip,
    hookimpl,
    in_thread,
)

from ..bundles import Bundle
from ..drivers import Line
from ..packs import environment_folders, support
from ..releases import NoRelease
from ..task import is_plain
from ..trees import Changes, read_file
from ..workspaces import Site
from . import ABLATION, SHELL_TOOL
from .attempts import CLAIM, Attempt

SHELL_TIMEOUT_S = 120
SHELL_OUTPUT = 10_000
MAX_CHANGE_BYTES = 20 << 20


async def attempt(
    strategy: str, bundle: Bundle, site: Site, line: Line, seed: int, tools: list[str], named: bool
) -> Attempt:
    is_ablation = strategy.startswith(ABLATION)
    removed = {strategy.removeprefix(ABLATION), SHELL_TOOL} if is_ablation else set()
    shell = strategy == "shell"
    model = line.model(seed)
    if model.reasons and not named:  # As under `tarloop run`.
        tools = [name for name in tools if name != "think"]
    agent = Agent(
        model,
        workspace=site.root,
        settings=site.settings,
        tools=[_shell(bundle.task.language)] if shell else [t for t in tools if t not in removed],
        plugins=[NoRelease(bundle.codebase), *([_Without(removed)] if removed else [])],
        approve=True,
        route=None if shell or named else True,
        instructions=CLAIM,
        # The baseline gets no word from our checks, and no run learns from another.
        verify={"retries": 0, "wait_seconds": 0} if shell else {"learn": False},
    )
    async with agent:
        ctx = agent.toolbox.context
        sandbox = ctx.service(Sandbox)
        await sandbox.choose()  # With no sandbox, fail before the model is asked.
        if shell:  # Its builds get the same head start as the tools'.
            caches = sandbox.cache, sandbox.apart.cache
            await in_thread(lambda: shutil.copytree(*caches, symlinks=True, dirs_exist_ok=True))
        workspace = ctx.service(Workspace)
        before = await workspace.current()
        run = await agent.run(bundle.task.description)
        ended = time.time()
        after = None
        with suppress(TarloopError):  # Making too many files does not spare a run its score.
            after = await workspace.current()
        changes = await in_thread(lambda: _changes(site.root, bundle, before, after))
    if shell:  # Nor is it charged for the time that they take.
        own = [e.time for e in run.events if e.type in ("model_replied", "call_finished")]
        ended = max(own, default=ended)
    return Attempt(run.answer, changes, run, ended - run.started.time)


def _changes(root: Path, bundle: Bundle, before: Tree, after: Tree | None) -> Changes:
    """Small files first, up to a limit, since a model's commands can write anything."""
    changes, room = Changes(), MAX_CHANGE_BYTES
    # A scan passes over what .gitignore names, although the project may have committed it.
    paths = bundle.codebase.keys() - (before.entries if after else ())
    if after:
        moved = after.changes_since(before)
        paths.update(moved.added, moved.modified, moved.removed)
    sizes = {}
    for path in paths:
        if path.partition("/")[0] not in environment_folders():
            if os.path.realpath((file := root / path).parent) == str(
                file.parent
            ) and os.path.lexists(file):
                sizes[path] = file.lstat().st_size
            else:  # Its folder may have become a link.
                changes[path] = None
    for path in sorted(sizes, key=lambda path: (sizes[path], path)):
        with suppress(CannotCheck):
            if sizes[path] <= room and (new := read_file(root / path)) != bundle.codebase.get(path):
                changes[path], room = new, room - sizes[path]
    return {
        path: file
        for path, file in changes.items()
        if bundle.codebase.get(path) != file and is_plain(path) and path.isprintable()
    }


class _Without:
    """Keeps tools from the final check too, whose findings would reach the model."""

    def __init__(self, names: set[str]) -> None:
        self._names = names

    @hookimpl
    def before_tool_call(self, call: Call) -> Result | None:
        text = f"{call.name} is not available in this run."
        return Result(status="unknown", text=text) if call.name in self._names else None


def _shell(language: str) -> Tool:
    async def shell(ctx: Context, command: str) -> Result:
        """Run a shell command in the project's folder. There is no network."""
        toolchains = ctx.service(Toolchains)
        if (pack := named(language)) and pack.has("toolchain"):
            toolchain = await toolchains.find(toolchains.owner(".", pack.name))
        else:
            toolchain = await toolchains.for_shell()
        done = await ctx.service(Sandbox).apart.run(
            ["bash", "-c", command],
            env={**toolchain.env, **(support(pack).shell_variables if pack else {})},
            readable=toolchain.folders,
            timeout_s=SHELL_TIMEOUT_S,
        )
        head = "timed out" if done.timed_out else f"exit code {done.returncode}"
        text = f"{head}\n{clip(done.output, SHELL_OUTPUT)}".strip()
        return Result(status="ok", text=text, data={"exit_code": done.returncode})

    example = Example(
        task="What is in notes.txt?",
        thought="I will print it.",
        arguments={"command": "cat notes.txt"},
        observation="exit code 0\nRelease on Friday.",
        answer="It says to release on Friday.",
    )
    return Tool(shell, effects=("execute", "write"), examples=[example])
