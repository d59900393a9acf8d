"""Dispatch: pluggy validates and orders the hooks, and we await them, which it cannot."""

from collections.abc import Container
from contextlib import AbstractContextManager, nullcontext
from inspect import isawaitable
from typing import Any

import pluggy

from . import hookspecs
from .context import Context
from .errors import UsageError, explain
from .logs import log
from .spans import Span

_NAMES = [name for name, value in vars(hookspecs).items() if hasattr(value, "tarloop_spec")]
_NO_SPAN = nullcontext()


class Hooks:
    """One Toolbox's plugins."""

    def __init__(self) -> None:
        self._manager = pluggy.PluginManager("tarloop")
        self._manager.add_hookspecs(hookspecs)
        self._warned: set[str] = set()
        self.policies: set[str] = set()
        self.verifier: str | None = None
        """The name of the one policy that may say `verified`."""
        self.impls: dict[str, list[pluggy.HookImpl]] = {name: [] for name in _NAMES}

    def add(self, plugin: object, name: str, *, policy: bool = False) -> None:
        """Register a plugin, unless it is there already. Raises `UsageError` if a hook is wrong."""
        if self._manager.is_registered(plugin):
            return
        if self._manager.has_plugin(name):
            raise UsageError(f"Two plugins are named {name!r}.")
        verifies = policy and getattr(plugin, "TARLOOP_VERIFIER", False) is True
        if verifies and self.verifier:
            raise UsageError(
                f"The policies {self.verifier!r} and {name!r} both claim to be the verifier. "
                "Uninstall one."
            )
        try:
            self._manager.register(plugin, name)
            self._manager.check_pending()
            impls = {n: getattr(self._manager.hook, n).get_hookimpls()[::-1] for n in _NAMES}
            for impl in (impl for found in impls.values() for impl in found):
                if impl.wrapper or impl.hookwrapper or impl.kwargnames:
                    raise ValueError("a hook cannot be a wrapper, or give a parameter a default")
        except (pluggy.PluginValidationError, ValueError) as error:
            self._manager.unregister(name=name)
            raise UsageError(f"The plugin {name!r} has a wrong hook: {error}") from error
        self.impls = impls
        if policy:
            self.policies.add(name)
        if verifies:
            self.verifier = name

    def span(self, name: str) -> AbstractContextManager[object]:
        """One span for all the plugins' hooks of this name, or none if there are none."""
        return Span(f"hook {name}") if self.impls[name] else _NO_SPAN

    async def call(self, impl: pluggy.HookImpl, arguments: dict[str, Any]) -> Any:
        """One plugin's hook."""
        value = impl.function(*[arguments[argument] for argument in impl.argnames])
        return await value if value is not None and isawaitable(value) else value

    async def each(
        self,
        name: str,
        ctx: Context,
        *,
        replaces: str = "",
        only: Container[str] | None = None,
        **arguments: Any,
    ) -> list[tuple[str, Any]]:
        """Every plugin's hook: what each returned, other than None, beside the plugin's name.

        What one returns goes to the next as the argument that `replaces` names. `only` names
        the plugins to call, if not all.
        """
        values = []
        arguments["ctx"] = ctx
        with self.span(name):
            for impl in self.impls[name]:
                if only is not None and impl.plugin_name not in only:
                    continue
                try:
                    value = await self.call(impl, arguments)
                    if replaces and value is not None:
                        arguments[replaces] = expect(value, type(arguments[replaces]))
                except (Exception, SystemExit) as error:
                    self.failed(impl, name, ctx, error)
                else:
                    if value is not None:
                        values.append((impl.plugin_name, value))
        return values

    def failed(self, impl: pluggy.HookImpl, name: str, ctx: Context, error: BaseException) -> None:
        message = ctx.scrub(f"The plugin {impl.plugin_name!r} failed in {name}: {explain(error)}")
        if impl.plugin_name in self.policies and name not in ("on_event", "run_finished"):
            raise UsageError(message) from error
        self.warn(message)

    def warn(self, message: str) -> None:
        """Log a plugin's fault, once."""
        if message not in self._warned:
            self._warned.add(message)
            log("warning", message)


def expect(value: Any, *kinds: type) -> Any:
    if not isinstance(value, kinds):
        names = " or ".join(kind.__name__ for kind in kinds)
        raise TypeError(f"the hook returned {type(value).__name__}, not {names} or None")
    return value
