"""The reasoning loop: ask the model, run its calls, and let the hooks judge its answer."""

import asyncio
import json
import re
from dataclasses import replace
from itertools import groupby

from . import events
from .budgets import budget_problem
from .completion import Completion
from .context import Context
from .errors import ContextOverflow, ModelError, TarloopError, ToolError
from .grammar import NativeGrammar, TextGrammar, Turn
from .messages import Reply
from .models import Model
from .offer import DONE, Answered, Offer, arguments_of
from .opinions import ask, retries
from .outcomes import standing
from .run import Run, new_call_id
from .spans import ChatSpan, Span
from .toolbox import Toolbox
from .values import Call, Result, Usage, Verdict

MAX_WASTED_TURNS = 3
MAX_CALLS_IN_A_TURN = 100
_CALL_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")
_CUT = "Your reply was cut off at the output limit."


class Loop:
    """One run's steps."""

    def __init__(
        self, box: Toolbox, ctx: Context, run: Run, model: Model, reasons: bool, offer: Offer
    ) -> None:
        self.ctx = ctx
        self.run = run
        self.model = model
        self.box = box
        self.offer = offer
        tools, as_text = offer.described, ctx.settings.grammar == "text"
        self.grammar = TextGrammar(tools, thoughts=not reasons) if as_text else NativeGrammar(tools)
        self.completion = Completion(may_ask=box.interactive)
        self._wasted = 0
        self._was_cut = False
        self._last_usage: Usage | None = None
        """This model's. A resumed run's total may come from another."""
        self._first_step = run.steps
        self._call_ids = {call.id for message in run.history for call in message.calls}

    async def finish(self) -> Verdict:
        """Take steps until there is an outcome."""
        seconds = self.ctx.settings.max_seconds
        try:
            async with self.ctx.shared.clocks.limit(seconds):
                while not (reason := self._reason_to_stop()):
                    with Span("step"):
                        if verdict := await self._step():
                            return verdict
            reason = reason or f"The time budget of {seconds:g} s is used up."
        except TarloopError as error:
            reason = str(error)
        return Verdict(outcome="stopped", reason=reason)

    def _reason_to_stop(self) -> str | None:
        settings = self.ctx.settings
        if self.ctx.stop_reason:
            return self.ctx.stop_reason
        if self._wasted >= MAX_WASTED_TURNS:
            said = (
                f"The model gave neither a call nor a whole answer {self._wasted} times in a row."
            )
            return f"{said} It was cut off at its output limit." if self._was_cut else said
        if self.run.steps - self._first_step >= settings.max_steps:
            return f"The step budget of {settings.max_steps} is used up."
        return budget_problem(settings, self.run.usage, self._last_usage, self.model.name)

    async def _step(self) -> Verdict | None:
        turn = await self._ask()
        if turn.reply.reasoning:
            await self.ctx.think(events.Thought(text=turn.reply.reasoning, source="reasoning"))
        if turn.thought:
            await self.ctx.think(events.Thought(text=turn.thought))
        self._wasted = self._wasted + 1 if turn.complaint else 0
        self._was_cut = turn.reply.finish == "length"
        if turn.reply.finish == "refusal":
            raise self._refusal(turn.reply.text)
        if turn.complaint:
            if turn.advice:
                await self.ctx.warn(turn.advice)
            await self.ctx.emit(events.Told(text=turn.complaint, source="grammar"))
        elif turn.answer is not None:
            return await self._judge(turn.answer)
        else:
            work = [call for call in turn.reply.calls if not self.offer.is_done(call)]
            if work:
                self.completion.work_went_on()
            results = await self._call(work)
            endings = filter(self.offer.is_done, turn.reply.calls)
            answers = [await self._answer_in(call, results) for call in endings]
            if answers and answers[-1] is not None:
                return await self._judge(answers[-1])
        return None

    async def _answer_in(self, call: Call, others: list[Result]) -> str | None:
        """The answer of a call of `done`, unless the model has something to see first."""
        try:
            answer: str = arguments_of(DONE, call)["answer"]
            if self.ctx.stop_reason or any(one.status not in ("ok", "pass") for one in others):
                raise ToolError("Not taken: another call in this turn did not succeed.")
        except ToolError as error:
            await self._give(call, Result(status="error", text=str(error)))
            return None
        await self._give(call, Result(status="ok", text="Received."))
        return answer

    async def _give(self, call: Call, result: Result) -> None:
        """Answer a call that starts no tool."""
        await self.ctx.emit(events.CallStarted(call=call))
        await self.ctx.emit(events.CallFinished(call=call, result=result))

    def _refusal(self, reason: str) -> ModelError:
        parts = ["The model or its provider refused.", " ".join(reason.split())[:1000]]
        if asking := [name for name, tool in self.box.tools.items() if tool.asks_for_reasoning]:
            parts.append(
                "Some providers refuse tools that ask for a model's reasoning. "
                f"Leave out: {', '.join(asking)}."
            )
        return ModelError(" ".join(filter(None, parts)))

    async def _ask(self) -> Turn:
        ctx, run = self.ctx, self.run
        while True:
            size = ctx.overflow and _size(run)
            messages = await self.box.hooks.each("before_model_request", ctx)
            if size and _size(run) >= size:
                raise ModelError(f"The context is full, and cannot be shortened. {ctx.overflow}")
            for source, text in messages:
                await ctx.emit(events.Told(text=text, source=source))
            try:
                reply, seconds = await self._complete()
                break
            except ContextOverflow as overflow:
                ctx.overflow = overflow
        ctx.overflow, self._last_usage = None, reply.usage
        if reply.finish == "refusal":
            turn = Turn(reply.replace(calls=(), provider={}))
        else:
            turn = self._check(self.grammar.read(reply))
        await ctx.emit(events.ModelReplied(step=run.steps + 1, reply=turn.reply, seconds=seconds))
        return turn

    async def _complete(self) -> tuple[Reply, float]:
        request = self.grammar.request(self.run.system, self.run.history)
        if listener := self.ctx.listener:
            request = replace(request, on_text=lambda text: listener(events.TextArrived(text=text)))
        with ChatSpan(self.model) as span:
            reply = await self.model.complete(request)
            span.record(request, reply, self.box.capture_content)
            return reply, span.seconds

    def _check(self, turn: Turn) -> Turn:
        """The turn with ids that every provider takes back, and nothing cut off left to run."""
        reply = turn.reply
        if len(reply.calls) > MAX_CALLS_IN_A_TURN:
            complaint = f"Nothing ran: a turn may have at most {MAX_CALLS_IN_A_TURN} calls."
            return Turn(reply.replace(calls=(), provider={}), turn.thought, complaint=complaint)
        calls = [self._with_id(call) for call in reply.calls]
        if reply.finish == "length":
            if not calls:
                return Turn(reply, turn.thought, complaint=f"{_CUT} Give a shorter one.")
            last = calls[-1]
            raw = last.raw or json.dumps(last.arguments)
            calls[-1] = Call(
                id=last.id, name=last.name, raw=raw, problem=f"{_CUT} Send less at once."
            )
        if any(new is not old for new, old in zip(calls, reply.calls, strict=True)):
            return replace(turn, reply=reply.replace(calls=tuple(calls)))
        return turn

    def _with_id(self, call: Call) -> Call:
        if call.id in self._call_ids or not _CALL_ID.fullmatch(call.id):
            call = call.replace(id=new_call_id())
        self._call_ids.add(call.id)
        return call

    async def _call(self, written: list[Call]) -> list[Result]:
        """Neighbouring calls that only read run at once. The rest run alone, in order."""
        ctx, results = self.ctx, list[Result]()
        meant = [self.offer.resolve(call) for call in written]
        for together, group in groupby(meant, self._only_reads):
            for batch in [list(group)] if together else [[call] for call in group]:
                if ctx.stop_reason:
                    return results
                if isinstance(batch[0], Answered):
                    await self._give(*batch[0])
                    results.append(batch[0].result.replace(status="unknown"))  # Nothing ran.
                    continue
                calls = [call for call in batch if isinstance(call, Call)]
                for call in calls:
                    await ctx.emit(events.CallStarted(call=call))
                if len(batch) == 1:
                    await ctx.emit(finished := await self.box.perform(ctx, calls[0]))
                    results.append(finished.result)
                    continue
                tasks = [asyncio.create_task(self.box.perform(ctx, call)) for call in calls]
                try:
                    for task in tasks:
                        await ctx.emit(finished := await task)
                        results.append(finished.result)
                finally:
                    for task in tasks:
                        task.cancel()
                    await asyncio.gather(*tasks, return_exceptions=True)
        return results

    def _only_reads(self, call: Call | Answered) -> bool:
        if isinstance(call, Answered):
            return False
        tool = self.box.tools.get(call.name)
        return tool is None or tool.effects <= {"read", "network"}

    async def _judge(self, answer: str) -> Verdict | None:
        if request := self.completion.read(answer):
            await self.ctx.emit(events.Told(text=request.reason, source="tarloop"))
            return None
        hooks = self.box.hooks.impls["before_answer"]
        opinions = await ask(self.ctx, self.box.registry, hooks, self.completion.answer)
        for retry in retries(opinions):
            await self.ctx.emit(events.Told(text=retry.value.reason, source=retry.plugin))
            return None
        if self.ctx.stop_reason:
            return None
        return self.completion.apply_to(standing(self.ctx, opinions, self.box.hooks.verifier))


def _size(run: Run) -> int:
    return sum(1 + len(message.text) + len(repr(message.calls)) for message in run.history)
