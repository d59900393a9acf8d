"""The `think` tool: makes the model's reasoning visible, and does nothing else."""

from tarloop import Context, Example, Tool, hookimpl, tool
from tarloop.events import Thought

TARLOOP_API = 1

_EXAMPLE = Example(
    task="Should the cache expire by age or by size?",
    thought="This needs weighing, not a look-up.",
    arguments={
        "thinking_mode": "reasoning",
        "focus_area": "cache policy",
        "thought_process": "Entries never go out of date, so only memory is at stake.",
    },
    observation="Recorded.",
    answer="By size: entries never go out of date.",
)


# The order of the arguments is deliberate: a model decides how to think before what to think.
@tool(effects="read", examples=[_EXAMPLE], asks_for_reasoning=True)
async def think(
    ctx: Context,
    *,
    thinking_mode: str | None = None,
    focus_area: str | None = None,
    thought_process: str,
) -> str:
    """Record your thinking in full. It checks and changes nothing.

    Args:
        thinking_mode: reasoning, planning, reflection, recalling, brainstorming, exploring, or
            your own word.
        focus_area: The topic.
    """
    thought = Thought(text=thought_process, mode=thinking_mode, focus=focus_area, source="think")
    await ctx.think(thought)
    return "Recorded."


@hookimpl
def register_tools() -> list[Tool]:
    return [think]
