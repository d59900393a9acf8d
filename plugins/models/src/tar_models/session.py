"""A remote model as one run sees it: one connection, retries, and an eye on what was lost."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from random import uniform

from tarloop import Context, ContextOverflow, Message, Model, ModelError, Reply, Request, Usage, log
from tarloop.events import Progress, TryFailed

from .api import Api, Reader
from .body import Body
from .exchange import Exchange, reported_usage
from .failures import Misdirected, ServerSaid, Transient
from .gauge import Gauge
from .prices import cost_of

_LONGEST_BACKOFF_S = 15
_ONLY_SAVINGS = ("stop", "stream_options", "cache", "include")


class Session(Model):
    def __init__(self, model: Api, ctx: Context) -> None:
        self.provider, self.name = model.provider, model.name
        self._model = model
        self._ctx = ctx
        self._exchange = Exchange(model)
        self._gauge = Gauge(model)
        self._body: Body | None = None
        self._bare: dict[Message, Message] = {}
        """Replies whose signed reasoning the server has refused, each with its copy without."""
        self._reached = False
        self._priced = bool(model.options.prices) or not model.address.is_local

    async def complete(self, request: Request) -> Reply:
        failures = 0
        while True:
            try:
                reply = await self._try(request)
            except Transient as error:
                failures += 1
                await self._wait(error, failures)
            else:
                if reply:
                    break
        changes: dict[str, object] = {"usage": await self._with_cost(reply.usage)}
        if (ids := [call.id for call in reply.calls]) and all(ids):  # The loop may replace them.
            changes["provider"] = reply.provider | self._model.remember({"ids": ids})
        return reply.replace(**changes)

    async def aclose(self) -> None:
        await self._exchange.aclose()

    async def _try(self, request: Request) -> Reply | None:
        """The reply, or None if the request is to be sent again without what was refused."""
        model, body = self._model, self._body
        if self._bare:
            request = replace(request, messages=[self._bare.get(m, m) for m in request.messages])
        if not body or not body.fits(request):
            body = self._body = Body(model, request)
            for field in body.dropped:
                if not any(word in field for word in _ONLY_SAVINGS):
                    await self._ctx.warn(f"{model.label} refuses {field}, so it is not sent.")
        content = body.write(request)
        self._gauge.check_room(body)
        proof = await self._exchange.authorize(content)
        for secret in proof.secrets:
            self._ctx.toolbox.add_secret(secret)
        reader = model.reader(model, request)
        try:
            reply = await self._exchange.send(content, proof, reader)
        except ServerSaid as said:
            self._reached = True
            if self._drop_field(said, body) or await self._drop_reasoning(said, request):
                return None
            error = self._meaning(said, body)
            await self._charge(str(error), reported_usage(reader))
            raise error from None
        except ModelError as error:
            await self._charge_broken(str(error), body, reader)
            raise
        except asyncio.CancelledError:
            with suppress(ModelError):  # The run ends anyway.
                await self._charge_broken("The request was cancelled.", body, reader)
            raise
        self._reached = True
        for warning in filter(None, [self._gauge.loss(body, reply), self._gauge.waste(reply)]):
            await self._ctx.warn(warning)
        return reply

    def _drop_field(self, said: ServerSaid, body: Body) -> bool:
        """Whether the server refused a field that we can do without, and will from now on."""
        model = self._model
        for field in (*model.optional, *model.renamed):
            names_new = model.renamed.get(field, "") in said.words
            if names_new and body.has(field) and said.objects_to(field):
                log("info", "field refused", model=model.label, field=field)
                model.refused.add(field)
                self._body = None
                return True
        return False

    async def _drop_reasoning(self, said: ServerSaid, request: Request) -> bool:
        """Whether the server refused earlier signed reasoning, which is then not sent again."""
        signed = [message for message in request.messages if self._model.recall(message)]
        if not (said.refuses_reasoning and signed):
            return False
        self._bare |= {message: replace(message, provider=None) for message in signed}
        await self._ctx.warn(f"{self._model.label} goes on without its earlier reasoning.")
        return True

    def _meaning(self, said: ServerSaid, body: Body) -> ModelError:
        model = self._model
        said.words = self._ctx.scrub(said.words)
        error = said.meaning(str(model.address), model.name, model.key_fix, model.model_fix)
        if isinstance(error, ContextOverflow) and not (error.needed and error.window):
            return ContextOverflow(f"{error} {self._gauge.sizes(body)}")
        return error

    async def _charge_broken(self, reason: str, body: Body, reader: Reader) -> None:
        """Most APIs report usage last, and bill a stream that never gets there."""
        usage = reported_usage(reader)
        estimated = reader.events > 0 and not (reader.finished and usage.input_tokens)
        if estimated:
            usage = self._gauge.estimate(body, usage, reader.events)
        await self._charge(reason, usage, estimated)

    async def _charge(self, reason: str, usage: Usage, estimated: bool = False) -> None:
        if usage.input_tokens or usage.output_tokens:
            usage = await self._with_cost(usage)
            await self._ctx.charge(TryFailed(reason=reason, usage=usage, estimated=estimated))

    async def _with_cost(self, usage: Usage) -> Usage:
        if self._priced and usage.cost is None and usage.input_tokens:
            return usage.replace(cost=await cost_of(self._model, usage))
        return usage

    async def _wait(self, error: Transient, failures: int) -> None:
        options = self._model.options
        unknown = isinstance(error, Misdirected) and not self._reached
        if failures > (min(2, options.retries) if unknown else options.retries):
            tries = "" if unknown or failures == 1 else f" Gave up after {failures} tries."
            raise ModelError(f"{error}{tries}") from error
        seconds = min(options.retry_wait_s * 2 ** min(failures - 1, 20), _LONGEST_BACKOFF_S)
        seconds *= uniform(0.75, 1)
        if error.wait_s is not None:
            if error.wait_s > options.max_wait_s:
                raise ModelError(
                    f"{error} It asks for a wait of {error.wait_s:,.0f} s, which is more than "
                    "models.max_wait_s. Resume the run later."
                ) from error
            seconds = max(seconds, error.wait_s)
        log("info", "retrying", model=self._model.label, failures=failures, seconds=seconds)
        await self._ctx.emit(Progress(text=f"{error} Trying again in {seconds:.1f} s."))
        await asyncio.sleep(seconds)
