"""The plugins' verdicts on a change that is checked apart from a run's answer."""

from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import asynccontextmanager, closing
from copy import copy
from pathlib import Path
from tempfile import TemporaryDirectory

from . import events
from .context import Context
from .errors import UsageError
from .opinions import Opinion, ask, doubt, is_asking, retries
from .outcomes import combine
from .run import Run, new_run_id
from .toolbox import toolbox_of
from .trace import TraceWriter
from .values import Retry, Verdict


class Review:
    """Gives the plugins' `before_answer` hooks their say in a check such as `tarloop verify`.

    Outside an Agent's run, making one loads the plugins that a run would load by default.

    Args:
        without: The names of plugins to leave out, such as the one that makes the check.
    """

    def __init__(self, ctx: Context, without: Collection[str]) -> None:
        self._ctx, self._box = ctx, toolbox_of(ctx)
        self.objections: list[Opinion] = []
        """After `decide`: the plugins that withhold `verified`, each with its `Verdict`."""
        self.requests: list[Opinion] = []
        """After `decide`: the plugins that would send a model back, each with its `Retry`."""
        if not (ctx.run and ctx.run.steps):
            self._box.registry.load_tools(ctx.settings.tools)
        found = self._box.hooks.impls["before_answer"]
        self._hooks = [hook for hook in found if hook.plugin_name not in without]

    @property
    def is_needed(self) -> bool:
        """Whether any plugin may have a verdict. False within a `before_answer` hook."""
        return not is_asking.get() and bool(self._hooks or self._box.registry.unloaded)

    async def decide(
        self,
        changes: Sequence[events.FileChange],
        answer: str,
        check: Callable[[], Awaitable[Verdict]],
    ) -> Verdict:
        """Ask the plugins, then make the check, in a run's order. Returns the verdict that stands.

        Args:
            changes: What is judged. The hooks see it as the changes of `ctx.run`.
            answer: What the agent that made the change said of it, or "" if that is not known.
            check: Gives the check's own verdict, which alone can be `verified`.
        """
        async with self._run_with(changes) as (ctx, finish):
            try:
                opinions = await self._ask(ctx, answer)
            except UsageError as error:  # A policy crashed.
                opinions = [Opinion("tarloop", doubt(str(error)), is_fault=True)]
            if reason := ctx.stop_reason:
                opinions.append(Opinion("tarloop", doubt(reason)))
            self.objections = [
                opinion
                for opinion in opinions
                if isinstance(opinion.value, Verdict)
                if opinion.value.outcome not in ("verified", "answered")
            ]
            verdict = combine(self.objections, await check())
            await finish(verdict)
        return verdict

    async def _ask(self, ctx: Context, answer: str) -> list[Opinion]:
        """A hook that returns a `Retry` is asked again, as by a model that insists."""
        opinions = await ask(ctx, self._box.registry, self._hooks, answer)
        self.requests = retries(opinions)
        if not self.requests:
            return opinions
        settled = []
        for opinion in await ask(ctx, self._box.registry, self._hooks, answer):
            if not isinstance(opinion.value, Retry):
                settled.append(opinion)
            elif answer or not opinion.reads_answer:  # Else it wants an answer, and there is none.
                settled.append(Opinion(opinion.plugin, doubt(opinion.value.reason)))
        return settled

    @asynccontextmanager
    async def _run_with(
        self, changes: Sequence[events.FileChange]
    ) -> AsyncIterator[tuple[Context, Callable[[Verdict], Awaitable[None]]]]:
        """A context whose run has made these changes, and a function that ends that run."""
        changed = events.FilesChanged(call_id="", changes=tuple(changes))
        if run := self._ctx.run:
            ctx = copy(self._ctx)
            ctx.run, ctx.nested = _with_changes(run, changed), False
            yield ctx, _nothing
            return
        box = self._box
        started = events.RunStarted(
            id=new_run_id(), task="Verify the change.", workspace=str(box.workspace)
        )
        with (
            TemporaryDirectory(prefix="tarloop-review-") as folder,
            closing(TraceWriter(Path(folder, "trace.jsonl"))) as writer,
        ):
            ctx = Context(box, Run(started, writer.path), writer)
            ctx.store(started.model_dump_json().encode())
            try:
                await self._tell("run_started", ctx)
                await ctx.emit(changed)
                yield ctx, lambda verdict: self._tell("run_finished", ctx, verdict)
            finally:
                await ctx.shared.states.close()

    async def _tell(self, name: str, ctx: Context, verdict: Verdict | None = None) -> None:
        """Call another hook of the same plugins, which may keep a run's state in it."""
        plugins = {hook.plugin_name for hook in self._hooks}
        await self._box.hooks.each(name, ctx, only=plugins, verdict=verdict)


def _with_changes(run: Run, changed: events.FilesChanged) -> Run:
    """A copy of the run, with these changes in place of its own."""
    other = copy(run)
    other.events = [event for event in run.events if event.type != "files_changed"]
    other.history, other.unanswered, other.files = list(run.history), dict(run.unanswered), {}
    other.apply(changed)
    return other


async def _nothing(verdict: Verdict) -> None:
    """A real run is ended by whoever opened it."""
