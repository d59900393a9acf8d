"""A model that plays a script."""

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from copy import copy
from typing import Any

from ..context import Context
from ..errors import ModelError
from ..messages import Reply
from ..models import Model, Request
from ..values import Call

Plain = str | Call | list[Call] | Reply | Exception
Step = Plain | Callable[[Request], Plain | Awaitable[Plain]]


def call(name: str, /, **arguments: Any) -> Call:
    """A step of a script that calls a tool."""
    return Call(name=name, arguments=arguments)


class ScriptedModel(Model):
    """Plays its steps in order, from the first in each run, whatever it is told.

    A step is text, a `call(...)`, a list of calls, a `Reply`, an exception to raise, or a function
    from the `Request` to one of these. `requests` keeps all that the model was sent.
    """

    provider = name = "scripted"

    def __init__(self, steps: Iterable[Step]) -> None:
        self.steps = list(steps)
        self.requests: list[Request] = []
        self._next = iter(self.steps)

    @asynccontextmanager
    async def connect(self, ctx: Context) -> AsyncIterator[Model]:
        player = copy(self)
        player._next = iter(self.steps)
        yield player

    async def complete(self, request: Request) -> Reply:
        self.requests.append(
            Request(request.system, tuple(request.messages), request.tools, request.stop)
        )
        step: Any = next(self._next, ModelError("The script has no more steps."))
        if callable(step):
            step = step(request)
            step = await step if inspect.isawaitable(step) else step
        match step:
            case Exception():
                raise step
            case Reply():
                return step
            case str():
                return Reply(text=step)
            case Call():
                return Reply(calls=(step,))
        return Reply(calls=tuple(step))
