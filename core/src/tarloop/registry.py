"""Which plugins a Toolbox loads, and which of their tools it offers."""

from collections.abc import Callable, Iterable
from inspect import iscoroutinefunction
from typing import Any

import pluggy

from .context import Context
from .discovery import PLUGINS, POLICIES, Catalog
from .errors import UsageError
from .hooks import Hooks
from .spans import Span
from .tools import Tool

ToolChoice = str | Tool | Callable[..., Any]
_LAZY = "tool."  # An entry point named `tool.x` is imported only if the tool x is wanted.


def _as_tool(choice: Tool | Callable[..., Any]) -> Tool:
    return choice if isinstance(choice, Tool) else Tool(choice)


class Registry:
    def __init__(self, ctx: Context, hooks: Hooks, choices: Iterable[ToolChoice] | None) -> None:
        self.catalog = Catalog()
        self.offered: dict[str, Tool] = {}
        self.complete = False
        """Whether `offered` is final. Some plugins give their tools only when the Toolbox opens."""
        self.hosts: dict[str, Tool] = {}
        self.unloaded: dict[str, str] = {}
        """The plugins that could not be loaded, each with the cause."""
        self._model_reasons = False
        self._ctx = ctx
        self.hooks = hooks
        self._given: dict[str, list[Tool]] = {}
        self.wanted: list[str] | None = None if choices is None else []
        """The names of the tools that were asked for, or None for all."""
        for choice in [choices] if isinstance(choices, str) else choices or ():
            if not isinstance(choice, str):
                made = _as_tool(choice)
                if self.hosts.setdefault(choice := made.name, made) is not made:
                    raise UsageError(f"Two of your tools are named {choice!r}.")
            assert self.wanted is not None
            self.wanted.append(choice)

    def load(self, own_plugins: Iterable[object]) -> None:
        for name in self.catalog.names(POLICIES):
            self.hooks.add(self.catalog.load(POLICIES, name), name, policy=True)
        for name in self.catalog.names(PLUGINS):
            tool = name.removeprefix(_LAZY)
            if tool == name or self.wanted is None:
                self._add(name)
            elif tool in self.wanted and tool not in self.hosts:
                self.hooks.add(self.catalog.load(PLUGINS, name), name)
        for number, plugin in enumerate(own_plugins, 1):
            self.hooks.add(plugin, f"{getattr(plugin, '__name__', type(plugin).__name__)}#{number}")
        with self.hooks.span("register_tools"):
            self._register()
        self._offer(complete=not self._late())

    async def open(self) -> None:
        """Ask the plugins that find their tools with `await`, such as a client of some server."""
        if not (late := self._late()):
            return
        for impl in late:
            try:
                with Span("hook register_tools"):
                    found = await self.hooks.call(impl, {"ctx": self._ctx})
                self._keep(impl, found)
            except (Exception, SystemExit) as error:
                self.hooks.failed(impl, "register_tools", self._ctx, error)
        self._offer(complete=True)

    def suit_reasoning_model(self) -> None:
        """From now on, offer a tool that asks for the model's reasoning only if it was named."""
        self._model_reasons = True
        self._offer(self.complete)

    def find(self, name: str) -> Tool | None:
        """Any installed tool, offered or not. A host's function cannot stand in for one."""
        if _LAZY + name in self.catalog.names(PLUGINS) and name not in self._installed():
            self._add(_LAZY + name)
            self._register()
        return self._installed().get(name) or self.hosts.get(name)

    def load_tools(self, names: Iterable[str] | None) -> None:
        """Load the plugins of these tools, or of all that are installed, and offer none of them."""
        for plugin in self.catalog.names(PLUGINS):
            tool = plugin.removeprefix(_LAZY)
            if tool != plugin and tool not in self.hosts and (names is None or tool in names):
                self._add(plugin)
        self._register()

    def _add(self, name: str) -> None:
        try:
            self.hooks.add(self.catalog.load(PLUGINS, name), name)
        except UsageError as error:
            self.unloaded[name] = str(error)
            self.hooks.warn(str(error))

    def _late(self) -> list[pluggy.HookImpl]:
        return [i for i in self.hooks.impls["register_tools"] if iscoroutinefunction(i.function)]

    def _register(self) -> None:
        for impl in reversed(self.hooks.impls["register_tools"]):
            if impl.plugin_name in self._given or iscoroutinefunction(impl.function):
                continue
            self._given[impl.plugin_name] = []
            try:
                self._keep(impl, impl.function(*[self._ctx for _ in impl.argnames]))
            except (Exception, SystemExit) as error:
                self.hooks.failed(impl, "register_tools", self._ctx, error)

    def _keep(self, impl: pluggy.HookImpl, found: Any) -> None:
        self._given[impl.plugin_name] = [_as_tool(choice) for choice in found or ()]

    def _installed(self) -> dict[str, Tool]:
        """Where two plugins give a tool of one name, the one whose entry point names it wins."""
        tools: dict[str, Tool] = {}
        for plugin, given in sorted(self._given.items(), key=lambda p: not p[0].startswith(_LAZY)):
            for tool in given:
                if tools.setdefault(tool.name, tool) is not tool:
                    self._leave_out(tool, plugin, "another tool has that name")
        return tools

    def _offer(self, complete: bool) -> None:
        known = self._installed() | self.hosts
        self.offered, self.complete = {}, complete
        usual = [n for n, t in known.items() if not (t.asks_for_reasoning and self._model_reasons)]
        for name in usual if self.wanted is None else self.wanted:
            if name in known:
                try:
                    if self.wanted is None or not self._ctx.toolbox.one_shot:
                        known[name].schema()
                except Exception as error:
                    if self.wanted is not None:
                        raise UsageError(f"The tool {name!r} has no schema: {error}") from error
                    self._leave_out(known[name], "a plugin", f"it has no schema: {error}")
                else:
                    self.offered[name] = known[name]
            elif complete:
                lazy = [n for n in self.catalog.names(PLUGINS) if n.startswith(_LAZY)]
                names = ", ".join(sorted({*known, *(n.removeprefix(_LAZY) for n in lazy)}))
                raise UsageError(f"There is no tool {name!r}. Installed: {names or 'none'}.")

    def _leave_out(self, tool: Tool, plugin: str, why: str) -> None:
        self.hooks.warn(f"The tool {tool.name!r} of {plugin} is left out: {why}.")
