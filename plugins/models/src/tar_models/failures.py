"""What a server's error means. The body decides before the status, inside a stream too."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic_core import to_json

from tarloop import ContextOverflow, ModelError

_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|maximum context length|max context length"
    r"|reduce the length of the messages|input token count|number of tokens allowed"
    r"|prompt is too long|exceeds? (?:the )?(?:available |model's )?context|request_too_large"
    r"|longer than the (?:maximum model|context) length|input is too long",
    re.IGNORECASE,
)
_NEEDED = re.compile(
    r"(?:n_prompt_tokens\W+|too long: |token count \(|resulted in |requested (?:about )?"
    r"|request has |request \(|, Requested |prompt contains (?:at least )?)(\d+)(?!\d| output)"
)
_WINDOW = re.compile(
    r"(?:n_ctx\W+|tokens > |tokens allowed \(?|context length (?:is|of) |limit of "
    r"|context size \(|\(TPM\): Limit )(\d+)"
)
_OVER_RATE_LIMIT = re.compile(r"Request too large for .*\(TPM\): Limit")
"""One request is more than a whole minute's allowance, so no wait helps."""
_NO_CREDIT = re.compile(
    r"insufficient_quota|billing_hard_limit|credit.balance|(?:spend|usage)_limit|quotaId\W+\w*PerDay"
)
_BAD_KEY = re.compile(r"API_KEY_INVALID|invalid_api_key|authentication_error")
_NO_MODEL = re.compile(
    r"model_not_found|DeploymentNotFound|not a valid model|model identifier is invalid|\"model: "
    r"|\bmodels?\b.{0,120}(?:not found|not exist)",
    re.IGNORECASE,
)
_NO_TOOLS = re.compile(r"enable-auto-tool-choice|--jinja|not support tools|support tool use")
_REFUSAL = re.compile(r'"(content_filter|\w+_policy|\w*policy_violation)"[,}]')
_PASSING_CODE = re.compile(
    r"server|internal|overload|rate|too_?many|throttl|time|unavailable|busy|slow|capacity"
    r"|upstream|stream|connect|network|unknown|^(?:error|api_error)$",
    re.IGNORECASE,
)
_STALE_REASONING = re.compile(
    r"bound to a different conversation|Invalid `signature` in `thinking`"
    r"|invalid_encrypted_content|(?:Corrupted|Invalid) thought signature"
)
_INVALID = re.compile(r"invalid_request|invalid_prompt|INVALID_ARGUMENT|permission_error")
_RETRY_DELAY = re.compile(r'"retryDelay":"([\d.]+)s"')


class Transient(ModelError):
    """A failure that another try may get past."""

    def __init__(self, message: str, wait_s: float | None = None) -> None:
        super().__init__(message)
        self.wait_s = wait_s


class Misdirected(Transient):
    """No server of this API answered. Until one has, the address is likelier wrong than busy."""


class ServerSaid(Exception):
    """An error as the server sent it. One inside a successful response has the status 200."""

    def __init__(self, body: Any, status: int = 200, headers: Mapping[str, str] = {}) -> None:
        body = body[0] if isinstance(body, list) and body else body
        error = body.get("error") or body if isinstance(body, dict) else body
        fields = error if isinstance(error, dict) else {"message": error}
        self.detail = to_json(error).decode()[:20_000]
        self.words = " ".join(str(fields.get("message") or self.detail)[:2000].split())
        self.param = str(fields.get("param"))
        code = str(fields.get("code"))
        self.status = int(code) if status == 200 and re.fullmatch(r"[45]\d\d", code) else status
        self.headers = headers
        self.code = code if fields.get("code") and not code.isdigit() else ""
        """The error's code, if that is a word."""

    @property
    def refuses_reasoning(self) -> bool:
        """Whether signed reasoning that we sent back does not fit this conversation or account."""
        return self.status in (200, 400) and bool(_STALE_REASONING.search(self.detail))

    def objects_to(self, field: str) -> bool:
        """Whether the request was refused for having this field."""
        if self.status not in (400, 422) or _OVERFLOW.search(self.detail):
            return False
        name = field.rpartition(".")[2]
        named = rf"""['"`.]{name}\\?['"`]|(?:argument|supplied|parameter|field)s?:? {name}\b"""
        return self.param in (field, name) or bool(
            re.search(named, self.words) or self.words.startswith((f"{name}:", f"{name} "))
        )

    def meaning(self, server: str, model: str, key_fix: str, model_fix: str) -> ModelError:
        """The error to raise, in one line that names the fix."""
        status, detail = self.status, self.detail
        said = f"{server} said{'' if status == 200 else f' ({status})'}: {self.words[:400]}"
        said = said if said.endswith(".") else f"{said}."
        too_long = status == 413 or (status != 429 and _OVERFLOW.search(detail))
        if too_long or _OVER_RATE_LIMIT.search(self.words):
            needed, window = (_number(pattern, detail) for pattern in (_NEEDED, _WINDOW))
            return overflow(needed, window, said)
        if (found := _REFUSAL.search(detail)) and status < 500:
            kind = "content filter" if found[1] == "content_filter" else f"policy ({found[1]})"
            return ModelError(f"The provider's {kind} refused the request. {said}")
        if status == 402 or _NO_CREDIT.search(detail):
            return ModelError(f"The account's credit or quota is used up. {said}")
        if status in (401, 403) or _BAD_KEY.search(detail):
            return ModelError(f"Access was refused. {key_fix} {said}")
        if 300 <= status < 400:
            target = self.headers.get("location", "").partition("?")[0][:200]
            return ModelError(
                f"{server} redirects to {target}. A key never follows a redirect: "
                "if you trust that address, give it as --base-url."
            )
        if _NO_TOOLS.search(detail):
            return ModelError(f"Turn on the server's tool calling, or use --grammar text. {said}")
        if status in (400, 404) and _NO_MODEL.search(detail):
            return ModelError(f"There is no model {model!r}. {model_fix} {said}")
        if status in (404, 405):
            return ModelError(f"Check --base-url (most end in /v1) and the model's prefix. {said}")
        passing = status in (408, 409, 429) or (status >= 500 and status != 501)
        if status == 200 and not _INVALID.search(detail):  # With no status, the code must tell.
            passing = not self.code or bool(_PASSING_CODE.search(self.code))
        if {"true": True, "false": False}.get(self.headers.get("x-should-retry", ""), passing):
            return Transient(said, self._wait_s())
        return ModelError(said)

    def _wait_s(self) -> float | None:
        from email.utils import parsedate_to_datetime

        after = self.headers.get("retry-after", "")
        with suppress(ValueError):
            return float(self.headers.get("retry-after-ms", "")) / 1000
        with suppress(ValueError):
            return float(found[1] if (found := _RETRY_DELAY.search(self.detail)) else after)
        with suppress(ValueError, OverflowError):
            return parsedate_to_datetime(after).timestamp() - time.time()
        return None


def overflow(needed: int | None, window: int | None, otherwise: str = "") -> ContextOverflow:
    """An overflow whose message states both sizes, or failing that `otherwise`."""
    if needed and window:
        otherwise = f"The request needs {needed:,} tokens, and the model's window is {window:,}."
    return ContextOverflow(otherwise, needed, window)


def _number(pattern: re.Pattern[str], text: str) -> int | None:
    found = pattern.search(text)
    return int(found[1][:12]) if found else None
