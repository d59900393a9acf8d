"""What a run's outcome is when no plugin checked it, and whose verdict stands when several did."""

from collections.abc import Sequence

from .events import CallFinished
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


def standing(run: Run, verdicts: Sequence[tuple[Verdict, bool]], tests_required: bool) -> Verdict:
    """The worst of the plugins' verdicts, each given with whether it is the verify policy's.

    Only that policy can say `verified`, or that files which changed, though the run attempted no
    change, were left by its tests.
    """
    own = own_verdict(run, tests_required)
    attempted = any(type(e) is CallFinished and e.writes for e in run.events)

    def fits(verdict: Verdict, trusted: bool) -> bool:
        if verdict.outcome == "answered":
            return own.outcome == "answered" or (trusted and not attempted and not tests_required)
        return trusted or verdict.outcome != "verified"

    fitting = [verdict for verdict, trusted in verdicts if fits(verdict, trusted)]
    return min(fitting, key=lambda verdict: _WORST_FIRST.index(verdict.outcome), default=own)
