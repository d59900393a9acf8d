"""Lets the person at the terminal accept a change to what the tests expect."""

from tarloop import Context

from .judging.judgement import Judgement
from .judging.receipt import indented

_MOST_SHOWN = 40


async def offered(ctx: Context, found: Judgement) -> Judgement:
    """Return the judgement, without its doubts about changed tests if a person accepts them."""
    if not (doubts := found.changes_to_tests):
        return found
    lines = [line for one in doubts for line in (one.text, *indented(one.evidence, _MOST_SHOWN))]
    if found.explanation:
        lines += ["The model says:", *indented([found.explanation])]
    is_accepted = await ctx.confirm("\n".join(lines), "Accept these changes to the tests?")
    return found.with_tests_accepted() if is_accepted else found
