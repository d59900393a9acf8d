"""Errors. Each message names its cause and, where there is one, the fix."""

from pydantic import ValidationError


class TarloopError(Exception):
    """Base of every error that is meant to be shown as it is, without a traceback."""


class UsageError(TarloopError):
    """Bad settings or arguments, or a plugin that cannot be done without."""


class ToolError(TarloopError):
    """Raised by a tool or hook to refuse a call. The result is `error`, with this message."""


class CannotCheck(TarloopError):
    """Raised by a tool that could not do its check. The result is `unknown`, with this message."""


class ModelError(TarloopError):
    """A model request failed for good. The run ends as `stopped`."""


class ContextOverflow(ModelError):
    """The request is larger than the model's window. Sizes are in tokens, where known."""

    def __init__(self, message: str, needed: int | None = None, window: int | None = None) -> None:
        super().__init__(message)
        self.needed = needed
        self.window = window


def explain(error: BaseException) -> str:
    """One line for any exception: ours speak for themselves, others need their type."""
    return str(error) if isinstance(error, TarloopError) else f"{type(error).__name__}: {error}"


def problems(error: ValidationError) -> str:
    """What is wrong, field by field, without the values: they may be secret or huge."""
    found = error.errors(include_input=False, include_url=False)
    return " ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}." for e in found[:8])
