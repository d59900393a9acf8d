"""A run's whole change, with what the tests show of each line."""

from typing import NamedTuple

from tarloop import Run

from .diffs import Row, read_diff

MARKS = {"pinned": "pinned", "run": "run", "never_run": "never run", "unknown": "not observed"}


class MarkedFile(NamedTuple):
    """The diff of one file."""

    path: str
    rows: list[tuple[Row, str, list[str]]]
    """Each with a key of `MARKS` or "", and with what could be changed there unnoticed."""


def marked_files(run: Run) -> list[MarkedFile]:
    """Return the files whose lines the run's verdict marks. A verdict of another form has none."""
    data = run.finished.data if run.finished else {}
    try:
        return [
            _marked(path, diff, data["lines"][path], data["survivors"])
            for path, diff in data["diffs"].items()
        ]
    except AttributeError, KeyError, TypeError:
        return []


def _marked(
    path: str, diff: str, marks: dict[str, str], survivors: list[dict[str, object]]
) -> MarkedFile:
    unnoticed: dict[object, list[str]] = {}
    for one in survivors:
        if one["path"] == path:
            unnoticed.setdefault(one["line"], []).append(str(one["change"]))
    rows = []
    for row in read_diff(diff).rows:
        number = None if row.kind == "removed" else row.number
        mark = marks.get(str(number), "")
        rows.append((row, mark if mark in MARKS else "", unnoticed.get(number, [])))
    return MarkedFile(path, rows)
