"""A run: its events, and the state that follows from them."""

import os
import time
from pathlib import Path
from typing import Any, Self

from . import events as ev
from .messages import Message
from .trace import read_trace
from .values import Call, Outcome, Usage

CANCELLED = "Cancelled: this call did not finish, and may have run in part or not at all."


def new_run_id() -> str:
    """Sorts by starting time."""
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(4).hex()}"


def new_call_id() -> str:
    return f"call_{os.urandom(6).hex()}"


class Run:
    """Everything here is derived from `events`, so a run read from its trace is the same run."""

    def __init__(self, started: ev.RunStarted, trace: Path) -> None:
        self.started = started
        self.id = started.id
        self.trace = trace
        self.events: list[ev.Event] = [started]
        self.system = ""
        self.history = [Message("user", started.task)]
        self.steps = 0
        self.usage = Usage()
        self.refused = False
        """Whether the model's last reply was a refusal."""
        self.unanswered: dict[str, Call] = {}
        self.finished: ev.RunFinished | None = None
        self.files: dict[str, tuple[str | None, str | None]] = {}
        """Each file that the run touched: its content's name at the start, and now."""

    @classmethod
    def load(cls, trace: str | Path) -> Self:
        """The run that a trace file records, finished or not."""
        events = read_trace(Path(trace))
        started = next(events)
        assert isinstance(started, ev.RunStarted)
        run = cls(started, Path(trace).resolve())
        for event in events:
            run.apply(event)
        return run

    @property
    def answer(self) -> str:
        return self.finished.answer if self.finished else ""

    @property
    def outcome(self) -> Outcome:
        return self.finished.outcome if self.finished else "stopped"

    @property
    def reason(self) -> str:
        return self.finished.reason if self.finished else "The run has not finished."

    @property
    def changed(self) -> list[str]:
        """The files that the run has left different from how it found them."""
        return sorted(path for path, (before, now) in self.files.items() if before != now)

    def summary(self) -> dict[str, Any]:
        """The run as plain JSON values."""
        return {
            "id": self.id,
            "answer": self.answer,
            "outcome": self.outcome,
            "reason": self.reason,
            "changed": self.changed,
            "usage": self.usage.model_dump() | {"steps": self.steps},
            "trace": str(self.trace),
        }

    def conversation(self) -> ev.Recalled:
        """The event that gives a later run all that this one's model has read and written."""
        said = [self.started.task]
        for event in self.events:
            if isinstance(event, ev.Recalled):
                said[:0] = event.said
            elif isinstance(event, ev.Told) and event.source == "user":
                said.append(event.text)
        cut = [Message("tool", CANCELLED, (call,), True) for call in self.unanswered.values()]
        return ev.Recalled(run=self.id, messages=(*self.history, *cut), said=tuple(said))

    def apply(self, event: ev.Event) -> None:
        """Take in the next event. Plugins use `Context.emit`, which also stores and shows it."""
        self.events.append(event)
        kind = event.type  # Compared first, since `isinstance` is slow on pydantic's classes.
        if kind == "model_replied" and isinstance(event, ev.ModelReplied):
            reply = event.reply
            self.steps = event.step
            self.usage += reply.usage
            self.refused = reply.finish == "refusal"
            if not self.refused:  # What it holds is incomplete, or is the provider's own words.
                self.unanswered = {call.id: call for call in reply.calls}
                self.history.append(
                    Message("assistant", reply.text, reply.calls, False, reply.provider)
                )
        elif kind == "try_failed" and isinstance(event, ev.TryFailed):
            self.usage += event.usage
        elif kind == "call_finished" and isinstance(event, ev.CallFinished):
            if call := self.unanswered.pop(event.call.id, None):
                text = event.result.text if event.shown is None else event.shown
                self.history.append(Message("tool", text, (call,), event.result.status == "error"))
        elif kind == "told" and isinstance(event, ev.Told):
            if event.role == "system":
                self.system = f"{self.system}\n\n{event.text}".lstrip()
            else:
                self.history.append(Message("user", event.text))
        elif kind == "files_changed" and isinstance(event, ev.FilesChanged):
            for change in event.changes:
                before = self.files.get(change.path, (change.before,))[0]
                self.files[change.path] = (before, change.after)
        elif kind == "compacted" and isinstance(event, ev.Compacted):
            kept = self.history[max(1, len(self.history) - event.kept) :]
            self.history = [Message("user", f"{self.started.task}\n\n{event.summary}"), *kept]
        elif kind == "recalled" and isinstance(event, ev.Recalled):
            self.history[:0] = event.messages
        elif kind == "run_resumed":
            self.finished = None
        elif kind == "run_finished" and isinstance(event, ev.RunFinished):
            self.finished = event

    def __repr__(self) -> str:
        return f"<Run {self.id}: {self.outcome}>"
