"""Compares what was sent with what the server says it read. Some lose input without a word."""

from tarloop import Reply, Usage

from .api import Api
from .body import Body
from .failures import overflow

_NOISE = 40
"""A difference of this many tokens or fewer shows nothing."""
_TOKENS_PER_WORD = 1.6
"""Between prose and code."""
_CACHEABLE_TOKENS = 4096
"""Every Claude caches a prompt of this size."""


class Gauge:
    def __init__(self, model: Api) -> None:
        self._model = model
        self._words = self._tokens = 0
        """The last request that was answered, as we and the server counted it."""
        self._reasoned = False
        self._warned = False
        self._uncached = 0

    def check_room(self, body: Body) -> None:
        """Raises `ContextOverflow` if the request leaves the set window no room for a reply."""
        window = self._model.options.context_window
        if window and self._tokens and body.words >= self._words:
            needed = self._tokens + int((body.words - self._words) * _TOKENS_PER_WORD)
            needed += min(self._model.options.max_output_tokens or 4096, window // 8)
            if needed > window:
                raise overflow(needed, window)

    def sizes(self, body: Body) -> str:
        """What we know ourselves, for a server that refuses a request without giving sizes."""
        window = self._model.options.context_window
        setting = f", and models.context_window is {window:,}" if window else ""
        return f"The request has roughly {_estimate(body):,} tokens{setting}."

    def estimate(self, body: Body, reported: Usage, events: int) -> Usage:
        """What a broken stream has cost. Each of its events stands for at least one token."""
        grown = int((body.words - self._words) * _TOKENS_PER_WORD)
        sent = self._tokens + grown if self._tokens and grown >= 0 else _estimate(body)
        return reported.replace(
            input_tokens=reported.input_tokens or sent,
            output_tokens=max(reported.output_tokens, events),
        )

    def waste(self, reply: Reply) -> str | None:
        """A warning, if the reply was cut off, or the caching that we ask for does not happen."""
        usage, model = reply.usage, self._model
        if reply.finish == "length":
            counted = " Its reasoning counts toward that." if model.reasons else ""
            return (
                f"A reply was cut off at the output limit.{counted} If the model allows more, "
                "raise models.max_output_tokens."
            )
        missed = not (usage.cache_read_tokens or usage.cache_write_tokens)
        asked = model.family.maker == "anthropic" and "cache_control" not in model.options.omit
        large = usage.input_tokens > _CACHEABLE_TOKENS
        self._uncached = self._uncached + 1 if asked and missed and large else 0
        if self._uncached == 2:
            return (
                f"{model.address} reports no prompt caching, so each step may pay for the whole "
                "history again. If it is a gateway, turn caching on there."
            )
        return None

    def loss(self, body: Body, reply: Reply) -> str | None:
        """A warning, if the server read less than it was sent."""
        tokens, grown = reply.usage.input_tokens, body.words - self._words
        # Servers rightly leave out older reasoning, so with it the count need not grow.
        stuck = self._tokens >= tokens and grown > 10 * _NOISE and not self._reasoned
        self._reasoned |= bool(reply.reasoning or reply.provider or reply.usage.reasoning_tokens)
        self._words, self._tokens = body.words, tokens
        if self._warned or not tokens:
            return None
        if tokens + _NOISE < body.words * 0.9 or stuck:
            self._warned = True
            return (
                f"The server read only {tokens:,} tokens of a prompt of about "
                f"{_estimate(body):,}, so input was lost. "
                f"{self._model.window_fix}"
            )
        self._warned = self._saw_no_tools(body, reply)
        if self._warned:
            return (
                f"The server read only {tokens:,} tokens, too few to hold the tools, so the model "
                "has probably not seen them. Give the server a chat template with tools, or use "
                "--grammar text."
            )
        return None

    def _saw_no_tools(self, body: Body, reply: Reply) -> bool:
        least = body.words + body.tool_words * 0.6  # Some templates leave out JSON's keywords.
        return not reply.calls and body.tool_words > _NOISE and reply.usage.input_tokens < least


def _estimate(body: Body) -> int:
    return int((body.words + body.tool_words) * _TOKENS_PER_WORD)
