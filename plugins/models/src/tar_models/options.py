"""The `[models]` table of the settings, and what is known of particular models."""

from fnmatch import fnmatchcase
from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from tarloop import Section, Settings

from .families import Family

Priced = Literal["input", "output", "cache_read", "cache_write"]
ApiName = Literal["messages", "responses", "chat", "gemini"]


class Options(Section):
    """How a model is asked. What is None is not sent, so the model's own default holds."""

    base_model: str | None = None
    own_reasoning: bool | None = None
    preset: Literal["paper"] | None = None
    temperature: NonNegativeFloat | None = None
    top_p: float | None = Field(default=None, gt=0, le=1)
    seed: int | None = None
    max_output_tokens: PositiveInt | None = None
    reasoning_effort: str | None = None
    reasoning_budget: NonNegativeInt | None = None
    context_window: PositiveInt | None = None

    retries: NonNegativeInt = 10
    retry_wait_s: NonNegativeFloat = 0.5
    max_wait_s: NonNegativeFloat = 120
    timeout_s: PositiveFloat = 600

    prices: dict[Priced, NonNegativeFloat] = Field(default_factory=dict)
    headers: dict[str, str] = Field(default_factory=dict)
    body: dict[str, Any] = Field(default_factory=dict)
    omit: list[str] = Field(default_factory=list)
    needs_finish_reason: bool = True
    quantize: str | None = None

    api: ApiName | None = None
    region: str | None = None
    project: str | None = None
    send_login: bool = False

    @property
    def reasoning_off(self) -> bool:
        """Whether the user wants no reasoning, or the least that the model allows."""
        return self.reasoning_effort == "none" or self.reasoning_budget == 0

    def family(self, name: str) -> Family:
        """That of the model which answers to this name."""
        return Family.of(self.base_model or name)

    def reasons(self, name: str) -> bool:
        """Whether the model of this name has reasoning of its own, under these options."""
        if self.own_reasoning is not None:
            return self.own_reasoning
        asked = bool(self.reasoning_effort or self.reasoning_budget) and not self.reasoning_off
        return asked or self.family(name).reasons


class Models(Options):
    """Options for every model, and under `match` for those whose `prefix:name` fits a pattern."""

    table = "models"
    match: dict[str, Options] = Field(default_factory=dict)


_PAPER_SAMPLING = {"temperature": 0.2, "top_p": 0.95}
_PAPER_OUTPUT_TOKENS = 8192

KNOWN: dict[str, dict[str, Any]] = {
    "ollama:*": {"context_window": 32_768},  # Ollama's own window is too small for tools.
    "local:*": {"max_output_tokens": 4096, "temperature": 0.2, "own_reasoning": False},
    "local:*SmolLM2-*": {"max_output_tokens": 256},
    # Its makers' advice against endless repetition.
    "local:*Qwen3*": {
        "temperature": 0.7,
        "top_p": 0.8,
        "body": {"top_k": 20, "presence_penalty": 1.5},
    },
}


def options_for(model: str, settings: Settings) -> Options:
    """What we know of `prefix:name`, then the preset, the user's table and the user's patterns."""
    table = settings.section(Models)
    known = [values for pattern, values in KNOWN.items() if fnmatchcase(model, pattern)]
    chosen = [table, *(own for pattern, own in table.match.items() if fnmatchcase(model, pattern))]
    given = {key: getattr(own, key) for own in chosen for key in own.model_fields_set}
    options = table.model_copy(update={k: v for layer in [*known, given] for k, v in layer.items()})
    if options.preset != "paper":
        return options
    preset = dict(_PAPER_SAMPLING)
    # The paper's limit is for the reply alone, and reasoning would use it up.
    if not options.reasons(model.partition(":")[2]):
        preset["max_output_tokens"] = _PAPER_OUTPUT_TOKENS
    return options.model_copy(update=preset | given)
