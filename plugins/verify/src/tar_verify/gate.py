"""Decides on a proposed answer: an outcome, or back to work with the evidence."""

from tarloop import Context, Retry, ToolError, Verdict, own_verdict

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
        if run.changed or (ctx.settings.tests and own.outcome != "stopped"):
            verdict = await self._check()
            if cited and isinstance(verdict, Verdict):
                return verdict.replace(receipt=f"{verdict.receipt}\n{cited}")
            return verdict
        from .routing.hints import misread

        if (notice := misread(ctx, self._chain, answer)) and self._may_say(self._chain.last_check):
            return Retry(reason=f"{_GO_ON} {notice}")
        if cited and own.outcome == "answered":
            return Verdict(outcome="unverified", reason=cited)
        return None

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
