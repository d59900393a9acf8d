"""Decides on a proposed answer: an outcome, or back to work with the evidence."""

from collections.abc import Collection

from tarloop import Context, Retry, ToolError, Verdict, in_thread, own_verdict

from .routing.chain import Chain
from .settings import VerifySettings

_GO_ON = "Your answer is not accepted yet."
_ADVICE = "The advice decides nothing. Fix what is real in it, and answer again."


class Gate:
    """A run's state."""

    def __init__(self, ctx: Context) -> None:
        assert ctx.run
        self._ctx, self._run, self._chain = ctx, ctx.run, ctx.state(Chain)
        self._retries = ctx.settings.section(VerifySettings).retries
        self._said: set[object] = set()
        self._times = 0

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
            verdict = await self._check(answer)
            if cited and isinstance(verdict, Verdict):
                return verdict.replace(receipt=f"{verdict.receipt}\n{cited}")
            return verdict
        from .routing.hints import misread

        if (notice := misread(ctx, self._chain, answer)) and self._may_say(self._chain.last_check):
            return Retry(reason=f"{_GO_ON} {notice}")
        if cited and own.outcome == "answered":
            return Verdict(outcome="unverified", reason=cited)
        return None

    async def _check(self, answer: str) -> Verdict | Retry:
        from .accepting import offered
        from .routing.checks import Checks
        from .routing.hints import way_back

        ctx, checks = self._ctx, self._ctx.state(Checks)
        try:
            found = await checks.judge(ctx.settings.tests)
        except ToolError as error:
            return Verdict(outcome="unverified", reason=str(error))
        if self._may_say(*(found.topics - checks.heard)):
            back = way_back(ctx, self._chain, None) if found.failures else ""
            return Retry(reason=f"{_GO_ON} {checks.tell(found).text} {back}".rstrip())
        if not found.failures and self._may_say(*(set(found.advisories) - checks.heard)):
            return Retry(reason=f"{checks.tell(found).text}\n{_ADVICE}")
        found = await offered(ctx, found.with_explanation(await ctx.redact(answer)))
        verdict = found.verdict()
        more = {"tools": self._chain.costs_data(), "diffs": await self._diffs(found.lines)}
        return verdict.replace(data=verdict.data | more)

    async def _diffs(self, paths: Collection[str]) -> dict[str, str]:
        """The run's whole change to these files, on which a report marks the lines."""
        from .judging.change import of_run
        from .reviewing import described

        changes = (
            await described(self._ctx, await in_thread(lambda: of_run(self._ctx))) if paths else []
        )
        return {one.path: one.diff for one in changes if one.path in paths}

    def _may_say(self, *topics: object) -> bool:
        """Nothing is said twice, and nothing when the model has no step left to act on it."""
        self._chain.catch_up()
        out_of_steps = self._chain.steps >= self._ctx.settings.max_steps
        if self._said.issuperset(topics) or self._times >= self._retries or out_of_steps:
            return False
        self._said.update(topics)
        self._times += 1
        return True
