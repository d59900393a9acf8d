"""The `rewind` tool: back to the files that last passed a check."""

from tar_toolkit.changes import exact
from tarloop import Context, Example, Run, Tool, ToolError, events, hookimpl, in_thread, tool

from .routing.chain import Chain

TARLOOP_API = 1

_EXAMPLE = Example(
    task="That edit broke the tests. Take it back.",
    thought="The files passed before it.",
    arguments={},
    observation="Put back as when a check last passed: schema.sql.",
    answer="I took the edit back.",
)


def _earlier_events(run: Run) -> list[events.Event]:
    """The events of a server's earlier runs, back to the one that made the changes to undo.

    A server starts a new run after a pause, which its client cannot see.
    """
    earlier: list[events.Event] = []
    while not _begins_with_own_change(run) and (trace := run.started.settings.get("follows")):
        run = Run.load(trace)
        earlier = [*run.events, *earlier]
    return earlier


def _begins_with_own_change(run: Run) -> bool:
    """False if it changed nothing, or first undid the changes of an earlier run."""
    calls = (e.call for e in run.events if isinstance(e, events.CallStarted))
    rewinds = {call.id for call in calls if call.name == "rewind"}
    changers = (e.call_id for e in run.events if isinstance(e, events.FilesChanged))
    return next((call not in rewinds for call in changers), False)


async def _target(ctx: Context) -> tuple[list[events.Event], int, str]:
    """The events before the run's own, the point among all of them to go back to, and its name."""
    if not (run := ctx.run):
        raise ToolError(
            "Nothing was put back: rewind works only within a run, and this call belongs to none. "
            "Edit the files back, or use `tarloop undo` for a run that has ended."
        )
    earlier = await in_thread(lambda: _earlier_events(run))
    if not (earlier or run.changed):
        raise ToolError("There is nothing to put back: this run has changed no file.")
    chain = Chain(ctx, [*earlier, *run.events])
    chain.catch_up()
    stage = chain.last_good(chain.failing)
    when = "when a check last passed" if stage else "at the start"
    return earlier, chain.stages[stage].point, when


async def _preview(ctx: Context) -> str:
    from tar_toolkit.changes import preview_rewind

    earlier, point, _ = await _target(ctx)
    return await preview_rewind(ctx, point, earlier)


@exact
@tool(effects="write", examples=[_EXAMPLE], preview=_preview, needs_run=True, on_demand=True)
async def rewind(ctx: Context) -> str:
    """Undo your changes, back to when a check last passed."""
    from tar_toolkit.changes import listed
    from tar_toolkit.changes import rewind as put_back

    earlier, point, when = await _target(ctx)
    if not (paths := await put_back(ctx, point, earlier)):
        raise ToolError(f"The files are already as they were {when}.")
    return f"Put back as {when}: {listed(paths)}."


@hookimpl
def register_tools() -> list[Tool]:
    return [rewind]
