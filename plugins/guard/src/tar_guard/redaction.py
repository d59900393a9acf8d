"""Secrets in results: the values of the user's variables, and tokens of well-known shapes."""

import os
import re
from contextlib import suppress
from itertools import chain
from typing import Any

from tarloop import Call, Context, Result, Section

from .fragments import Fragments
from .keys import Keys

_SECRET_NAME = re.compile(
    r"(?:^|_)(?:API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(?:_\d+)?$"
)
# Blanking out a password such as "postgres", or the path of a key, would only garble results.
_HARMLESS = re.compile(r".{0,7}|[A-Za-z_]{0,15}|[/~][\w./-]*/[\w.-]{1,30}")
_TOKEN = re.compile(r"(?=.*\d)[\w.+/=-]{16,}", re.ASCII)
_MAX_LEARNT_TOKENS = 200
_MAX_LEARNT_CHARS = 500
_MARK = re.compile(r"\[redacted-\d+\]")

# Each shape is searched for only in text that holds its sign, which is far cheaper to find.
# Group 1 is the secret.
_SHAPES = {
    "sk-": r"\b(sk-(?=[\w-]{0,200}\d)"
    r"(?:(?:ant|proj|or|svcacct|admin)-[\w-]{20,}|[A-Za-z0-9]{20,}))",
    "k_live_": r"\b([sr]k_live_[A-Za-z0-9]{16,})",
    "gh": r"\b(gh[pousr]_[A-Za-z0-9]{30,})",
    "github_pat_": r"\b(github_pat_\w{30,})",
    "glpat-": r"\b(glpat-[\w-]{20,})",
    "AKIA": r"\b(AKIA[A-Z0-9]{16})\b",
    "AIza": r"\b(AIza[\w-]{35})",
    "xox": r"\b(xox[abprs]-[A-Za-z0-9-]{10,})",
    "hf_": r"\b(hf_[A-Za-z0-9]{30,})",
    "npm_": r"\b(npm_[A-Za-z0-9]{36})",
    "pypi-": r"\b(pypi-AgE[\w-]{50,})",
    "://": r"://[^\s:/@]{0,200}:(?![$<{%\[*])([^\s/@'\"]{8,200})@",
    # The body only, which may be cut short, quoted or numbered line by line.
    "PRIVATE KEY": r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    r"((?:[^\n]{0,20}\n?[^\n]{0,200}?[A-Za-z0-9+/]{40}[A-Za-z0-9+/=]*+)++"
    r"(?:[^-]{0,80}(?=-----END))?)",
}


class GuardSettings(Section):
    table = "guard"
    secret_variables: tuple[str, ...] = ()
    """Variables to redact besides those whose names say that they are secret."""
    redact_patterns: tuple[re.Pattern[str], ...] = ()


class Redactor:
    """Replaces each secret by a numbered mark, the same one each time."""

    def __init__(self, ctx: Context) -> None:
        settings = ctx.settings.section(GuardSettings)
        values = {
            value
            for name, value in os.environ.items()
            if name in settings.secret_variables
            or (_SECRET_NAME.search(name.upper()) and not _HARMLESS.fullmatch(value))
        }
        # The core then keeps these out of all else that is recorded, such as diffs.
        for value in filter(_TOKEN.fullmatch, values):
            ctx.toolbox.add_secret(value)
        known = ctx.toolbox.secrets
        self._values = sorted(filter(None, {*values, *known}), key=len, reverse=True)
        self._fragments = Fragments()
        for value in self._values:
            self._fragments.add(value)
        self._patterns = settings.redact_patterns
        self._keys = Keys(ctx, self._learn_tokens)
        self._marks: dict[str, str] = {}
        self._cleared: dict[str, set[str]] = {}
        self._literal: set[str] = set()
        """Text in the form of a mark that a tool really found."""

    def result(self, call: Call, result: Result) -> Result | None:
        """The result without its secrets, or None if it had none."""
        if "[redacted-" in result.text:
            self._literal |= {*_MARK.findall(result.text)} - {*_MARK.findall(repr(call.arguments))}
        if self._keys.learn(result.text, lambda: _strings({"": [call.arguments, result.data]})):
            self._cleared.clear()
        text, data = self.text(result.text), result.data
        if data and self._holds_secrets(call.name, data):
            data = self._data(data)
        if text == result.text and data is result.data:
            return None
        return result.replace(text=text, data=data)

    def recorded(self, text: str) -> str:
        """Text that is no result, such as a diff, without its secrets."""
        if self._keys.learn(text):
            self._cleared.clear()
        return self.text(text)

    def mark_in(self, arguments: dict[str, Any]) -> str | None:
        """A mark that the arguments quote. An earlier process may have given it out."""
        for mark in _MARK.findall(repr(arguments)):
            if mark not in self._literal or mark in self._marks.values():
                return str(mark)
        return None

    def _holds_secrets(self, tool: str, data: dict[str, Any]) -> bool:
        """A checker's many thousands of strings hardly change between calls, so see to new ones."""
        strings = _strings(data)
        if any(self.text(one) != one for one in strings - self._cleared.get(tool, set())):
            return True
        self._cleared[tool] = strings
        return False

    def text(self, text: str) -> str:
        for value in self._values:
            if value in text:
                text = text.replace(value, self._mark(value))
        for sign, shape in _SHAPES.items():
            if sign in text:
                text = re.sub(shape, self._without_shape, text)
        for pattern in self._patterns:
            text = pattern.sub(lambda m: m[0] and self._mark(m[0]), text)
        return self._fragments.redact(self._keys.redact(text, self._mark), self._mark)

    def _without_shape(self, found: re.Match[str]) -> str:
        self._learn_token(found)
        return found[0].replace(found[1], self._mark(found[1]))

    def _learn_tokens(self, text: str) -> None:
        """A result may show only part of a file's long line, and so only part of a token."""
        for sign, shape in _SHAPES.items():
            for found in re.finditer(shape, text) if sign in text else ():
                self._learn_token(found)

    def _learn_token(self, found: re.Match[str]) -> None:
        """A token that was met whole is from then on known by its parts too."""
        is_token = found[1] == found[0] and len(found[0]) <= _MAX_LEARNT_CHARS
        if is_token and len(self._fragments) < _MAX_LEARNT_TOKENS and self._fragments.add(found[0]):
            self._cleared.clear()

    def _data(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.text(key): self._data(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._data(item) for item in value]
        return self.text(value) if isinstance(value, str) else value

    def _mark(self, secret: str) -> str:
        return self._marks.setdefault(secret, f"[redacted-{len(self._marks) + 1}]")


def _strings(data: dict[str, Any]) -> set[str]:
    found: set[object] = set()
    waiting: list[Any] = [data]
    while waiting:
        if isinstance(value := waiting.pop(), dict):
            found.update(value)
            waiting += value.values()
        elif isinstance(value, list):
            with suppress(TypeError):  # Flat records need no loop in Python.
                found.update(chain.from_iterable(map(dict.values, value)), *value)
                continue
            waiting += value
        else:
            found.add(value)
    return {one for one in found if type(one) is str}
