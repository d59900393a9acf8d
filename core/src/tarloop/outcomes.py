"""What a run's outcome is when no plugin checked it, and whose verdict stands when several did."""

from collections.abc import Sequence
from typing import overload

from .context import Context
from .events import CallFinished
from .opinions import Opinion
from .run import Run
from .values import Verdict

_WORST_FIRST = ("failed", "stopped", "unverified", "verified", "answered")


def own_verdict(run: Run, tests_required: bool = False) -> Verdict:
    """What the events alone show."""
    attempts = [e for e in run.events if type(e) is CallFinished and e.writes]
    if run.changed:
        return Verdict(outcome="unverified", reason="Files changed, and no plugin verified them.")
    if run.files or any(attempt.result.status != "error" for attempt in attempts):
        reason = "Changes were made, but no file in the workspace is different now."
        return Verdict(outcome="unverified", reason=reason)
    if attempts:
        last = attempts[-1].result.text.partition("\n")[0][:300]
        return Verdict(outcome="stopped", reason=f"Every change was denied or failed. {last}")
    if tests_required:
        return Verdict(outcome="unverified", reason="No plugin ran the tests that were required.")
    return Verdict(outcome="answered", reason="No change was made, and nothing was verified.")


def standing(ctx: Context, opinions: Sequence[Opinion], verifier: str | None) -> Verdict:
    """A run's verdict, given its plugins' opinions of the answer.

    Only the policy that `verifier` names can say `verified`, or that files which changed, though
    the run attempted no change, were left by its tests.
    """
    run, tests_required = ctx.run, bool(ctx.settings.tests)
    assert run
    own = own_verdict(run, tests_required)
    attempted = any(type(e) is CallFinished and e.writes for e in run.events)

    def counts(opinion: Opinion) -> bool:
        if not isinstance(opinion.value, Verdict):
            return False
        trusted = opinion.plugin == verifier
        if opinion.value.outcome == "answered":
            return own.outcome == "answered" or (trusted and not attempted and not tests_required)
        return trusted or opinion.value.outcome != "verified"

    return combine(list(filter(counts, opinions))) or own


@overload
def combine(opinions: Sequence[Opinion]) -> Verdict | None: ...
@overload
def combine(opinions: Sequence[Opinion], last: Verdict) -> Verdict: ...
def combine(opinions: Sequence[Opinion], last: Verdict | None = None) -> Verdict | None:
    """The worst of the plugins' verdicts and `last`, or None if there is none at all.

    Of two that are as bad, the earlier stands, unless the user allows its doubts. A plugin's fault
    withholds `verified` and that allowance, and leaves any other outcome as it is.
    """
    given = [(one.value, one.is_fault) for one in opinions if isinstance(one.value, Verdict)]
    verdicts = [verdict for verdict, is_fault in given if not is_fault] + ([last] if last else [])
    worst = min(
        verdicts, key=lambda v: (_WORST_FIRST.index(v.outcome), _is_allowed(v)), default=None
    )
    if worst and (worst.outcome == "verified" or _is_allowed(worst)):
        for fault in (verdict for verdict, is_fault in given if is_fault):
            return fault.replace(receipt=worst.receipt)
    return worst


def _is_allowed(verdict: Verdict) -> bool:
    return verdict.data.get("allowed") is True
