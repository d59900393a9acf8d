"""The Toolbox: plugins, their tools and their services, for one workspace. It needs no model."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from copy import copy
from pathlib import Path
from typing import Any, Self

from pydantic_core import to_jsonable_python

from . import calls, events
from .context import Confirmer, Context, Instances, Listener
from .errors import UsageError, explain
from .hooks import Hooks
from .ordering import CallOrder
from .registry import Registry, ToolChoice
from .run import CANCELLED, Run, new_call_id, new_run_id
from .settings import Settings
from .spans import content_wanted
from .tools import Rating, Tool
from .trace import TraceWriter
from .values import Call, Result, Verdict

MIN_SECRET_CHARS = 8


class Toolbox:
    """Use it as `async with Toolbox(...) as box`, which keeps its services warm between calls.

    Args:
        tools: Names of installed tools, and your own functions. Every installed tool by default.
        plugins: Your own objects or modules with hooks.
        approve: Decides on each change; True allows them all. Without it, changes are denied.
        confirm: Takes a text and a question about it, asks a person, and returns whether they said
            yes. It is for decisions that only a person can make, so `approve` does not cover them.
        settings: Used in place of those that the files and the environment give.
        one_shot: There will be one call, so plugins need not note the starting state.
        model_reasons: The model that gets the tools has, or may have, reasoning of its own. A tool
            that asks for its reasoning is then offered only if `tools` names it.
        interactive: A person reads each answer and can reply, so one may end with a question.
        overrides: Any setting, such as `max_steps=10` or `sandbox={"enabled": False}`.
    """

    def __init__(
        self,
        workspace: str | Path = ".",
        *,
        tools: Iterable[ToolChoice] | None = None,
        plugins: Iterable[object] = (),
        approve: calls.Approver | bool | None = None,
        confirm: Confirmer | None = None,
        settings: Settings | None = None,
        one_shot: bool = False,
        model_reasons: bool = False,
        interactive: bool = False,
        **overrides: Any,
    ) -> None:
        self.workspace = Path(workspace).expanduser().resolve()
        if not self.workspace.is_dir():
            raise UsageError(f"The workspace {self.workspace} is not a folder.")
        self.settings = (
            settings.override(**overrides)
            if settings
            else Settings.load(self.workspace, **overrides)
        )
        self.approve, self.confirm = approve, confirm
        self.one_shot, self.interactive = one_shot, interactive
        self.secrets: list[str] = []
        self.capture_content = content_wanted()
        self.hooks = Hooks()
        self.services = Instances()
        self.context = Context(self)
        self._order = CallOrder()
        self._users = 0
        self._runs = 0
        """How many runs are being recorded."""
        self._loop: asyncio.AbstractEventLoop | None = None
        self._turn = asyncio.Lock()
        self.registry = Registry(
            self.context, self.hooks, self.settings.tools if tools is None else tools
        )
        self.registry.load(plugins)
        if model_reasons:
            self.registry.suit_reasoning_model()

    @classmethod
    def child(cls, parent: Context, workspace: str | Path, **overrides: Any) -> Self:
        """A one-shot Toolbox on another folder, with the settings and secrets of `parent`.

        It offers no tool and approves no change. Reach the installed tools with `call_nested`.

        Args:
            overrides: Settings to put on top of the parent's.
        """
        box = cls(workspace, tools=[], settings=parent.settings, one_shot=True, **overrides)
        box.secrets = toolbox_of(parent).secrets
        return box

    @property
    def wanted_tools(self) -> list[str] | None:
        """The names of the tools that the host asked for, or None for all that are installed."""
        return self.registry.wanted

    @property
    def has_all_tools(self) -> bool:
        """Whether `tools` is final. Some plugins give theirs only when the Toolbox opens."""
        return self.registry.complete

    def is_host_tool(self, name: str) -> bool:
        """Whether the host gave a function of its own under this name."""
        return name in self.registry.hosts

    def add_plugin(self, plugin: object, name: str) -> None:
        """Register an object with hooks. Raises `UsageError` for a wrong hook or a taken name.

        To add tools this way, call it from `register_tools`, with a plugin whose own
        `register_tools` is async.
        """
        self.hooks.add(plugin, name)

    def add_secret(self, value: str) -> None:
        """Keep a value out of prompts, results, traces and sandboxed programs from now on.

        One of under 8 characters is taken for a placeholder, such as "none", and is ignored.
        """
        if len(value) >= MIN_SECRET_CHARS and value not in self.secrets:
            self.secrets.append(value)

    def warn(self, text: str) -> None:
        """Log a warning, once for each Toolbox. Within a run, use `Context.warn`."""
        self.hooks.warn(self.context.scrub(text))

    @property
    def tools(self) -> dict[str, Tool]:
        """The tools that are offered. `Context.call` reaches the other installed ones too."""
        return self.registry.offered

    def schemas(self) -> list[dict[str, Any]]:
        """Each offered tool's `name`, `description` and `input_schema`.

        A tool that needs a run, such as one that undoes changes, is listed only within `record`.
        """
        usable = (tool for tool in self.tools.values() if self._runs or not tool.needs_run)
        return [tool.schema() for tool in usable]

    async def ratings(self, ctx: Context) -> dict[str, Rating]:
        """Return for each offered tool whether a run describes it in full, if tools are routed."""
        ratings = {name: Rating(not tool.on_demand) for name, tool in self.tools.items()}
        for _, rated in reversed(await self.hooks.each("rate_tools", ctx)):
            ratings |= {name: rated[name] for name in ratings.keys() & rated.keys()}
        return ratings

    async def call(
        self,
        name: str,
        arguments: dict[str, Any] | str | None = None,
        *,
        within: Context | None = None,
        on_event: Listener | None = None,
    ) -> Result:
        """Call a tool, with arguments as a dict or as JSON text. Every call gets a result.

        Calls may overlap. One that runs code waits for the changes that were called before it.

        Args:
            within: A context from `record`, to make the call part of that run.
            on_event: Receives this call's events, such as its progress.
        """
        try:
            if not isinstance(arguments, str):
                arguments = json.dumps(arguments or {}, default=to_jsonable_python)
            call = Call.parse(name, arguments, new_call_id())
        except (ValueError, TypeError, RecursionError) as error:
            call = Call(id=new_call_id(), name=name, problem=f"The arguments are no JSON: {error}.")
        async with self:
            ctx = copy(within) if within else Context(self)
            ctx.listener = on_event or ctx.listener
            tool = self.tools.get(name)
            changes = tool is not None and self.makes_changes(tool)
            executes = tool is not None and "execute" in tool.effects
            try:
                async with self._order.turn(changes=changes, executes=executes):
                    await ctx.emit(events.CallStarted(call=call))
                    await ctx.emit(finished := await self.perform(ctx, call))
            finally:
                if within is None:
                    await ctx.shared.states.close()
        return finished.result

    async def call_nested(self, name: str, arguments: dict[str, Any] | None = None) -> Result:
        """Call any installed tool, offered or not, as `Context.call` does, but outside any run."""
        ctx = Context(self)
        try:
            return await ctx.call(name, arguments)
        finally:
            await ctx.shared.states.close()

    async def perform(self, ctx: Context, call: Call) -> events.CallFinished:
        tool = self.registry.find(call.name) if ctx.nested else self.tools.get(call.name)
        return await calls.perform(self, ctx, call, tool)

    def needs_approval(self, tool: Tool) -> bool:
        """Whether each call of the tool is approved before it runs."""
        return self.makes_changes(tool) and not tool.asks

    def makes_changes(self, tool: Tool) -> bool:
        """Whether the tool makes changes to approve. The host's own functions need no approval."""
        return "write" in tool.effects and self.registry.hosts.get(tool.name) is not tool

    @asynccontextmanager
    async def record(
        self,
        run: Run | str,
        *,
        trace: str | Path | None = None,
        on_event: Listener | None = None,
        instructions: str = "",
        **started: Any,
    ) -> AsyncIterator[Context]:
        """Keep a run with its trace: a new one for a task, or one that is loaded, to go on with.

        Whoever opens it ends it with `finish`; otherwise it ends as `stopped`.
        """
        async with self:
            if isinstance(run, str):
                task, run_id = self.context.scrub(run), new_run_id()
                first = events.RunStarted(
                    id=run_id,
                    task=task,
                    workspace=str(self.workspace),
                    tools=tuple(self.tools),
                    **started,
                )
                if first.workspace != str(self.workspace):  # The run could not be undone.
                    raise UsageError(f"The path {first.workspace} is not UTF-8. Rename it.")
                writer = TraceWriter.start(self.settings.runs_dir / f"{run_id}.jsonl", trace)
                ctx = Context(self, Run(first, writer.path), writer, on_event)
                ctx.store(first.model_dump_json().encode())
                opening = ctx.show(first)
            else:
                writer = TraceWriter.resume(run.trace)
                ctx = Context(self, run, writer, on_event)
                opening = ctx.emit(events.RunResumed(model=started.get("model", "")))
            assert ctx.run
            reason = "The run was closed."
            self._runs += 1
            try:
                await opening
                told = [("tarloop", instructions), *await self.hooks.each("run_started", ctx)]
                for source, text in told:
                    # Once the model has replied, what it was told before must stay as it is.
                    if text and not ctx.run.steps and text not in ctx.run.system:
                        await ctx.emit(events.Told(text=text, source=source, role="system"))
                yield ctx
            except BaseException as error:
                reason = explain(error) if isinstance(error, Exception) else "Interrupted."
                raise
            finally:
                self._runs -= 1
                try:
                    if not ctx.run.finished:
                        await self.finish(ctx, Verdict(outcome="stopped", reason=reason))
                    await ctx.shared.states.close()
                finally:
                    writer.close()

    async def finish(self, ctx: Context, verdict: Verdict, answer: str = "") -> None:
        assert ctx.run
        await answer_open_calls(ctx)
        await self.hooks.each("run_finished", ctx, verdict=verdict)
        changed, usage = tuple(ctx.run.changed), ctx.run.usage
        await ctx.emit(
            events.RunFinished(answer=answer, changed=changed, usage=usage, **vars(verdict))
        )

    async def __aenter__(self) -> Self:
        if self._loop is not (loop := asyncio.get_running_loop()):
            if self._users:
                raise UsageError("This Toolbox is open in another event loop. Make one for each.")
            self._loop, self._turn = loop, asyncio.Lock()
        async with self._turn:
            if not self._users:
                try:
                    await self.registry.open()
                    await self.hooks.each("toolbox_opened", self.context)
                except BaseException:
                    await self.services.close()
                    raise
            self._users += 1
        return self

    async def __aexit__(self, *_: object) -> None:
        self._users -= 1
        if not self._users:
            async with self._turn:
                await self.services.close()


def toolbox_of(ctx: Context) -> Toolbox:
    """The whole Toolbox behind a context. For the core's own use."""
    assert isinstance(ctx.toolbox, Toolbox)
    return ctx.toolbox


async def answer_open_calls(ctx: Context) -> None:
    """Give a result to each call that has none, since providers refuse a history with such."""
    assert ctx.run
    result = Result(status="error", text=CANCELLED)
    for call in list(ctx.run.unanswered.values()):
        await ctx.emit(events.CallFinished(call=call, result=result))
