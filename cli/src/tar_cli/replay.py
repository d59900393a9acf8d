"""Playing a recorded run's model turns again, against the tools as they are now."""

import difflib
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tarloop import (
    Agent,
    Approval,
    Model,
    ModelError,
    Reply,
    Request,
    Result,
    Run,
    Usage,
    UsageError,
    timeless,
)
from tarloop import events as ev


class _Recorded(Model):
    provider = name = "recorded"

    def __init__(self) -> None:
        self.replies: deque[Reply] = deque()
        self.turns = 0

    async def complete(self, request: Request) -> Reply:
        if not self.replies:
            raise ModelError("The recording has no more model turns.")
        self.turns += 1
        return self.replies.popleft().replace(usage=Usage())  # Nothing is spent this time.


class Replay:
    def __init__(self, run: Run) -> None:
        if not run.steps:
            raise UsageError(f"The run {run.id} has no model turns to play.")
        self.run = run
        self.model = _Recorded()

    def settings(self) -> dict[str, Any]:
        started = self.run.started
        return {
            "tools": list(started.tools),
            "grammar": started.settings.get("grammar"),
            "tests": started.settings.get("tests"),
            "max_steps": self.run.steps + 1,
        }

    def denial(self, approval: Approval) -> str | None:
        """Why the user denied this change in the recording. Later turns rest on that."""
        turn, asked = 0, (approval.call.name, approval.call.arguments)
        for event in self.run.events:
            turn += isinstance(event, ev.ModelReplied)
            if turn == self.model.turns and isinstance(event, ev.CallFinished):
                is_same = (event.call.name, event.call.arguments) == asked
                if is_same and event.result.text.startswith("Denied: the user "):
                    return event.result.text.removeprefix("Denied: ")
        return None

    async def play(
        self, agent: Agent, trace: Path | None, watch: Callable[[ev.Event], None]
    ) -> Run:
        """Each stretch between the user's messages is played as a run, or as its resumption."""
        stretches: list[tuple[str, deque[Reply]]] = [(self.run.started.task, deque())]
        for event in self.run.events:
            if isinstance(event, ev.Told) and event.source == "user":
                stretches.append((event.text, deque()))
            elif isinstance(event, ev.ModelReplied):
                stretches[-1][1].append(event.reply)
        async with agent:
            task, self.model.replies = stretches[0]
            played = await agent.run(task, trace=trace, on_event=watch)
            for message, self.model.replies in stretches[1:]:
                played = await agent.resume(played, message, on_event=watch)
        return played

    def differences(self, played: Run) -> list[dict[str, Any]]:
        found, results = [], _results(played)
        for place, (tool, recorded) in _results(self.run).items():
            now = results[place][1] if place in results else None
            if now and now.status == recorded.status and _lines(now) == _lines(recorded):
                continue
            diff = difflib.unified_diff(
                _lines(recorded), _lines(now), "recorded", "now", n=1, lineterm=""
            )
            found.append(
                {
                    "step": place[0],
                    "tool": tool,
                    "recorded": recorded.status,
                    "now": now.status if now else "not run",
                    "diff": "\n".join(diff),
                }
            )
        return found


def _results(run: Run) -> dict[tuple[int, int], tuple[str, Result]]:
    """By step and place in it, since calls written as text get new ids each time."""
    places, results = {}, {}
    for event in run.events:
        if isinstance(event, ev.ModelReplied):
            places = {call.id: (event.step, n) for n, call in enumerate(event.reply.calls)}
        elif isinstance(event, ev.CallFinished) and event.call.id in places:
            results[places[event.call.id]] = (event.call.name, event.result)
    return results


def _lines(result: Result | None) -> list[str]:
    return timeless(result.text).splitlines() if result else []
