"""Asks the `before_answer` hooks what they think of the work, for a run and for a check alike."""

from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass

from pluggy import HookImpl

from .context import Context
from .errors import explain
from .hooks import expect
from .registry import Registry
from .values import Retry, Verdict

is_asking: ContextVar[bool] = ContextVar("is_asking", default=False)
"""True within a `before_answer` hook, so that a hook which calls a check is not asked again."""


@dataclass(frozen=True)
class Opinion:
    """What one plugin's `before_answer` gave."""

    plugin: str
    value: Verdict | Retry
    reads_answer: bool = False
    """Whether the hook takes the answer's text."""
    is_fault: bool = False
    """True if the plugin crashed or could not be loaded. `value` is then `unverified`."""


async def ask(
    ctx: Context, registry: Registry, hooks: Iterable[HookImpl], answer: str
) -> list[Opinion]:
    """Call each of these hooks, and return the opinions of those that have one.

    A plugin that crashes, or that could not be loaded, may have had an objection, and so gets an
    opinion with `is_fault`. Raises `UsageError` if a policy crashes.
    """
    dispatch, opinions = registry.hooks, []
    faults = dict(registry.unloaded)
    token = is_asking.set(True)
    try:
        with dispatch.span("before_answer"):
            for hook in hooks:
                try:
                    value = await dispatch.call(hook, {"ctx": ctx, "answer": answer})
                    if value is not None:
                        value = expect(value, Verdict, Retry)
                        opinions.append(Opinion(hook.plugin_name, value, "answer" in hook.argnames))
                except (Exception, SystemExit) as error:
                    dispatch.failed(hook, "before_answer", ctx, error)
                    faults[hook.plugin_name] = f"It failed in before_answer: {explain(error)}"
    finally:
        is_asking.reset(token)
    for plugin, cause in faults.items():
        reason = ctx.scrub(f"The plugin {plugin!r} could give no verdict. {cause}")
        opinions.append(Opinion(plugin, doubt(reason), is_fault=True))
    return opinions


def doubt(reason: str) -> Verdict:
    """An `unverified` verdict with this reason."""
    return Verdict(outcome="unverified", reason=reason)


def retries(opinions: Sequence[Opinion]) -> list[Opinion]:
    """The opinions that send the model back."""
    return [opinion for opinion in opinions if isinstance(opinion.value, Retry)]
