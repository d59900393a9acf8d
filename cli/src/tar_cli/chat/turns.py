"""The turns of a conversation. Each is a run, and their traces are all that a chat stores."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Self

from tar_changes.undo import undo
from tar_toolkit.changes import Version, describe
from tar_toolkit.snapshots import Snapshots, mode_of
from tarloop import Agent, Context, Run, Toolbox, UsageError, Verdict, in_thread
from tarloop.events import Event, Recalled, RunResumed, RunStarted

_UNDOES = "undoes"
"""In the settings of the run that records an undo: the id of the run that was undone."""


class Turns:
    """The runs so far, the oldest first."""

    def __init__(self, runs: Iterable[Run] = ()) -> None:
        self._runs = list(runs)

    @classmethod
    def ending_with(cls, last: Run, runs_dir: Path) -> Self:
        """Load the runs that lead up to one, as far back as their traces are kept."""
        found = {last.id: (run := last)}
        while (earlier := _follows(run)) and earlier not in found:
            try:
                run = found[earlier] = Run.load(runs_dir / f"{Path(earlier).name}.jsonl")
            except UsageError:  # The model loses nothing by that: a run holds its whole history.
                break
        return cls(reversed(found.values()))

    @property
    def last(self) -> Run | None:
        return self._runs[-1] if self._runs else None

    @property
    def is_open(self) -> bool:
        """Whether the last turn stopped half way.

        The next message then goes on with it. A new run would take the half-made changes for its
        starting point, and they would never be checked.
        """
        return self.last is not None and self.last.outcome == "stopped" and _may_change(self.last)

    @property
    def standing(self) -> list[Run]:
        """The turns that changed files, and have not been undone."""
        undone = {run.started.settings.get(_UNDOES) for run in self._runs}
        return [run for run in self._runs if _may_change(run) and run.id not in undone]

    async def take(self, agent: Agent, message: str, watch: Callable[[Event], None]) -> None:
        """Give the model a message. Once its run has begun it is `last`, however it ends."""
        traces: list[Path] = []
        is_resumed = self.is_open

        def follow(event: Event) -> None:
            if isinstance(event, RunStarted):
                traces.append(agent.toolbox.settings.runs_dir / f"{event.id}.jsonl")
            elif isinstance(event, RunResumed):
                traces.append(self._runs[-1].trace)
            watch(event)

        try:
            if is_resumed:
                await agent.resume(self._runs[-1], message, on_event=follow)
            else:
                await agent.run(message, after=self.last, on_event=follow)
        finally:
            if traces:
                self._runs[len(self._runs) - is_resumed :] = [Run.load(traces[0])]

    async def undo(self, box: Toolbox) -> str:
        """Put back what the newest standing turn changed, and return what was done.

        That is recorded as a run of its own, from which the model and a later chat learn of it.

        Raises:
            TarloopError: There is no such turn, or someone has changed its files since.
        """
        if not (standing := self.standing):
            raise UsageError("Nothing to undo: no change of this conversation is left.")
        turn, last = standing[-1], self._runs[-1]
        done = await in_thread(lambda: undo(turn, box.settings))
        task = f'I undid what you changed when I said "{gist(turn)}"\n{done}'
        settings = last.started.settings | {_UNDOES: turn.id}
        async with box.record(task, model=last.started.model, settings=settings) as ctx:
            await ctx.emit(last.conversation())
            await box.finish(ctx, Verdict(outcome="answered", reason=f"Run {turn.id} was undone."))
        assert ctx.run
        self._runs.append(ctx.run)
        return f"Undid the turn: {gist(turn)}\n{done}"


def gist(run: Run) -> str:
    """The start of a run's task, on one line."""
    text = " ".join(run.started.task.split())
    return text if len(text) <= 60 else f"{text[:60]}..."


async def diff(ctx: Context, runs: Sequence[Run]) -> str:
    """Return what these runs changed, taken together, as a unified diff without secrets."""
    steps: dict[str, tuple[str | None, str | None]] = {}
    for run in runs:
        for path, (before, after) in run.files.items():
            steps[path] = (steps.get(path, (before,))[0], after)
    snapshots = ctx.service(Snapshots)

    def version(content: str | None) -> Version | None:
        return Version(mode_of(content), snapshots.read(content)) if content else None

    changed = {path: step for path, step in steps.items() if step[0] != step[1]}
    changes = await in_thread(lambda: list(describe(changed, version)))
    texts = [await ctx.redact(one.diff) or f"{one.path} changed too.\n" for one in changes]
    return ctx.scrub("".join(texts)).removesuffix("\n")


def _may_change(run: Run) -> bool:
    """A kill may come before a command's changes are recorded."""
    return bool(run.changed) or not run.finished


def _follows(run: Run) -> str | None:
    return next((event.run for event in run.events if isinstance(event, Recalled)), None)
