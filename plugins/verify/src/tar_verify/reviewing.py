"""Gives other plugins their say when a change is checked by the command, the hook or the tool.

A run's answer needs none of this: there the core asks every plugin itself.
"""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import replace

from tar_toolkit.changes import Version, describe, shown
from tar_toolkit.snapshots import mode_of
from tar_toolkit.views import open_view
from tarloop import CannotCheck, Context, Review, Verdict, events, in_thread

from .judging.change import Change
from .judging.judgement import Finding, Judgement

_OURS = ("verify", "changes")
"""The policies whose `before_answer` only prepares or makes this same check."""


async def reviewed(
    ctx: Context,
    find: Callable[[], Change],
    check: Callable[[], Awaitable[Judgement]],
    answer: str = "",
) -> Judgement:
    """Return the judgement that `check` gives, together with the plugins' verdicts.

    Args:
        find: Gives the change that `check` judges. What it raises for a bad base passes through.
        answer: The last words of the agent that made the change, where they are known.
    """
    review = Review(ctx, _OURS)
    if not review.is_needed:
        return await check()
    found = Judgement("")

    async def own_verdict() -> Verdict:
        nonlocal found
        found = await check()
        return found.verdict()

    async with AsyncExitStack() as exits:
        try:
            change = await in_thread(find)
            changes = await described(ctx, change)
            if not change.is_in_place:  # Plugins that read files must see the staged ones.
                view = await exits.enter_async_context(open_view(ctx, change.now))
                review = Review(view.toolbox.context, _OURS)
        except (CannotCheck, OSError) as error:
            return Judgement.of_no_check(f"Nothing could be checked. {error}")
        verdict = await review.decide(changes, answer, own_verdict)
    return _with_review(found, review, verdict)


async def described(ctx: Context, change: Change) -> list[events.FileChange]:
    """Return the change as a run would have recorded it."""

    def version(content: str | None) -> Version | None:
        return Version(mode_of(content), change.snapshots.read(content)) if content else None

    steps = {shown(p): (change.start.files.get(p), change.now.files.get(p)) for p in change.paths}
    changes = await in_thread(lambda: list(describe(steps, version)))
    return [one.replace(diff=await ctx.redact(one.diff)) if one.diff else one for one in changes]


def _with_review(found: Judgement, review: Review, verdict: Verdict) -> Judgement:
    """A copy, since a run keeps the check's own judgement for its answer."""
    failures, doubts = [], []
    requests = {request.plugin: request.value.reason for request in review.requests}
    for objection in review.objections:
        said, source = objection.value, f"the plugin {objection.plugin!r}"
        assert isinstance(said, Verdict)
        evidence = [] if objection.is_fault else [f"from {source}", *said.receipt.splitlines()]
        if requests.get(objection.plugin) == said.reason:
            del requests[objection.plugin]
            doubts.append(Finding(said.reason, evidence, f"Do what {source} asks.", is_firm=True))
        elif said.outcome == "failed":
            failures.append(Finding(said.reason, evidence, "Fix the cause."))
        else:
            doubts.append(Finding(said.reason, evidence, is_firm=True))
    return replace(
        found,
        failures=[*failures, *found.failures],
        doubts=[*doubts, *found.doubts],
        checks=[*found.checks, *(f"the plugin {p!r} asks: {why}" for p, why in requests.items())],
        standing=verdict,
    )
