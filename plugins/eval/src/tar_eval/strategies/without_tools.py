"""`cot` and `self-consistency`: the model reads the relevant files, and writes its changes."""

import re
import time
from itertools import pairwise

from tarloop import (
    Context,
    Message,
    ModelError,
    Request,
    Toolbox,
    Verdict,
    events,
)

from ..bundles import Bundle
from ..drivers import Line
from ..patches import as_patch
from ..workspaces import Site
from . import SAMPLES
from .attempts import Attempt
from .prompts import EXAMPLES, INSTRUCTIONS, question
from .replies import read_changes


async def attempt(strategy: str, bundle: Bundle, site: Site, line: Line, seed: int) -> Attempt:
    box = Toolbox(site.root, tools=[], settings=site.settings, one_shot=True)
    models = [line.model(seed * SAMPLES + n) for n in range(1 if strategy == "cot" else SAMPLES)]
    for secret in models[0].secrets:
        box.add_secret(secret)
    asked, samples = box.context.scrub(question(bundle)), []
    verdict = Verdict(outcome="unverified", reason="The model had no tools.")
    async with box.record(asked, instructions=INSTRUCTIONS, model=line.name) as ctx:
        run = ctx.run
        assert run
        request = Request(run.system, [*EXAMPLES, Message("user", asked)])
        try:
            for step, model in enumerate(models, 1):
                began = time.monotonic()
                async with model.connect(ctx) as connected:
                    reply = await connected.complete(request)
                seconds = time.monotonic() - began
                await ctx.emit(events.ModelReplied(step=step, reply=reply, seconds=seconds))
                await _note(ctx, reply.reasoning, reply.text)
                samples.append(Attempt(ctx.scrub(reply.text), read_changes(reply.text, bundle)))
        except ModelError as error:
            verdict = Verdict(outcome="stopped", reason=str(error))
        chosen = vote(samples, bundle) if samples else Attempt("", {})
        await box.finish(ctx, verdict, chosen.answer)
    return Attempt(chosen.answer, chosen.changes, run, time.time() - run.started.time)


async def _note(ctx: Context, reasoning: str, prose: str) -> None:
    for source, text in (("reasoning", reasoning), ("prose", prose)):
        if text.strip():
            await ctx.think(events.Thought(text=text, source=source))


def vote(samples: list[Attempt], bundle: Bundle) -> Attempt:
    """The most frequent answer, spacing aside. Among equals, the one most like the others."""
    if bundle.task.rubric:
        ballots = [(sample, _tokens(sample.answer)) for sample in samples if sample.answer.strip()]
    else:
        patches = [(s, as_patch(bundle.codebase, s.changes)) for s in samples if s.changes]
        ballots = [(sample, _tokens(_changed_lines(patch))) for sample, patch in patches]
    pairs = [set(pairwise(tokens)) for _, tokens in ballots]

    def support(number: int) -> tuple[int, float]:
        own = pairs[number]
        likeness = sum(len(own & other) / (len(own | other) or 1) for other in pairs)
        return sum(tokens == ballots[number][1] for _, tokens in ballots), likeness

    return ballots[max(range(len(ballots)), key=support)][0] if ballots else samples[0]


def _changed_lines(patch: str) -> str:
    return "\n".join(re.findall(r"^[-+].*\S.*", patch, re.M))


def _tokens(text: str) -> list[str]:
    return re.findall(r"\w+|\S", text)
