"""Decides from earlier runs which tools are worth describing in every request.

A description is paid for in each turn of each run. Leaving it out costs one more turn in a run that
needs the tool. So a tool is described if `use * worth * tokens of a turn` is more than
`tokens of its description * turns of a run`.
"""

import asyncio
import json
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from tarloop import Context, Rating, Tool

from .usage import CHARS_PER_TOKEN, RunTally, recent_runs

MIN_RUNS = 5
"""With fewer, by their weights, a tool keeps its own default."""
_DEFAULT_USE = 0.5
_WEIGHT_OF_OTHERS = 0.5
"""Of a run in another workspace, and again of one with another model."""
_USUAL_TURN_TOKENS = 4_000
"""For runs whose provider did not count."""
_WORKER = ThreadPoolExecutor(max_workers=1)
"""Runs that start together take turns in one thread, so the first tallies for all."""


async def rate(ctx: Context) -> Mapping[str, Rating]:
    """Return a rating of each tool that an earlier run could call."""
    return await asyncio.wrap_future(_WORKER.submit(_ratings, ctx))


def _ratings(ctx: Context) -> Mapping[str, Rating]:
    model = ctx.run.started.model if ctx.run else ctx.settings.model
    workspace = str(ctx.workspace)
    weighted = [
        (
            run,
            _WEIGHT_OF_OTHERS ** ((run.workspace != workspace) + (model not in (None, run.model))),
        )
        for run in recent_runs(ctx.settings, ctx.run.id if ctx.run else None)
    ]
    return {
        name: _rating(tool, runs)
        for name, tool in ctx.toolbox.tools.items()
        if (runs := [(run, weight) for run, weight in weighted if name in run.tools])
    }


def _rating(tool: Tool, runs: list[tuple[RunTally, float]]) -> Rating:
    tallies = [(run.tools[tool.name], weight) for run, weight in runs]
    total = sum(weight for _, weight in runs)
    use = sum(weight for tally, weight in tallies if tally.calls) / total
    figures, worth = f"used in {use:.0%} of {len(runs):,} runs", 1.0
    if calls := sum(tally.calls * weight for tally, weight in tallies):
        worth = sum(tally.useful * weight for tally, weight in tallies) / calls
        seconds = sum(tally.seconds * weight for tally, weight in tallies) / calls
        size = sum(tally.characters * weight for tally, weight in tallies) / calls / CHARS_PER_TOKEN
        figures += f"; a call takes {seconds:.2f} s and {size:,.0f} tokens; {worth:.0%} are useful"
    if total < MIN_RUNS:
        return Rating(not tool.on_demand, f"{figures}; too few runs to learn from")
    # The default counts as a few more runs, so that a short streak does not overturn it.
    use = (use * total + (0 if tool.on_demand else _DEFAULT_USE) * MIN_RUNS) / (total + MIN_RUNS)
    turns = sum(run.turns * weight for run, weight in runs)
    tokens = sum((run.input_tokens or _USUAL_TURN_TOKENS * run.turns) * w for run, w in runs)
    description = len(json.dumps(tool.schema())) / CHARS_PER_TOKEN
    return Rating(use * worth * tokens / turns > description * turns / total, figures)
