"""What a run's events say about its reasoning so far. Each event is looked at once."""

from dataclasses import dataclass, field
from typing import Any

from tarloop import Context

_NOT_TOOLS = ("prose", "reasoning")


@dataclass
class Cost:
    calls: int = 0
    seconds: float = 0
    characters: int = 0
    redundant: int = 0
    timed: int = 0
    """The calls that really ran."""

    @property
    def usual_seconds(self) -> float:
        return self.seconds / self.timed if self.timed else 0


@dataclass
class Stage:
    """One state of the files."""

    point: int
    """How many events there were when the files had reached it."""
    paths: list[str] = field(default_factory=list)
    """The files whose change began it."""
    passed: set[str] = field(default_factory=set)
    failed: set[str] = field(default_factory=set)


class Chain:
    """A run's state. Since it follows from the events, it is the same after a resume."""

    def __init__(self, ctx: Context, events: list[Any] | None = None) -> None:
        assert ctx.run
        self._events: list[Any] = ctx.run.events if events is None else events
        self._read = 0
        self.steps = 0
        """Since the run began or resumed."""
        self.stages = [Stage(0)]
        self.changed_by: str | None = None
        """The id of the last call that changed files."""
        self.unchecked = 0
        """The turns that have changed files since the last check."""
        self._changed_in_step = -1
        self.nudged_at = 0
        self.last_check: int | None = None
        """Which event it is, unless files have changed since."""
        self.failing: str | None = None
        """The tool whose `fail` no `pass` of its own has followed."""
        self.thought = ""
        """The model's last words."""
        self.thinkers: set[str] = set()
        self.checkers: set[str] = set()
        """The tools that have given `pass` or `fail`."""
        self.costs: dict[str, Cost] = {}
        self.seconds = 0.0
        self.results: dict[tuple[str, str], str] = {}
        """What each call has given since the files last changed."""
        self.notices: list[tuple[str, int]] = []
        """The thoughts not yet held against the check that they followed, each with that check."""

    def catch_up(self) -> None:
        for event in self._events[self._read :]:
            self._read += 1
            kind = event.type  # `isinstance` is slow on pydantic's classes.
            if kind == "call_finished":
                self._finished(event)
            elif kind == "model_replied":
                self.steps += 1
            elif kind == "thought":
                self.thought = event.text
                if event.source not in _NOT_TOOLS:
                    self.thinkers.add(event.source)
                if self.last_check is not None:
                    self.notices.append((event.text, self.last_check))
            elif kind == "files_changed":
                self.stages.append(Stage(self._read, [change.path for change in event.changes]))
                self.changed_by, self.last_check, self.results = event.call_id, None, {}
                self.unchecked += self._changed_in_step != self.steps
                self._changed_in_step = self.steps
            elif kind == "run_resumed":
                self.steps, self.results, self.last_check = 0, {}, None
                self.notices.clear()

    def _finished(self, event: Any) -> None:
        name, status = event.call.name, event.result.status
        cost = self.costs.get(name) or self.costs.setdefault(name, Cost())
        cost.calls += 1
        cost.characters += len(event.result.text)
        if routing := event.labels.get("routing"):
            cost.redundant += 1
        if not event.writes and routing != "cached":  # A write's time includes its approval.
            cost.timed += status != "error"
            cost.seconds += event.seconds
            self.seconds += event.seconds
        if "checked" in event.labels:
            self.unchecked = self.nudged_at = 0
        if status != "error" and event.labels.get("juncture") == "verification":
            self.last_check, self.unchecked, self.nudged_at = self._read - 1, 0, 0
        if status == "pass":
            self.checkers.add(name)
            self.stages[-1].passed.add(name)
            self.failing = None if self.failing == name else self.failing
        elif status == "fail":
            self.checkers.add(name)
            self.stages[-1].failed.add(name)
            self.failing = name

    def last_good(self, tool: str | None) -> int:
        """The last earlier stage in which that tool, or any, passed and none failed. 0 if none."""
        for number in range(len(self.stages) - 2, 0, -1):
            stage = self.stages[number]
            if not stage.failed and (tool in stage.passed if tool else stage.passed):
                return number
        return 0

    def paths_since(self, stage: int) -> list[str]:
        return sorted({path for later in self.stages[stage + 1 :] for path in later.paths})

    def costs_data(self) -> dict[str, dict[str, float]]:
        self.catch_up()
        return {
            name: {
                "calls": cost.calls,
                "redundant": cost.redundant,
                "seconds": round(cost.seconds, 3),
                "characters": cost.characters,
            }
            for name, cost in self.costs.items()
        }
