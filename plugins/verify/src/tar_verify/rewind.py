"""The `rewind` tool: back to the files that last passed a check."""

from tar_toolkit.changes import exact
from tarloop import Context, Example, Tool, ToolError, hookimpl, in_thread, tool

from .routing.chain import Chain

TARLOOP_API = 1

_EXAMPLE = Example(
    task="That edit broke the tests. Take it back.",
    thought="The files passed before it.",
    arguments={},
    observation="Put back as when a check last passed: app.py.",
    answer="I took the edit back.",
)


def _target(ctx: Context) -> tuple[int, str]:
    """The point in the run's events to go back to, and what it is."""
    if not ctx.run or not ctx.run.changed:
        raise ToolError("There is nothing to put back: this run has changed no file.")
    chain = ctx.state(Chain)
    chain.catch_up()
    stage = chain.last_good(chain.failing)
    return chain.stages[stage].point, "when a check last passed" if stage else "at the start"


async def _preview(ctx: Context) -> str:
    from tar_toolkit.changes.diffs import Version, describe
    from tar_toolkit.changes.record import Record
    from tar_toolkit.snapshots import Snapshots
    from tar_toolkit.snapshots.contents import mode_of

    point, _ = _target(ctx)
    assert ctx.run
    snapshots, since = ctx.service(Snapshots), Record.of(ctx.run.events[point:])

    def version(content: str | None) -> Version | None:
        return Version(mode_of(content), snapshots.read(content)) if content else None

    def diff() -> str:
        writes = since.reversal(ctx.workspace, snapshots.find)
        steps = {write.path: (write.expected, since.files[write.path].first) for write in writes}
        return "\n".join(change.diff for change in describe(steps, version))

    return await in_thread(diff)


@exact
@tool(effects="write", examples=[_EXAMPLE], preview=_preview)
async def rewind(ctx: Context) -> str:
    """Undo your changes since a check last passed."""
    from tar_toolkit.changes import record, writing

    point, when = _target(ctx)
    if not (paths := await writing.rewind(ctx, point)):
        raise ToolError(f"The files are already as they were {when}.")
    return f"Put back as {when}: {record.listed(paths)}."


@hookimpl
def register_tools() -> list[Tool]:
    return [rewind]
