"""The summary, the HTML report and predictions, written beside the results."""

import hashlib
import json
import re
from collections import defaultdict
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from tarloop import printable

from ..analysis.metrics import ACCURACY, ERROR_KINDS, METRICS
from ..analysis.summary import BREAKDOWNS, grouped, summarise
from ..records import Cell, Record
from ..running.plan import Plan
from ..running.store import Store
from ..task import Task
from ..writing import replace
from . import figures


def write_reports(
    source: str, tasks: list[Task], plan: Plan, results: dict[Cell, Record], store: Store
) -> dict[str, Any]:
    """They cover the plan's cells, whatever else the folder holds. Gives the summary."""
    cells = [(task, cell) for task in tasks for cell in plan.cells(task)]
    records = [
        held.model_copy(update={"category": task.category, "difficulty": task.difficulty})
        for task, cell in cells
        if (held := results.get(cell))
    ]
    summary = summarise(records, plan.strategies) | {
        "source": source,
        "models": plan.models,
        "seeds": plan.seeds,
        "conditions": store.conditions,
        "missing": len(cells) - len(records),
        "predictions": _predictions(records, store),
        "results": str(store.folder / "results.jsonl"),
        "report": str(store.folder / "report.html"),
    }
    replace(store.folder / "summary.json", json.dumps(summary, indent=1).encode())
    page = _page(summary, records, {path.stem for path in store.folder.glob("runs/*.html")})
    replace(store.folder / "report.html", page.encode(errors="replace"))
    return summary


def _predictions(records: list[Record], store: Store) -> list[str]:
    """One file for each strategy, model and seed, as SWE-bench's harness reads them."""
    files = defaultdict(list)
    for run in records:
        if run.source == "swe-bench" and run.question and (done := store.attempt(run.cell)):
            model = re.sub(r"[^\w.-]+", "_", run.model, flags=re.ASCII)[-80:]
            mark = hashlib.sha256(run.model.encode()).hexdigest()[:4]
            name = f"{run.strategy}-{model}-{mark}-{run.seed}" if run.model else run.strategy
            line = {"instance_id": run.task, "model_name_or_path": f"tarloop-{name}"}
            files[f"predictions-{name}.jsonl"].append(line | {"model_patch": done.patch})
    for name, lines in files.items():
        replace(store.folder / name, "".join(f"{json.dumps(line)}\n" for line in lines).encode())
    return sorted(files)


def _page(summary: dict[str, Any], records: list[Record], pages: set[str]) -> str:
    templates = Environment(
        loader=PackageLoader(__package__, "page"),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"figure": figures.figure, "span": figures.span}
    return templates.get_template("report.html").render(
        summary=summary,
        strategies=summary["strategies"],
        notes=figures.notes(summary),
        comparisons=[figures.comparison(found) for found in summary["comparisons"]],
        records=records,
        tasks={task: grouped(runs, "strategy") for task, runs in grouped(records, "task").items()},
        pages=pages,
        metrics=METRICS,
        breakdowns=BREAKDOWNS,
        accuracy=ACCURACY,
        error_kinds=ERROR_KINDS,
    )
