"""All the figures of an evaluation, as plain JSON values."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from statistics import fmean
from typing import Any

from ..records import RESULTS_FORMAT, Record
from ..strategies import ABLATION, ABLATION_BASE, CHECKS
from .metrics import METRICS, error_kind
from .statistics import paired_bootstrap, ratio_intervals, wilson

Json = dict[str, Any]
BREAKDOWNS = ("category", "difficulty", "language", "model", "seed")
_STATUSES = ("correct", "wrong", "error", "unscored", "skipped")


def summarise(records: list[Record], strategies: list[str]) -> Json:
    groups = grouped(records, "strategy")
    present = [name for name in strategies if name in groups]
    return {
        "format": RESULTS_FORMAT,
        "tasks": len({record.task for record in records}),
        "strategies": {name: _strategy(groups[name]) for name in present},
        "comparisons": _comparisons({name: groups[name] for name in present}),
        "judges": sorted({record.judge for record in records if record.judge}),
        "judge_cost": sum(record.judge_usage.cost or 0 for record in records),
        "rubric_tasks": len({record.task for record in records if record.scored_by == "rubric"}),
        "problems": _problems(records),
    }


def grouped(records: Iterable[Record], field: str) -> dict[Any, list[Record]]:
    groups = defaultdict(list)
    for record in records:
        groups[getattr(record, field)].append(record)
    return dict(sorted(groups.items()))


def _by_task(records: list[Record]) -> dict[str, float]:
    tasks = grouped((record for record in records if record.scored), "task")
    return {task: fmean(run.status == "correct" for run in runs) for task, runs in tasks.items()}


def _accuracy(records: list[Record]) -> Json:
    shares = list(_by_task(records).values())
    counts = Counter[str](record.status for record in records)
    return {
        "accuracy": fmean(shares) if shares else None,
        "interval": wilson(fmean(shares), len(shares)) if shares else None,
        "tasks": len(shares),
        "runs": {status: counts[status] for status in _STATUSES},
    }


def _strategy(records: list[Record]) -> Json:
    ran = [run for run in records if run.model and run.question]
    return _accuracy(records) | {
        "metrics": _metrics(ran),
        "by": {
            field: {
                str(value): _accuracy(runs) | {"calls": _mean_calls(runs)}
                for value, runs in grouped(records, field).items()
                if records[0].model or field not in ("model", "seed")
            }
            for field in BREAKDOWNS
        },
        "junctures": _total(run.conduct.junctures for run in ran),
        "integrations": _total(run.conduct.integrations for run in ran),
        "tools": _total(run.conduct.tools for run in ran),
        "error_kinds": _total({kind: 1} for run in records if (kind := error_kind(run))),
    }


def _mean_calls(records: list[Record]) -> float | None:
    calls = [run.conduct.calls for run in records if run.model and run.question]
    return fmean(calls) if calls else None


def _total(counts: Iterable[dict[str, int]]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for count in counts:
        total.update(count)
    return dict(sorted(total.items()))


def _metrics(records: list[Record]) -> Json:
    tops, bottoms = [], []
    for runs in grouped(records, "task").values():
        terms = [[metric.terms(run) for run in runs] for metric in METRICS]
        tops.append([float(sum(top for top, _ in column)) for column in terms])
        bottoms.append([float(sum(bottom for _, bottom in column)) for column in terms])
    intervals = ratio_intervals(tops, bottoms) if tops else [None] * len(METRICS)
    found = {}
    for at, metric in enumerate(METRICS):
        top, bottom = (sum(row[at] for row in rows) for rows in (tops, bottoms))
        value, interval = top / bottom if bottom else None, intervals[at]
        if metric.unit == "share" and value in (0, 1):  # Resampling cannot vary these.
            interval = wilson(value or 0, sum(bool(row[at]) for row in bottoms))
        found[metric.name] = {"value": value, "interval": interval, "of": int(bottom)}
    return found


def _comparisons(groups: dict[str, list[Record]]) -> list[Json]:
    """`tar`, or else the first strategy, against each other one, and then model by model.

    An ablation is compared with the strategy that has just one tool more.
    """
    names = [name for name in groups if name not in CHECKS]
    if not names:
        return []
    lead = "tar" if "tar" in names else names[0]
    models = sorted({run.model for run in groups[lead]})
    found = []
    for model in [None, *models] if len(models) > 1 else [None]:
        for other in (name for name in names if name != lead):
            is_below_base = other.startswith(ABLATION) and other != ABLATION_BASE
            ahead = ABLATION_BASE if is_below_base and ABLATION_BASE in names else lead
            pairs = _pairs(groups[ahead], groups[other], model)
            if differences := [a - b for a, b in pairs]:
                interval, p = paired_bootstrap(differences) or (None, None)
                found.append(
                    {"strategy": ahead, "baseline": other, "model": model, "tasks": len(pairs)}
                    | {"difference": fmean(differences), "interval": interval, "p": p}
                )
    return found


def _pairs(a: list[Record], b: list[Record], model: str | None) -> list[tuple[float, float]]:
    """Each task's two accuracies, over the models and seeds for which both runs were scored."""
    sides = [{(r.task, r.model, r.seed): r for r in runs if r.scored} for runs in (a, b)]
    both = [key for key in sides[0] if key in sides[1] and model in (None, key[1])]
    first, second = (_by_task([side[key] for key in both]) for side in sides)
    return [(first[task], second[task]) for task in first]


def _problems(records: list[Record]) -> list[Json]:
    """Runs without a score, a reference that is wrong, and an empty answer that is correct."""
    found: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for run in records:
        odd = (run.strategy, run.status) in (("reference", "wrong"), ("empty", "correct"))
        if odd or run.status in ("error", "skipped"):
            found[run.task, "bad task" if odd else run.status, run.reason].append(run.strategy)
    return [
        {"task": task, "kind": kind, "reason": reason, "strategies": sorted(set(names))}
        for (task, kind, reason), names in found.items()
    ]
