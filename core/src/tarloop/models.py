"""What the loop asks of a model driver."""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass

from .context import Context
from .messages import Message, Reply
from .settings import Settings
from .tools import Tool


@dataclass(frozen=True, slots=True)
class Request:
    """One request. Within a run only `messages` changes: it grows, or is compacted."""

    system: str
    messages: Sequence[Message]
    tools: Sequence[Tool] = ()
    stop: tuple[str, ...] = ()
    """Strings to stop at. They only save tokens, so a driver may leave them out."""
    on_text: Callable[[str], object] | None = None
    """Takes pieces of the reply as they arrive."""


class Model:
    """A driver. The `tarloop.models` entry point named `prefix` builds one for `prefix:name`."""

    provider = "custom"
    """The provider's name in OpenTelemetry's GenAI conventions."""
    name = "custom"
    secrets: Sequence[str] = ()
    """Values, such as the API key, that must reach no prompt, trace or log."""
    reasons = False
    """Whether the model has reasoning of its own. It is then not asked to write any out."""

    @classmethod
    def create(cls, name: str, settings: Settings, api_key: str | None) -> Model:
        """The driver for a model's name. Raises `UsageError` where it cannot be set up."""
        raise NotImplementedError

    @classmethod
    def suggest(cls) -> str | None:
        """The model to use when none is named, if this provider's key variable is set."""
        return None

    def connect(self, ctx: Context) -> AbstractAsyncContextManager[Model]:
        """The model as one run sees it. Override this to hold a connection or a cache per run."""
        return nullcontext(self)

    async def complete(self, request: Request) -> Reply:
        """The next turn. Raises `ModelError` once retrying is of no use."""
        raise NotImplementedError
