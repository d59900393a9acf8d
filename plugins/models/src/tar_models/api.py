"""What a driver for an HTTP API has to say. Sending, retrying and streaming are the session's."""

import os
import re
from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import Callable, Sequence
from hashlib import sha256
from typing import Any, ClassVar, Literal, Self
from urllib.parse import unquote

from pydantic_core import to_json

from tarloop import (
    Call,
    Message,
    Model,
    ModelError,
    Reply,
    Request,
    Settings,
    Usage,
    UsageError,
)

from .address import Address
from .options import Options, options_for
from .seller import Seller

Json = dict[str, Any]
Finish = Literal["stop", "length", "refusal"]
MAX_PARTS = 1000
"""Of the calls and other blocks that one reply begins."""
OWN_KEY = "TARLOOP_API_KEY"
NOTHING = "(nothing)"
"""Stands for an empty text, which most APIs refuse."""


class Reader(ABC):
    """Builds one reply from a response's JSON. It may fail in any way on what is malformed."""

    finished = False
    """Whether the server has said why the reply ended. Without that, a stream was cut."""
    closed = False
    """Whether the stream's last event has come."""

    def __init__(self, model: Api, request: Request) -> None:
        self.model = model
        self.request = request
        self.events = 0
        """How many events have been taken."""
        self._begun = 0

    def begin(self, parts: int = 1) -> None:
        """Count the calls or blocks that the reply begins."""
        self._begun += parts
        if self._begun > MAX_PARTS:
            raise ModelError(f"The server's reply has over {MAX_PARTS:,} calls or blocks.")

    @abstractmethod
    def count(self, event: Json) -> None:
        """Note the usage in an event or a whole response, even in one that is an error."""

    @abstractmethod
    def usage(self) -> Usage:
        """What the server has reported so far."""

    @abstractmethod
    def take(self, event: Json) -> str | None:
        """Take one event of a stream, and return the text that it adds."""

    def take_whole(self, body: Json) -> None:
        """Take a response that was not streamed."""
        self.take(body)

    def take_end(self) -> None:  # noqa: B027
        """Take the `[DONE]` that ends some streams."""

    @abstractmethod
    def reply(self) -> Reply:
        """The reply, without its usage."""


