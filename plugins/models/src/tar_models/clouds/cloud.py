"""What the clouds have in common."""

import os
import re
from abc import ABC, abstractmethod
from typing import ClassVar

from tarloop import Model, Settings, UsageError

from ..address import Address
from ..anthropic import Anthropic
from ..api import OWN_KEY
from ..chat import Chat
from ..options import ApiName, Options, options_for
from ..remote import Remote
from ..responses import Responses
from ..seller import Login, Proof, Seller

_ROUTE = re.compile(r"/(?:openai|anthropic)(?:/v1)?(?:/responses|/chat/completions|/messages)?$")


def variable(*names: str) -> str:
    """The value of the first of these variables that is set, or an empty text."""
    return next(filter(None, (os.environ.get(name, "").strip() for name in names)), "")


def checked_name(what: str, value: str, pattern: str = r"[a-z0-9-]+") -> str:
    """A region or the like, to be a part of an address. Raises `UsageError` if it cannot be."""
    if not re.fullmatch(pattern, value):
        raise UsageError(f"{value[:80]!r} is not the name of {what}.")
    return value


class Cloud(ABC):
    """Builds the driver for one model on a cloud. The entry point's class."""

    prefix: ClassVar[str]
    provider: ClassVar[str]
    price_list: ClassVar[str]
    own_hosts: ClassVar[re.Pattern[str]]
    """Those that get the user's login and the cloud's key variable."""
    example: ClassVar[str]
    model_fix: ClassVar[str]
    drivers: ClassVar[dict[ApiName, type[Remote]]] = {
        "messages": Anthropic,
        "responses": Responses,
        "chat": Chat,
    }

    def __init__(self, name: str, options: Options, base_url: str | None) -> None:
        self.options = options
        self.family = options.family(name)
        url = base_url or self.url_from_variables()
        self.given = Address.parse(url) if url else None
        self.api = options.api or self.usual_api()

    @classmethod
    def create(cls, name: str, settings: Settings, api_key: str | None) -> Model:
        """The driver for `prefix:name`. Raises `UsageError` where it cannot be set up."""
        if not (name := name.strip()):
            raise UsageError(f"Name the model after the prefix, as in {cls.prefix}:{cls.example}.")
        options = options_for(f"{cls.prefix}:{name}", settings)
        try:
            cloud = cls(name, options, settings.base_url)
            address = cloud.address()
            seller = cloud.seller(address, api_key)
        except ModuleNotFoundError as error:
            raise UsageError(
                f"{cls.prefix}: needs an extra for its login. In tarloop's source folder, run: "
                f'pip install ".[{cls.prefix}]"'
            ) from error
        if not (driver := cls.drivers.get(cloud.api)):
            raise UsageError(f"For {cls.prefix}:, models.api is one of {', '.join(cls.drivers)}.")
        return driver(name, address, "", options, settings.stream, seller)

    @classmethod
    def suggest(cls) -> None:
        """A login to a cloud does not say that its models are to be used."""
        return

    def seller(self, address: Address, api_key: str | None) -> Seller:
        """The cloud's key or login, if the address is its own. Any other gets only our own key."""
        own = address.parts.scheme == "https" and bool(self.own_hosts.fullmatch(address.host))
        source, login = OWN_KEY, None
        if api_key is not None:
            key, fix = api_key.strip(), "Check the key."
        elif own or self.options.send_login:
            source = next(filter(variable, self.key_variables()), "")
            key, fix = variable(source), f"Check the key in {source}."
            if not key:
                login = self.login()
                fix = f"Check that your login may use this model. {login.fix}"
        else:
            key = variable(source)
            fix = (
                f"Put this server's key in {source}, or set models.send_login to true to give it "
                "your cloud login."
            )
        return Seller(
            prefix=self.prefix,
            provider=self.provider,
            price_list=self.price_list if own else None,
            key=Proof(self.key_headers(key) if key else {}, [key]),
            login=login,
            key_fix=fix,
            model_fix=self.model_fix,
        )

    def under(self, root: Address) -> Address:
        """Where the chosen API is on a host that serves Anthropic's and OpenAI's side by side."""
        path = _ROUTE.sub("", root.parts.path.rstrip("/"))
        return root.at(path + ("/anthropic" if self.api == "messages" else "/openai/v1"))

    def usual_api(self) -> ApiName:
        """The API of the model's maker, or failing that Chat Completions."""
        if self.family.maker == "anthropic":
            return "messages"
        return "responses" if self.family.maker == "openai" else "chat"

    def url_from_variables(self) -> str:
        """The address that the cloud's own variables give, if any."""
        return ""

    def key_variables(self) -> tuple[str, ...]:
        """Where a key for this cloud may be. With one, no login is needed."""
        return ()

    def key_headers(self, key: str) -> dict[str, str]:
        """The headers that carry a key."""
        return {"authorization": f"Bearer {key}"}

    @abstractmethod
    def address(self) -> Address:
        """The base URL of the chosen API. Raises `UsageError` if the settings do not tell it."""

    @abstractmethod
    def login(self) -> Login:
        """Raises `ModuleNotFoundError` without the cloud's library."""
