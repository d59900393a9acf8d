"""A run's events as a person reads them, live or afterwards."""

import json
from collections.abc import Iterable
from typing import Any, TextIO

from rich.console import Console
from rich.status import Status
from rich.text import Text

from tarloop import Approval, Call, Run, clip, printable
from tarloop import events as ev

_STYLES = {
    "pass": "green",
    "verified": "green",
    "fail": "red",
    "failed": "red",
    "error": "magenta",
    "ok": "blue",
    "answered": "blue",
}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_LINES_SHOWN = 12
_FOR_ANALYSIS = ("juncture", "integration")
"""Labels that follow from the tool and the status, which a person sees beside them."""


class View:
    """Everything goes out as `Text`, never as markup, and with control characters spelt out."""

    def __init__(self, file: TextIO, *, live: bool = False, full: bool = False) -> None:
        self._console = Console(file=file, soft_wrap=True, highlight=False)
        self._status = Status("", console=self._console) if live and file.isatty() else None
        self._full = full
        self._arrived = ""
        self._proposed = ""
        """An answer is shown here only if the run goes on after it. The last is in the ending."""
        self._open: list[Call] = []
        self.activity = "working"
        """What the run is doing now, as one printable line."""

    def show(self, event: ev.Event) -> None:
        match event:
            case ev.RunStarted():
                facts = (event.model, event.settings.get("base_url"), event.workspace)
                self._line(f"run {event.id}", "bold", "".join(f" · {f}" for f in facts if f))
                self._block("task: ", event.task, "")
            case ev.Recalled():
                self._line(f"follows run {event.run}", "dim")
            case ev.RunResumed():
                self._line("resumed", "bold", f" · {event.model}")
            case ev.Told(role="user"):
                if self._proposed:
                    self._block("model says: ", self._head(self._proposed), "")
                    self._proposed = ""
                self._block(f"{event.source} says: ", self._head(event.text), "yellow")
            case ev.Told() if self._full:
                self._block(f"{event.source} instructs: ", event.text, "dim")
            case ev.Thought():
                topic = ": ".join(filter(None, (event.mode, event.focus)))
                self._block(f"thought ({topic}): " if topic else "thought: ", event.text, "italic")
            case ev.CallStarted():
                self._open.append(event.call)
            case ev.FilesChanged() if self._full:
                self.preview("\n".join(change.diff for change in event.changes))
            case ev.CallFinished():
                self._open = [call for call in self._open if call.id != event.call.id]
                self._result(event)
            case ev.Compacted():
                self._line("compacted", "yellow", f" the history to its last {event.kept} messages")
            case ev.Notice():
                self._block(f"{event.level}: ", event.text, "yellow")
            case ev.TextArrived():
                self._arrived = (self._arrived + event.text)[-200:]
            case ev.ModelReplied():
                self._arrived, self._proposed = "", "" if event.reply.calls else event.reply.text
            case ev.Progress():
                self._arrived = ""
        self._spin(event)

    def ending(self, run: Run) -> None:
        if run.answer:
            self._line(f"\n{run.answer}")
        self._receipt(run)
        self._line(f"cost: {_cost(run)}", "dim")
        resumable = run.outcome == "stopped" and not run.refused
        verbs = ["show", *["undo"] * bool(run.changed), *["resume"] * resumable]
        self._line(f"next: tarloop {'|'.join(verbs)} {run.id}", "dim")

    def turn_ending(self, run: Run, remarks: Iterable[str]) -> None:
        """End a turn of a chat. One that only answered needs no receipt."""
        if run.answer:
            self._block("\nmodel: ", run.answer, "")
        if run.outcome != "answered" or run.changed:
            self._receipt(run)
        for remark in remarks:
            self._line(remark, "yellow")
        self._line(f"{_cost(run)} · run {run.id}\n", "dim")

    def typed(self, prompt: str, text: str) -> None:
        """Keep on the screen a line that the user has sent."""
        self._block(prompt, text, "bold")

    def note(self, text: str, style: str = "") -> None:
        """Say something of our own."""
        self._line(text, style)

    def _receipt(self, run: Run) -> None:
        self._line(
            f"\n{run.outcome}", f"bold {_STYLES.get(run.outcome, 'yellow')}", f": {run.reason}", ""
        )
        if run.finished and run.finished.receipt:
            self._line(run.finished.receipt)
        if run.changed:
            self._line(f"changed: {clip(', '.join(run.changed), 1000)}")

    def differences(self, found: list[dict[str, Any]]) -> None:
        for one in found:
            statuses = f": {one['recorded']} when recorded, {one['now']} now"
            self._line(f"\nstep {one['step']}, {one['tool']}", "bold", statuses, "")
            self.preview(one["diff"])
        self._line(f"\nResults that differ from the recording: {len(found)}.")

    def request(self, approval: Approval) -> None:
        """A preview may be no more than the arguments, so the tool is named."""
        self.rest()
        self._line(f"? {approval.call.name}", "bold cyan")
        self.preview(approval.preview.removesuffix("\n"))

    def preview(self, diff: str) -> None:
        self.rest()
        for line in printable(diff).split("\n"):
            self._line(line, _DIFF_STYLES.get(line[:1], ""))

    def ask(self, question: str) -> None:
        self.rest()
        self._console.print(Text(question, "bold"), end="")

    def rest(self) -> None:
        """Take the spinner off the screen."""
        if self._status:
            self._status.stop()

    def _result(self, event: ev.CallFinished) -> None:
        call, result = event.call, event.result
        if call.name == "think" and result.status == "ok":
            return  # It was shown as a thought.
        self._line(f"> {call.name}", "bold cyan", f" {self._arguments(call)}", "")
        labels = "".join(
            f" · {label}"
            for name, label in event.labels.items()
            if self._full or name not in _FOR_ANALYSIS
        )
        style = _STYLES.get(result.status, "yellow")
        self._line(f"  {result.status}", style, f" · {event.seconds:.2f} s{labels}")
        self._block("  ", self._head(event.shown or result.text), "")

    def _arguments(self, call: Call) -> str:
        text = call.raw or json.dumps(call.arguments, ensure_ascii=False)
        return text if self._full or len(text) <= 160 else f"{text[:160]}..."

    def _head(self, text: str) -> str:
        if self._full:
            return text
        lines = text.rstrip().split("\n")
        shown = [line if len(line) <= 240 else f"{line[:240]}..." for line in lines[:_LINES_SHOWN]]
        more = len(lines) - len(shown)
        return "\n".join([*shown, f"... {more} more lines"] if more else shown)

    def _spin(self, event: ev.Event) -> None:
        if isinstance(event, ev.Progress):
            share = f" {event.done / event.total:.0%}" if event.done and event.total else ""
            doing = event.text + share
        else:
            doing = self._arrived or ", ".join(call.name for call in self._open) or "working"
        self.activity = printable(" ".join(doing.split()))
        if not self._status or isinstance(event, ev.RunFinished):
            return self.rest()
        room = max(10, self._console.width - 4)
        self._status.update(Text(self.activity[-room:], "dim"))
        return self._status.start()

    def _block(self, label: str, text: str, style: str) -> None:
        # Indented, so that a model's text cannot pass for one of our own lines.
        self._line(label, "dim", printable(text).rstrip().replace("\n", "\n  "), style)

    def _line(self, first: str, style: str = "", rest: str = "", rest_style: str = "dim") -> None:
        self._console.print(Text.assemble((printable(first), style), (printable(rest), rest_style)))


def _cost(run: Run) -> str:
    usage = run.usage
    money = "" if usage.cost is None else f", ${usage.cost:.4f}"
    tokens = f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"
    return f"{run.steps} step{'s' * (run.steps != 1)}, {tokens}{money}"
