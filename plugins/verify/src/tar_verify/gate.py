"""Decides on a proposed answer: an outcome, or back to work with the evidence."""

from tarloop import Context, Retry, ToolError, Verdict, events, own_verdict

from .routing.chain import Chain
from .settings import VerifySettings

_GO_ON = "Your answer is not accepted yet."


class Gate:
    """A run's state."""

    def __init__(self, ctx: Context) -> None:
        assert ctx.run
        self._ctx, self._run, self._chain = ctx, ctx.run, ctx.state(Chain)
        self._retries = ctx.settings.section(VerifySettings).retries
        self._said: set[object] = set()

    async def decide(self, answer: str, cites: bool) -> Verdict | Retry | None:
        ctx, run, wrong = self._ctx, self._run, []
        if cites:
            from .citations import wrong_citations

            wrong = await wrong_citations(ctx, answer)
        cited = f"The answer cites what does not exist: {' '.join(wrong[:5])}" if wrong else ""
        if cited and self._may_say(cited):
            return Retry(reason=f"{_GO_ON} {cited} Look the places up, and answer again.")
        own = own_verdict(run, bool(ctx.settings.tests))
        if run.changed and self._was_refused():
            reason = "Every change was denied or failed. Only output of checks is different now."
            return Verdict(outcome="stopped", reason=reason)
        litter = bool(run.changed) and self._only_tested()
        if (run.changed and not litter) or (ctx.settings.tests and own.outcome != "stopped"):
            verdict = await self._check()
            if cited and isinstance(verdict, Verdict):
                return verdict.replace(receipt=f"{verdict.receipt}\n{cited}")
            return verdict
        from .routing.hints import misread

        if (notice := misread(ctx, self._chain, answer)) and self._may_say(self._chain.last_check):
            return Retry(reason=f"{_GO_ON} {notice}")
        if cited and (litter or own.outcome == "answered"):
            return Verdict(outcome="unverified", reason=cited)
        if litter:
            from tar_toolkit.wording import some

            reason = "No change was made, and nothing was verified."
            receipt = f"written by the project's tests: {some(run.changed)}"
            return Verdict(outcome="answered", reason=reason, receipt=receipt)
        return None

    def _only_tested(self) -> bool:
        """Whether no write was tried, and what differs is the output of running the tests."""
        from .judging.names import build_folder, is_plain_data

        calls = [e for e in self._run.events if isinstance(e, events.CallFinished)]
        testers = {e.call.id for e in calls if e.call.name in ("tr", "verify")}
        changers = {e.call_id for e in self._run.events if isinstance(e, events.FilesChanged)}
        is_output = all(is_plain_data(path) or build_folder(path) for path in self._run.changed)
        return is_output and changers <= testers and not any(call.writes for call in calls)

    def _was_refused(self) -> bool:
        """Whether no write came about, and what differs is data that other calls left behind."""
        past = self._run.events
        writes = [e for e in past if isinstance(e, events.CallFinished) and e.writes]
        if not writes or any(write.result.status != "error" for write in writes):
            return False
        from .judging.names import is_plain_data

        changers = {e.call_id for e in past if isinstance(e, events.FilesChanged)}
        untouched = changers.isdisjoint(write.call.id for write in writes)
        return untouched and all(map(is_plain_data, self._run.changed))

    async def _check(self) -> Verdict | Retry:
        from .routing.hints import way_back
        from .routing.reuse import Checks

        ctx = self._ctx
        try:
            found = await ctx.state(Checks).judge(ctx.settings.tests)
        except ToolError as error:
            return Verdict(outcome="unverified", reason=str(error))
        if found.advice and self._may_say(found.topic):
            back = way_back(ctx, self._chain, None) if found.failures else ""
            return Retry(reason=f"{_GO_ON} {found.result().text} {back}".rstrip())
        verdict = found.verdict()
        return verdict.replace(data=verdict.data | {"tools": self._chain.costs_data()})

    def _may_say(self, topic: object) -> bool:
        """Nothing is said twice, and nothing when the model has no step left to act on it."""
        self._chain.catch_up()
        out_of_steps = self._chain.steps >= self._ctx.settings.max_steps
        if topic in self._said or len(self._said) >= self._retries or out_of_steps:
            return False
        self._said.add(topic)
        return True
