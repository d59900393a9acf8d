"""A remote model as one run sees it: one connection, retries, and an eye on what was lost."""

import asyncio
from random import uniform

from tarloop import Context, ContextOverflow, Model, ModelError, Reply, Request, log
from tarloop.events import Progress

from .api import Api
from .body import Body
from .exchange import Exchange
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
        if self._priced and reply.usage.cost is None and reply.usage.input_tokens:
            cost = await cost_of(self._model, reply.usage)
            reply = reply.replace(usage=reply.usage.replace(cost=cost))
        return reply

    async def aclose(self) -> None:
        await self._exchange.aclose()

    async def _try(self, request: Request) -> Reply | None:
        """The reply, or None if the request is to be sent again without a refused field."""
        model, body = self._model, self._body
        if not body or not body.fits(request):
            body = self._body = Body(model, request)
            for field in body.dropped:
                if not any(word in field for word in _ONLY_SAVINGS):
                    await self._ctx.warn(f"{model.label} refuses {field}, so it is not sent.")
        content = body.write(request)
        self._gauge.check_room(body)
        try:
            reply = await self._exchange.send(content, request)
        except ServerSaid as said:
            self._reached = True
            for field in (*model.optional, *model.renamed):
                names_new = model.renamed.get(field, "") in said.words
                if names_new and body.has(field) and said.objects_to(field):
                    log("info", "field refused", model=model.label, field=field)
                    model.refused.add(field)
                    self._body = None
                    return None
            said.words = self._ctx.scrub(said.words)
            server = str(model.address)
            error = said.meaning(server, model.name, model.key_fix, model.model_fix)
            if isinstance(error, ContextOverflow) and not (error.needed and error.window):
                error = ContextOverflow(f"{error} {self._gauge.sizes(body)}")
            raise error from None
        self._reached = True
        if warning := self._gauge.loss(body, reply):
            await self._ctx.warn(warning)
        return reply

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
