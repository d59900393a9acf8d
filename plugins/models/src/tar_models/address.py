"""Where requests go."""

from dataclasses import dataclass, replace
from ipaddress import ip_address
from typing import Self
from urllib.parse import SplitResult, urlsplit

from tarloop import UsageError

_LOCAL_NAMES = (".localhost", ".local", ".internal", ".lan", ".home.arpa")
_AZURE_NAMES = (".azure.com", ".azure.us", ".azure.cn", ".azure-api.net")


@dataclass(frozen=True, slots=True)
class Address:
    """A base URL. As text it leaves out the password and the query, which may hold a key."""

    parts: SplitResult
    host: str

    @classmethod
    def parse(cls, url: str) -> Self:
        try:
            parts = urlsplit(url.strip())
            valid = parts.scheme in ("http", "https") and parts.port != 0
        except ValueError:
            valid = False
        if not valid or not parts.hostname:
            raise UsageError("The base URL must look like http://localhost:8080/v1.")
        return cls(parts, parts.hostname)

    @property
    def is_local(self) -> bool:
        try:
            return not ip_address(self.host).is_global
        except ValueError:
            return "." not in self.host or self.host.endswith(_LOCAL_NAMES)

    @property
    def names_deployment(self) -> bool:
        """Whether this is Azure's older kind of address, which has only Chat Completions."""
        return "/openai/deployments/" in self.parts.path

    @property
    def is_azure(self) -> bool:
        return self.host.endswith(_AZURE_NAMES) or self.names_deployment

    def belongs_to(self, other: Address) -> bool:
        """Whether this is the other's service, or one of its regions."""
        return (
            f".{self.host}".endswith(f".{other.host}")
            and self.parts.scheme == other.parts.scheme
            and (self.parts.port or 443) == (other.parts.port or 443)
        )

    def at(self, path: str) -> Self:
        """The same server, with another path."""
        return replace(self, parts=self.parts._replace(path=path))

    def without(self, parameter: str) -> Self:
        """The same address, without this parameter in its query."""
        kept = [pair for pair in self.parts.query.split("&") if pair.partition("=")[0] != parameter]
        return replace(self, parts=self.parts._replace(query="&".join(kept)))

    def join(self, route: str) -> str:
        """The URL of a route, whether or not the base already ends in a part of it."""
        path, _, query = route.partition("?")
        base = self.parts.path.rstrip("/")
        ends = [at for at, char in enumerate(f"{path}/") if char == "/"]
        shared = max(at for at in ends if base.endswith(path[:at]))
        query = "&".join(filter(None, [self.parts.query, query]))
        return f"{self}".removesuffix(base) + base + path[shared:] + (query and f"?{query}")

    def __str__(self) -> str:
        host = self.parts.netloc.rpartition("@")[2]
        return f"{self.parts.scheme}://{host}{self.parts.path.rstrip('/')}"
