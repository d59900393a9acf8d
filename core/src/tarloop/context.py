"""The context that tools and hooks are given."""

import threading
from collections.abc import Awaitable, Callable, Mapping, Sequence
from copy import copy
from inspect import isawaitable
from pathlib import Path
from typing import Any, Protocol, Self, cast

from .budgets import budget_problem
from .clocks import Clocks
from .errors import ContextOverflow, ModelError
from .events import CallFinished, Event, Notice, Thought, TryFailed
from .run import Run
from .settings import Settings
from .tools import Tool
from .trace import TraceWriter
from .values import Call, Result

Listener = Callable[[Event], object]
Confirmer = Callable[[str, str], Awaitable[bool]]


class Instances:
    """One lazy instance of each type, closed together, the newest first."""

    def __init__(self) -> None:
        self._made: dict[object, Any] = {}
        self._lock = threading.RLock()  # Sync tools run in threads.

    def get[T](self, kind: Callable[[Context], T], ctx: Context) -> T:
        if kind not in self._made:
            with self._lock:
                if kind not in self._made:
                    self._made[kind] = kind(ctx)
        return cast(T, self._made[kind])

    async def close(self) -> None:
        if not self._made:
            return
        instance = self._made.popitem()[1]
        try:
            close = getattr(instance, "aclose", None) or getattr(instance, "close", None)
            if close and isawaitable(closing := close()):
                await closing
        finally:
            await self.close()


class _Shared:
    """What all the contexts of one run have in common. Only the core uses it."""

    def __init__(self, writer: TraceWriter | None) -> None:
        self.writer = writer
        self.states = Instances()
        self.stop_reason: str | None = None
        self.clocks = Clocks()
        self.warned: set[str] = set()


class ToolboxHandle(Protocol):
    """What a plugin may use of the Toolbox that it is loaded in, as `ctx.toolbox`."""

    workspace: Path
    one_shot: bool
    """There will be only one call, so nothing is worth keeping warm."""

    @property
    def context(self) -> Context:
        """The Toolbox's own context, which belongs to no run and no call."""

    @property
    def tools(self) -> Mapping[str, Tool]:
        """The tools that are offered, by name."""

    @property
    def wanted_tools(self) -> Sequence[str] | None:
        """The names of the tools that the host asked for, or None for all that are installed."""

    @property
    def secrets(self) -> Sequence[str]:
        """The values that must reach no prompt, trace, log or sandboxed program."""

    def schemas(self) -> list[dict[str, Any]]:
        """Each offered tool's `name`, `description` and `input_schema`."""

    def needs_approval(self, tool: Tool) -> bool:
        """Whether a call of this tool must be approved before it runs."""

    def is_host_tool(self, name: str) -> bool:
        """Whether the host gave a function of its own under this name."""

    def add_plugin(self, plugin: object, name: str) -> None:
        """Register an object with hooks. Raises `UsageError` for a wrong hook or a taken name."""

    def add_secret(self, value: str) -> None:
        """Add a value to `secrets`."""

    def warn(self, text: str) -> None:
        """Log a warning, once for each Toolbox."""


class _Hooks(Protocol):
    @property
    def impls(self) -> Mapping[str, Sequence[object]]: ...

    async def each(
        self, name: str, ctx: Context, *, replaces: str = "", **arguments: Any
    ) -> list[tuple[str, Any]]: ...


class _Owner(ToolboxHandle, Protocol):
    """What a context needs of its Toolbox to do its own work."""

    settings: Settings
    services: Instances
    confirm: Confirmer | None

    @property
    def hooks(self) -> _Hooks: ...

    async def perform(self, ctx: Context, call: Call) -> CallFinished: ...


