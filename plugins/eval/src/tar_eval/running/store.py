"""The output folder: results as they come, and what is needed to resume or to score again."""

import base64
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from tar_toolkit.files import try_lock
from tarloop import UsageError

from ..records import RESULTS_FORMAT, Cell, Record
from ..trees import File
from ..writing import append, replace
from .worker import Done

_ANSWER = ".answer.json"
_ABOUT = "eval.json"
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


class Store:
    """One process holds it at a time. Each result is in a line, and in its answer's file too."""

    def __init__(
        self, folder: Path, conditions: dict[str, Any] | None, tools_named: bool = True
    ) -> None:
        """Without `conditions`, nothing is to be run, and those of the folder stand."""
        self._tools_named = tools_named
        self.folder, self._runs, self._results = folder, folder / "runs", folder / "results.jsonl"
        self.damaged = 0
        """How many lines of the results could not be read."""
        folder.mkdir(parents=True, exist_ok=True)
        self._lock = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            self._open(conditions)
        except BaseException:
            os.close(self._lock)
            raise

    def _open(self, conditions: dict[str, Any] | None) -> None:
        if not try_lock(self._lock):
            raise UsageError(f"Another evaluation is writing to {self.folder}.")
        about = self.folder / _ABOUT
        is_ours = about.exists() or any(self._runs.glob(f"*{_ANSWER}"))
        if not is_ours and set(os.listdir(self.folder)) - {".eval.json.new"}:
            raise UsageError(
                f"{self.folder} is not empty, and holds no evaluation. Name a new one."
            )
        self.records = self._read()
        self.conditions = self._agree(about, conditions)
        self._runs.mkdir(mode=0o700, exist_ok=True)
        # It may lie in a task's codebase, and then must not become a part of it.
        replace(self.folder / ".gitignore", b"*\n")

    def add(self, done: Done) -> None:
        """What cannot be made again is written first."""
        record, stem = done.record, self._runs / done.record.cell.name
        self.records[record.cell] = record
        changes = {
            path: file and [file.mode, base64.b64encode(file.data).decode()]
            for path, file in done.changes.items()
        }
        answer = {"record": record.model_dump(), "changes": changes, "patch": done.patch}
        replace(stem.with_suffix(_ANSWER), json.dumps(answer).encode())
        append(self._results, _line(record))
        files = {".patch": done.patch.encode(), ".jsonl": done.trace, ".html": done.page.encode()}
        for suffix, data in files.items():
            if data:
                replace(stem.with_suffix(suffix), data)
            elif suffix == ".patch":
                stem.with_suffix(suffix).unlink(missing_ok=True)

    def attempt(self, cell: Cell) -> Done | None:
        """A finished attempt, to be scored again. None if its file is lost or damaged."""
        done, held = _load(self._runs / f"{cell.name}{_ANSWER}"), self.records[cell]
        return done if done and done.record.question == held.question else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """One line for each cell, in an order that does not depend on the timing."""
        with suppress(OSError):  # The lines as they came say the same.
            lines = b"".join(_line(self.records[cell]) for cell in sorted(self.records))
            replace(self._results, lines, durable=True)
        os.close(self._lock)

    def _read(self) -> dict[Cell, Record]:
        records = {}
        lines = self._results.read_bytes().splitlines() if self._results.exists() else []
        for line in filter(bytes.strip, lines):
            try:
                if (found := json.loads(line))["format"] > RESULTS_FORMAT:
                    raise UsageError(f"A newer tarloop wrote {self._results}. Upgrade to go on.")
                record = Record.model_validate(found)
                records[record.cell] = record
            except _DAMAGE:
                self.damaged += 1
        listed = {f"{cell.name}{_ANSWER}" for cell, record in records.items() if record.question}
        for path in self._runs.glob(f"*{_ANSWER}"):
            if path.name not in listed and (done := _load(path)):
                records[done.record.cell] = done.record
        return records

    def _agree(self, about: Path, wanted: dict[str, Any] | None) -> dict[str, Any]:
        try:
            held = dict(json.loads(about.read_bytes())["conditions"]) if about.exists() else None
        except _DAMAGE:
            raise UsageError(
                f"{about} is damaged. If your settings are those of its runs, remove it to go on."
            ) from None
        wanted = (held or {}) if wanted is None else wanted
        if held is not None and held == wanted:
            return held
        if held and any(r.model and r.question for r in self.records.values()):
            differing = sorted(k for k in {*held, *wanted} if held.get(k) != wanted.get(k))
            said = "; ".join(f"{k} was {held.get(k)} and is {wanted.get(k)}" for k in differing)
            raise UsageError(f"The runs in {self.folder} had other settings: {said}.")
        data = json.dumps(
            {"format": RESULTS_FORMAT, "conditions": wanted, "tools_named": self._tools_named}
        )
        replace(about, data.encode(), durable=True)
        return wanted


def begun_with(folder: Path) -> tuple[list[str], bool] | None:
    """The tools of the evaluation in a folder, and its `Plan.tools_named`. None if it has none."""
    with suppress(OSError, *_DAMAGE):  # Opening the store reports these.
        about = json.loads((folder / _ABOUT).read_bytes())
        # 0.1.0 offered each model the whole list, as is now done only with named tools.
        return about["conditions"]["tools"].split(","), bool(about.get("tools_named", True))
    return None


def _load(path: Path) -> Done | None:
    try:
        found = json.loads(path.read_bytes())
        changes = {
            name: file and File(base64.b64decode(file[1], validate=True), int(file[0]))
            for name, file in found["changes"].items()
        }
        return Done(Record.model_validate(found["record"]), changes, found["patch"])
    except (FileNotFoundError, *_DAMAGE):
        return None


def _line(record: Record) -> bytes:
    return json.dumps(record.model_dump(), separators=(",", ":")).encode() + b"\n"
