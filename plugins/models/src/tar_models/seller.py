"""What changes when a cloud serves a maker's API: the name, the login and the prices."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from tarloop import ModelError, in_thread


@dataclass(frozen=True, slots=True)
class Proof:
    """The headers that authorise a request, and the secrets in them or behind them."""

    headers: Mapping[str, str] = field(default_factory=dict)
    secrets: Sequence[str] = ()

    @classmethod
    def bearer(cls, token: str) -> Proof:
        """That of a token sent as a bearer."""
        return cls({"authorization": f"Bearer {token}"}, [token])


class Login(ABC):
    """A cloud's credentials. Its own library finds them, and renews them before they expire."""

    fix: ClassVar[str]
    """How a user logs in."""

    def __init__(self) -> None:
        self._lock = threading.Lock()

    async def authorize(self, url: str, headers: Mapping[str, str], content: bytes) -> Proof:
        """The proof for one try at a request. Raises `ModelError` if there is no valid login."""

        def one_at_a_time() -> Proof:  # Runs share a login, and it is to be renewed once.
            with self._lock:
                return self.prove(url, headers, content)

        try:
            return await in_thread(one_at_a_time)
        except Exception as error:  # The libraries let their own dependencies' errors through.
            raise ModelError(self.failure(error)) from error

    @classmethod
    def failure(cls, error: Exception) -> str:
        """One line on an error of the library's."""
        return f"The login failed. {cls.fix} The cause: {' '.join(str(error).split())[:500]}"

    @abstractmethod
    def prove(self, url: str, headers: Mapping[str, str], content: bytes) -> Proof:
        """`authorize`'s work, which may block."""


@dataclass(frozen=True, slots=True)
class Seller:
    """A cloud, as one model's driver needs to know it."""

    prefix: str
    provider: str
    """Its name in OpenTelemetry's conventions."""
    price_list: str | None
    """Its id in genai-prices, or None behind a gateway, whose prices may differ."""
    key: Proof
    login: Login | None
    key_fix: str
    model_fix: str
