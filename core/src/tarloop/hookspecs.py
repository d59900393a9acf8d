"""The hooks. Mark a function of the same name with `@hookimpl`; take only the arguments you need.

A hook may be sync or async. Hooks run in pluggy's order: `tryfirst`, then the plugin registered
last, then `trylast`. Where a hook may replace a value, the next one gets the replacement. Unless
said otherwise, an exception in a plugin costs a warning, and one in a policy stops the run.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractAsyncContextManager
from typing import Any

import pluggy

from .context import Context
from .events import Event, Thought
from .tools import Rating, Tool
from .values import Call, Integration, Result, Retry, Verdict

API_VERSION = 1
"""A plugin sets `TARLOOP_API` to the version it was written for, and is refused by any other."""

hookspec = pluggy.HookspecMarker("tarloop")
hookimpl = pluggy.HookimplMarker("tarloop")


@hookspec
def register_tools(ctx: Context) -> Iterable[Tool | Callable[..., Any]] | None:
    """Return tools. Called once for each Toolbox; an async one is called when the Toolbox opens."""


@hookspec
def toolbox_opened(ctx: Context) -> None:
    """The Toolbox is about to take its first call. Note how the workspace is found here."""


@hookspec
def run_started(ctx: Context) -> str | None:
    """Set up a run's state, also when it resumes. Return standing instructions for the model."""


@hookspec
def rate_tools(ctx: Context) -> Mapping[str, Rating] | None:
    """Return, by a tool's name, whether a run's model is told of it in full or only on demand.

    Called when a run with routed tools starts or resumes, and by `tarloop tools`. The first rating
    of a tool counts.
    """


@hookspec
def before_model_request(ctx: Context) -> str | None:
    """Return a message to add to the history, or emit `Compacted` to shorten it.

    After the model refused a request as too large, this is called again with `ctx.overflow` set.
    The run stops unless the history is then shorter.
    """


@hookspec
def before_tool_call(ctx: Context, call: Call, tool: Tool) -> Call | Result | None:
    """Return a `Call` to rewrite the arguments, which are validated again, or a `Result` to
    answer in the tool's place. Any exception denies the call, whatever other hooks return; raise
    `ToolError` to give the reason. Approval comes after all of these hooks.
    """


@hookspec
def around_tool_call(
    ctx: Context, call: Call, tool: Tool
) -> AbstractAsyncContextManager[object] | None:
    """Return a context manager to hold while an approved call runs. An exception denies."""


@hookspec
def after_tool_call(ctx: Context, call: Call, result: Result) -> Result | None:
    """Return a replacement for the result, before it reaches the history, events or spans.

    Every call comes here, refused ones too. An exception withholds the result.
    """


@hookspec
def integrate_result(
    ctx: Context, call: Call, result: Result, integration: Integration
) -> Integration | None:
    """Return a replacement for the text that the model will read, or for its labels."""


@hookspec
def redact(ctx: Context, text: str) -> str | None:
    """Return the text without its secrets. It is recorded, but is no result: a diff, for one."""


@hookspec
def record_thought(ctx: Context, thought: Thought) -> None:
    """Receive each thought, from a tool or from the model's prose."""


@hookspec
def before_answer(ctx: Context, answer: str) -> Verdict | Retry | None:
    """Return a `Retry` to send the model back, or a `Verdict` to accept the answer.

    The first `Retry` wins; otherwise the worst verdict does. `verified` counts only from the
    one policy that sets `TARLOOP_VERIFIER = True`, and an exception withholds it.

    `tarloop verify`, its stop hook and the `verify` tool ask too. `ctx.run` then holds the judged
    changes, and `answer` is empty unless the stop hook's host gave it.
    """


@hookspec
def run_finished(ctx: Context, verdict: Verdict) -> None:
    """Finish a run's state, however the run ended. An exception costs a warning."""


@hookspec
def on_event(ctx: Context, event: Event) -> None:
    """Watch every event. An exception costs a warning."""
