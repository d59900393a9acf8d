"""The progress bar and the table."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from tarloop import printable

from ..analysis.metrics import METRICS
from ..records import Record
from .figures import comparison, figure, notes, span

_MOST_PROBLEMS = 20
_QUIET_S = 10


@contextmanager
def showing_progress(total: int) -> Iterator[Callable[[Record], None]]:
    """A bar on a terminal, and elsewhere a line now and then."""
    console, counts, last = Console(stderr=True), Counter[str](), time.monotonic()

    def count(record: Record) -> str:
        counts[record.status] += 1
        return ", ".join(f"{number:,} {status}" for status, number in sorted(counts.items()))

    def say(record: Record) -> None:
        nonlocal last
        words = count(record)
        if time.monotonic() - last > _QUIET_S:
            last = time.monotonic()
            print(f"{counts.total():,} of {total:,}: {words}", file=sys.stderr, flush=True)

    if not console.is_terminal:
        yield say
        return
    from rich import progress

    columns = (progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn())
    with progress.Progress(*columns, "{task.description}", console=console) as bar:
        row = bar.add_task("", total=total)
        yield lambda record: bar.update(row, advance=1, description=count(record))


def show(summary: dict[str, Any]) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    strategies = summary["strategies"]
    scores = _table(
        "Strategy", "Accuracy", "95% interval", "Correct", "Wrong", "Errors", "Unscored"
    )
    for name, found in strategies.items():
        runs = found["runs"]
        counts = (runs["correct"], runs["wrong"], runs["error"], runs["unscored"] + runs["skipped"])
        scores.add_row(name, figure(found["accuracy"]), span(found["interval"]), *map(str, counts))
    console.print(scores)
    ran = [name for name, found in strategies.items() if found["metrics"]["calls"]["of"]]
    for start in range(0, len(ran), 4):
        metrics = _table("", *(names := ran[start : start + 4]))
        for m in METRICS:
            values = (strategies[name]["metrics"][m.name]["value"] for name in names)
            metrics.add_row(m.title, *(figure(value, m.unit) for value in values))
        console.print(metrics)
    lines = [f"{comparison(found)}." for found in summary["comparisons"]] + notes(summary)
    for problem in summary["problems"][:_MOST_PROBLEMS]:
        reason = " ".join(problem["reason"].split())[:240]
        lines.append(f"{problem['task']}: {problem['kind']} ({', '.join(problem['strategies'])}): ")
        lines[-1] += reason
    if more := summary["problems"][_MOST_PROBLEMS:]:
        lines.append(f"The report names {len(more):,} more.")
    print(printable("\n".join([*lines, f"Report: {summary['report']}"])))


def _table(first: str, *others: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column(first, overflow="fold")
    for title in others:
        table.add_column(title, justify="right", overflow="fold")
    return table
