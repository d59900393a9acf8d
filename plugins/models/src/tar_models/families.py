"""What a model's name tells of it, whichever provider or gateway serves it."""

import re
from dataclasses import dataclass
from typing import Literal, Self

Maker = Literal["anthropic", "openai", "google"]
Version = tuple[int, int]

_NEWEST: Version = (99, 0)
"""For a name without a version, such as `gemini-flash-latest`."""
_NAMES: dict[Maker, re.Pattern[str]] = {
    "anthropic": re.compile(r"claude(?:-(?:[a-z]+-)?(\d\d?)(?!\d)(?:[-.](\d\d?)(?!\d))?)?"),
    "openai": re.compile(r"\bgpt-(\d)(?:\.(\d+))?"),
    "google": re.compile(r"gemini(?:-(\d\d?)(?:\.(\d+))?)?"),
}
_O_SERIES = re.compile(r"(?:^|[/.])o[134](?:-|$)")
_OTHERS_THAT_REASON = re.compile(
    r"thinking|(?<!non-)reason|gpt-oss|deepseek[-.]r\d|qwq|magistral|minimax-m"
    r"|qwen3(?!.*(?:coder|instruct))|glm-(?:4\.[5-9]|[5-9])|kimi-k(?:2\.[5-9]|[3-9])"
)


@dataclass(frozen=True, slots=True)
class Family:
    """A model's maker and version, where it is one of those whose APIs have a driver."""

    name: str
    maker: Maker | None = None
    version: Version = _NEWEST

    @classmethod
    def of(cls, name: str) -> Self:
        """The family of a name such as `anthropic/claude-sonnet-5.6` or `us.openai.gpt-6-sol`."""
        name = name.lower()
        for maker, pattern in _NAMES.items():
            if found := pattern.search(name):
                return cls(
                    name, maker, (int(found[1]), int(found[2] or 0)) if found[1] else _NEWEST
                )
        return cls(name, "openai" if _O_SERIES.search(name) else None)

    @property
    def reasons(self) -> bool:
        """Whether the model reasons, apart from its reply, without being asked to."""
        match self.maker:
            case "anthropic":
                return self.version >= (5, 0)
            case "google":
                return self.version >= (2, 5) and "flash-lite" not in self.name
            case "openai" if (5, 1) <= self.version <= (5, 4):
                return "codex" in self.name or "-pro" in self.name
            case "openai":
                return self.version >= (5, 0) and "gpt-5-chat" not in self.name
        return bool(_OTHERS_THAT_REASON.search(self.name))

    def is_before(self, maker: Maker, version: Version) -> bool:
        """Whether this is a model of that maker's, from before that version."""
        return self.maker == maker and self.version < version