class Api(Model, ABC):
    """A model behind an HTTP API: its address, its key, and the format of its requests."""

    prefix: ClassVar[str]
    reader: ClassVar[type[Reader]]
    default_url: ClassVar[str | None] = None
    default_model: ClassVar[str | None] = None
    key_variables: ClassVar[tuple[str, ...]] = ()
    url_variable: ClassVar[str] = ""
    """Where the maker's own SDK looks for another address, to which the key then belongs."""
    history_field: ClassVar[str] = "messages"
    optional: ClassVar[tuple[str, ...]] = ()
    """Fields, as dotted paths, to do without if the server refuses them."""
    renamed: ClassVar[dict[str, str]] = {}
    """Fields to send under another name if the server asks for that."""
    model_fix = "Check --model."
    window_fix = "Enlarge the server's context window, or give its size as models.context_window."
    start_fix = "Check --base-url, and that the server is running."

    def __init__(
        self,
        name: str,
        address: Address,
        key: str,
        options: Options,
        stream: bool,
        seller: Seller | None = None,
    ) -> None:
        self.name = name
        self.label = f"{seller.prefix if seller else self.prefix}:{name}"
        self.seller = seller
        self.address = address
        self.options = options
        self.stream = stream
        self.family = options.family(name)
        self.reasons = options.reasons(name)
        self.at_provider = self._is_provider(address)
        self.refused: set[str] = set()
        """Fields that the server has refused, remembered for later runs."""
        self.headers = {
            "content-type": "application/json",
            "accept-encoding": "identity",
            "user-agent": "tarloop",
        }
        user, password = (
            unquote(part or "") for part in (address.parts.username, address.parts.password)
        )
        if user:
            self.headers["authorization"] = (
                "Basic " + b64encode(f"{user}:{password}".encode()).decode()
            )
        self.headers |= self.own_headers(key) | dict(seller.key.headers if seller else {})
        self.headers |= {name.lower(): value for name, value in options.headers.items()}
        if not all(
            text.isascii() and text.isprintable() for pair in self.headers.items() for text in pair
        ):
            raise UsageError("The API key or a header holds a line break or a non-ASCII character.")
        for header in options.headers:
            if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", header):
                raise UsageError("A name in models.headers is empty, or holds a space or a colon.")
        held = [os.environ.get(variable, "").strip() for variable in (*self.key_variables, OWN_KEY)]
        queried = [pair.partition("=")[::2] for pair in address.parts.query.split("&")]
        named = [
            value.rpartition(" ")[2]
            for name, value in [*options.headers.items(), *queried]
            if any(word in name.lower() for word in ("auth", "key", "token", "secret"))
        ]
        self.secrets = list(filter(None, {key, password, *held, *named}))
        variable = self.key_variables[0] if self.at_provider and self.key_variables else OWN_KEY
        self.key_fix = (
            f"{'Check the key in' if key else 'Put the key for this server in'} {variable}."
        )
        if seller:
            self.secrets = [*self.secrets, *filter(None, seller.key.secrets)]
            self.provider = seller.provider
            self.key_fix, self.model_fix = seller.key_fix, seller.model_fix
        self.check()

    @classmethod
    def create(cls, name: str, settings: Settings, api_key: str | None) -> Self:
        if not (name := name.strip() or cls.default_model or ""):
            raise UsageError(f"Name the model after the prefix, as in {cls.prefix}:qwen3.")
        address = Address.parse(settings.base_url or cls.usual_url())
        if api_key is None and cls.key_variables and cls._is_provider(address):
            api_key = cls._provider_key()
            if not api_key:
                raise UsageError(f"Set {cls.key_variables[0]} to use {cls.prefix}:{name}.")
        key = (os.environ.get(OWN_KEY, "") if api_key is None else api_key).strip()
        options = options_for(f"{cls.prefix}:{name}", settings)
        return cls(name, address, key, options, settings.stream)

    @classmethod
    def usual_url(cls) -> str:
        """The address when the settings give none."""
        if not cls.default_url:
            raise UsageError(
                f"{cls.prefix}: has no default address. Give the server's, as in "
                "--base-url http://localhost:8080/v1."
            )
        other = os.environ.get(cls.url_variable)
        if other and not cls._is_provider(Address.parse(other)):
            raise UsageError(
                f"{cls.url_variable} names another server, so {cls.key_variables[0]} may be its "
                f"key. To use that server, give it as --base-url and its key as {OWN_KEY}. "
                f"To use the provider, unset {cls.url_variable}."
            )
        return cls.default_url

    @classmethod
    def suggest(cls) -> str | None:
        return cls.default_model if cls._provider_key() else None

    @classmethod
    def _provider_key(cls) -> str:
        keys = (os.environ.get(variable, "").strip() for variable in cls.key_variables)
        return next(filter(None, keys), "")

    @classmethod
    def _is_provider(cls, address: Address) -> bool:
        return bool(cls.default_url and address.belongs_to(Address.parse(cls.default_url)))

    def check(self) -> None:
        """Raises `UsageError` for an address or options that this API cannot take."""

    def own_headers(self, key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"} if key else {}

    def cache_control(self) -> Json | None:
        """Claude caches only when it is asked to. Gateways pass this field on to it."""
        return {"type": "ephemeral"} if self.family.maker == "anthropic" else None

    def remember(self, data: Json) -> Json:
        """`Reply.provider` for data that only this model can take back."""
        return {"model": self.label, **data} if data else {}

    def recall(self, message: Message) -> Json:
        """What `remember` kept with a message, unless another model wrote it."""
        data = message.provider
        return data if data and data.get("model") == self.label else {}

    @abstractmethod
    def route(self) -> str:
        """The path under the base URL."""

    @abstractmethod
    def fields(self, request: Request) -> Json:
        """The request's body without its history. A field that is None is left out."""

    def opening(self, request: Request) -> list[Json]:
        """Entries of the history that come before the task."""
        return []

    @abstractmethod
    def model_turn(self, message: Message, request: Request) -> list[Json]:
        """The history's entries for a reply. Its calls, not the kept data, say what was called."""

    @abstractmethod
    def our_turn(self, results: Sequence[Message], text: str) -> list[Json]:
        """The history's entries for all that stands between two replies."""


def given[T](holder: Json, key: str, empty: T) -> T:
    """A field that may be absent or null. One of another type is malformed, even if it is falsy."""
    value = holder.get(key)
    if value is None:
        return empty
    if not isinstance(value, type(empty)):
        raise TypeError(key)
    return value


def whole_call(name: str, arguments: object, id: str | None) -> Call:
    """A call whose arguments came parsed."""
    return Call.parse(name, "" if arguments is None else to_json(arguments).decode(), id or "")


def refill(kept: list[Json], calls: list[Any], is_call: Callable[[Json], bool]) -> list[Json]:
    """A reply's parts in their order, with the calls as the loop has them, which may differ."""
    parts, left = [], iter(calls)
    for part in kept:
        if not is_call(part):
            parts.append(part)
        elif call := next(left, None):
            parts.append(part | call)
    return [*parts, *left]


def fingerprint(request: Request) -> str:
    """Names how a request begins: the instructions, the tools and the task with any summary."""
    start = [request.system, [tool.schema() for tool in request.tools], request.messages[0].text]
    return sha256(to_json(start)).hexdigest()[:32]