class Context:
    """The settings, the run's state, and ways to emit events, call tools and share services."""

    def __init__(
        self,
        toolbox: _Owner,
        run: Run | None = None,
        writer: TraceWriter | None = None,
        listener: Listener | None = None,
    ) -> None:
        self._owner = toolbox
        self.toolbox: ToolboxHandle = toolbox
        self.workspace: Path = toolbox.workspace
        self.settings: Settings = toolbox.settings
        self.run = run
        """None for a call outside any run."""
        self.nested = False
        """Whether this call came from a tool or a hook, not from the model or the host."""
        self.caller = ""
        """Tells apart the clients of a server, where several share the Toolbox."""
        self.overflow: ContextOverflow | None = None
        """Set while the model's last request stands refused as too large."""
        self.listener = listener
        self.shared = _Shared(writer)

    @property
    def stop_reason(self) -> str | None:
        """The reason that `stop` was given, or None if the run may go on."""
        return self.shared.stop_reason

    @property
    def is_traced(self) -> bool:
        """Whether events reach a trace. False outside a run, and once a write to it has failed."""
        return self.shared.writer is not None

    def with_settings(self, settings: Settings) -> Self:
        """A context of the same run with other settings. Services keep the Toolbox's settings."""
        derived = copy(self)
        derived.settings = settings
        return derived

    def service[T](self, kind: Callable[[Context], T]) -> T:
        """The Toolbox's one `kind(ctx)`, made on first use. Its `aclose` or `close` is called."""
        return self._owner.services.get(kind, self.toolbox.context)

    def state[T](self, kind: Callable[[Context], T]) -> T:
        """Like `service`, but one for each run, or for each call outside a run."""
        return self.shared.states.get(kind, self)

    def stop(self, reason: str) -> None:
        """End the run as `stopped`, before its next call or model request."""
        self.shared.stop_reason = self.shared.stop_reason or reason

    def scrub(self, text: str) -> str:
        """The text without the Toolbox's secrets, such as the model's API key."""
        for secret in self.toolbox.secrets:
            text = text.replace(secret, "[redacted]")
        return text

    async def redact(self, text: str) -> str:
        """The text as the `redact` hooks leave it."""
        versions = await self._owner.hooks.each("redact", self, replaces="text", text=text)
        return str(versions[-1][1]) if versions else text

    async def call(self, name: str, arguments: dict[str, Any] | None = None) -> Result:
        """Call any installed tool, with hooks and approval, outside the history and the events."""
        inner = copy(self)
        inner.nested = True
        finished = await self._owner.perform(inner, Call(name=name, arguments=arguments or {}))
        return finished.result

    async def confirm(self, text: str, question: str) -> bool:
        """Show a person a text, and ask them a question about it. False if there is none to ask."""
        return bool(self._owner.confirm and await self._owner.confirm(self.scrub(text), question))

    async def think(self, thought: Thought) -> None:
        """Record a thought."""
        await self.emit(thought)
        await self._owner.hooks.each("record_thought", self, thought=thought)

    async def charge(self, failed: TryFailed) -> None:
        """Count a driver's failed try. Raises `ModelError` if the budget allows no other."""
        await self.emit(failed)
        total = self.run.usage if self.run else failed.usage
        if problem := budget_problem(self.settings, total, failed.usage, "the model"):
            raise ModelError(f"{problem} {failed.reason}")

    async def warn(self, text: str) -> None:
        """Tell the user, once in a run."""
        if text not in self.shared.warned:
            self.shared.warned.add(text)
            await self.emit(Notice(text=text))

    async def emit(self, event: Event) -> None:
        """Add an event to the run and its trace, and show it to whoever watches."""
        if self.run and event.stored:
            line = event.__pydantic_serializer__.to_json(event)
            for secret in self.toolbox.secrets:
                if secret.encode() in line:
                    line = line.replace(secret.encode(), b"[redacted]")
                    event = event.model_validate_json(line)
            self.run.apply(event)
            self.store(line)
        await self.show(event)

    def store(self, line: bytes) -> None:
        if writer := self.shared.writer:
            try:
                writer.write(line)
            except OSError as error:  # Changes that go unrecorded could not be undone.
                self.shared.writer = None
                self.stop(f"Cannot write the trace: {error.strerror}.")

    async def show(self, event: Event) -> None:
        if self.listener:
            self.listener(event)
        if self._owner.hooks.impls["on_event"]:
            await self._owner.hooks.each("on_event", self, event=event)
