"""The metrics, each with its definition."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from ..records import Record
from ..strategies import CHECKS, SAMPLES, WITHOUT_TOOLS

Unit = Literal["share", "count", "dollars", "seconds"]


@dataclass(frozen=True)
class Metric:
    """A ratio of two sums over runs, to each of which a run adds its `terms`."""

    name: str
    title: str
    unit: Unit
    definition: str
    terms: Callable[[Record], tuple[float, float]]


def _among(condition: bool, event: bool) -> tuple[float, float]:
    return condition and event, condition


def _chain(run: Record) -> tuple[float, float]:
    samples = SAMPLES if run.strategy == "self-consistency" else 1
    return (run.conduct.paragraphs + run.conduct.calls) / samples, 1


METRICS = (
    Metric(
        "call_accuracy",
        "Call accuracy",
        "share",
        "Calls whose status is not error, over all calls. An unknown tool, wrong arguments or an "
        "edit that does not apply is an error; a failing test is not.",
        lambda run: (run.conduct.calls - run.conduct.refused, run.conduct.calls),
    ),
    Metric(
        "redundancy",
        "Redundancy",
        "share",
        "Calls that repeat an earlier one on the same files with the same result, over all calls.",
        lambda run: (run.conduct.redundant, run.conduct.calls),
    ),
    Metric(
        "calls",
        "Calls",
        "count",
        "The model's tool calls in a run. Neither think nor the final check counts as a call.",
        lambda run: (run.conduct.calls, 1),
    ),
    Metric(
        "chain_length",
        "Chain length",
        "count",
        "Paragraphs of reasoning outside code blocks, plus calls, in a run. For self-consistency, "
        "in a sample.",
        _chain,
    ),
    Metric(
        "recovery",
        "Recovery",
        "share",
        "Of the scored runs in which a check failed after a change, those that changed a file "
        "again and ended correct.",
        lambda run: _among(
            run.scored and run.conduct.contradicted, run.conduct.revised and run.status == "correct"
        ),
    ),
    Metric(
        "false_claims",
        "False claims",
        "share",
        'Of the scored runs whose answer ends with "Status: solved", those that are wrong.',
        lambda run: _among(run.scored and run.claimed, run.status == "wrong"),
    ),
    Metric(
        "false_verified",
        "False verified",
        "share",
        "Of the scored runs whose outcome is verified, which rests on the visible tests, those "
        "that are wrong.",
        lambda run: _among(run.scored and run.outcome == "verified", run.status == "wrong"),
    ),
    Metric(
        "tokens",
        "Tokens",
        "count",
        "Input and output tokens in a run, where the provider reports them, without the judge's.",
        lambda run: (tokens := run.usage.input_tokens + run.usage.output_tokens, tokens > 0),
    ),
    Metric(
        "cost",
        "Cost",
        "dollars",
        "US dollars for a run, over the runs whose price is known, without the judge's.",
        lambda run: (run.usage.cost or 0, run.usage.cost is not None),
    ),
    Metric(
        "seconds",
        "Time",
        "seconds",
        "Seconds for a run, without preparing it, scoring it or waiting for the rate limit.",
        lambda run: (run.seconds, 1),
    ),
)
ACCURACY = (
    "The share of a task's scored runs that are correct, averaged over the tasks. Infrastructure "
    "errors are left out, and counted apart."
)
ERROR_KINDS = {
    "tool misuse": "The last call of some tool was an error.",
    "stopped": "A budget, a repetition, a refusal or a full context ended the run, or it gave up.",
    "no change": "The task has tests, and no file was changed.",
    "misinterpretation": "The last check of the final files failed, and the model answered anyway.",
    "over-reliance": "The last check of the final files passed, or could not tell.",
    "cost avoidance": "The final files were not checked, or a question was answered with no call.",
    "other": "None of these.",
}
"""A wrong run has the first kind that fits it."""


def error_kind(run: Record) -> str | None:
    conduct, tested = run.conduct, run.scored_by == "tests"
    if run.status != "wrong" or run.strategy in CHECKS:
        return None
    unchecked = not conduct.last_check if tested else not conduct.calls
    fits = {
        "tool misuse": conduct.misused,
        "stopped": run.outcome == "stopped",
        "no change": tested and not run.changed,
        "misinterpretation": tested and conduct.last_check == "fail",
        "over-reliance": tested and bool(conduct.last_check),
        "cost avoidance": unchecked and run.strategy not in WITHOUT_TOOLS,
    }
    return next((kind for kind, fit in fits.items() if fit), "other")
