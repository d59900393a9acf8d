"""Figures and notes in words, the same in every report."""

from collections.abc import Sequence
from typing import Any

from ..analysis.metrics import Unit


def figure(value: float | None, unit: Unit = "share") -> str:
    if value is None:
        return "-"
    if unit == "share":
        return f"{value:.1%}"
    if unit == "dollars":
        return f"${value:,.4f}"
    number = f"{value:,.0f}" if value >= 100 else f"{value:.1f}"
    return f"{number} s" if unit == "seconds" else number


def span(interval: Sequence[float] | None, unit: Unit = "share") -> str:
    return " to ".join(figure(end, unit) for end in interval) if interval else ""


def comparison(found: dict[str, Any]) -> str:
    model = f" on {found['model']}" if found["model"] else ""
    words = (
        f"{found['strategy']} against {found['baseline']}{model}: "
        f"{found['difference'] * 100:+.1f} points over {found['tasks']:,} tasks"
    )
    if not found["interval"]:
        return f"{words}, which are too few for a test"
    if not any(found["interval"]):
        return f"{words}, on which they hardly or never differ"
    low, high = (end * 100 for end in found["interval"])
    p = "p < 0.001" if found["p"] < 0.001 else f"p = {found['p']:.3f}"
    return f"{words} ({low:+.1f} to {high:+.1f}, paired bootstrap; {p})"


def notes(summary: dict[str, Any]) -> list[str]:
    found = []
    if summary["missing"]:
        found.append(f"Not complete: {summary['missing']:,} runs were not reached.")
    if count := summary["rubric_tasks"]:
        judges = summary["judges"]
        by = f"the judge model {', '.join(judges)}" if judges else "a judge model"
        found.append(f"{count:,} tasks are scored by a rubric and {by}, not by tests or people.")
        if not judges:
            found.append("No judge was asked, so answers to those are unscored. See --judge.")
        if set(judges) & set(summary["models"]):
            found.append("The judge grades its own answers, and may favour them. See --judge.")
    if summary["predictions"]:
        files = ", ".join(summary["predictions"])
        found.append(f"SWE-bench's own harness scores these predictions: {files}.")
    return found
