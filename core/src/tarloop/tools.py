"""Tools: a typed function under `@tool`, or a name with a JSON schema."""

import asyncio
import contextvars
import inspect
import re
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_args, overload

from pydantic import ValidationError
from pydantic_core import to_json

from .errors import ToolError, UsageError, problems
from .schemas import Signature, parameters_of, schema_problems
from .stringified import decode_strings, has_json_string
from .values import Result

Effect = Literal["read", "execute", "write", "network"]
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")  # What every provider accepts.


@dataclass(frozen=True)
class Example:
    """A worked use of a tool, shown to models that are taught the text grammar."""

    task: str
    thought: str
    arguments: dict[str, Any]
    observation: str
    answer: str


@dataclass(frozen=True)
class Rating:
    """Whether a tool is worth describing in every request to a model, and why."""

    up_front: bool
    reason: str = ""


class Tool:
    """Something that a model can call.

    Args:
        function: Sync or async. It takes the arguments by name, and the `Context` as `ctx` if it
            has such a parameter. It returns a `Result`; anything else is an `ok` result.
        input_schema: Without one, the schema and the description come from the function.
        effects: Undeclared means write, which needs approval.
        preview: Takes what `function` takes, and returns what the user is asked to approve.
        asks: Only some calls write, so none is approved first. It must await `ask_approval`
            before it changes anything.
        timeout_s: Replaces the `tool_timeout_s` setting. `math.inf` if the tool keeps its own.
        pure: The result depends on nothing but the arguments, files, environment and settings.
        needs_run: It works on a run's record, so `Toolbox.schemas` lists it only while one is kept.
        asks_for_reasoning: It has the model write out its reasoning. A model with reasoning of its
            own, whose provider may refuse that, is offered the tool only if it is named.
        on_demand: Few runs need it, so a model is told only its name, its required arguments and
            the first phrase of its description, until the user's runs show that it is worth more.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        name: str | None = None,
        description: str | None = None,
        input_schema: dict[str, Any] | None = None,
        effects: Effect | Iterable[Effect] | None = None,
        preview: Callable[..., Any] | None = None,
        asks: bool = False,
        examples: Sequence[Example] = (),
        timeout_s: float | None = None,
        pure: bool = False,
        needs_run: bool = False,
        asks_for_reasoning: bool = False,
        on_demand: bool = False,
    ) -> None:
        self.function = function
        self.name = name or getattr(function, "__name__", "")
        if not _NAME.fullmatch(self.name):
            raise UsageError(f"The tool name {self.name!r} must match {_NAME.pattern}.")
        self.declares_effects = effects is not None
        named = ["write"] if effects is None else [effects] if isinstance(effects, str) else effects
        self.effects = frozenset(named)
        if unknown := self.effects - set(get_args(Effect)):
            raise UsageError(f"{self.name}: {sorted(unknown)} is not among {get_args(Effect)}.")
        if asks and "write" not in self.effects:
            raise UsageError(f"{self.name}: only a tool with the effect write asks for approval.")
        self.asks = asks
        self.examples = examples
        self.timeout_s = timeout_s
        self.pure = pure
        self.needs_run = needs_run
        self.asks_for_reasoning = asks_for_reasoning
        self.on_demand = on_demand
        self.marks: set[str] = set()
        """Words that plugins attach for each other. The core does not read them."""
        self._preview = preview
        self._description = description
        self._given_schema = input_schema
        self._signature = Signature(function)
        self._run = _Invoker(function)

    @property
    def description(self) -> str:
        return self._signature.summary if self._description is None else self._description

    @cached_property
    def input_schema(self) -> dict[str, Any]:
        return self._signature.schema() if self._given_schema is None else self._given_schema

    def schema(self) -> dict[str, Any]:
        """The tool as a model is told of it."""
        return {
            "name": self.name,
            "description": self.description,
            "input_schema": self.input_schema,
        }

    def decode_nested(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The arguments, with JSON text decoded where the schema wants a list or an object."""
        if not has_json_string(arguments):
            return arguments
        return decode_strings(arguments, self.input_schema)

    def validate(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The arguments as the function takes them. Raises a `ToolError` that shows the schema."""
        if self._given_schema is None:
            try:
                return self._signature.validate(arguments)
            except ValidationError as error:
                wrong = problems(error)
        elif not (wrong := schema_problems(self._given_schema, arguments)):
            return arguments
        raise self.misuse(f"Wrong arguments. {wrong}")

    def misuse(self, problem: str) -> ToolError:
        schema = to_json(self.input_schema).decode()
        return ToolError(f"{problem} Nothing ran. Call {self.name} again to fit: {schema}")

    async def preview(self, ctx: Any, arguments: dict[str, Any]) -> str:
        """What a call with these validated arguments would do."""
        if self._preview is None:
            return to_json(arguments, indent=2, fallback=str).decode()
        return str(await _Invoker(self._preview)(ctx, arguments))

    async def run(self, ctx: Any, arguments: dict[str, Any]) -> Result:
        """Run with validated arguments. No hook and no approval is involved: use a Toolbox."""
        value = await self._run(ctx, arguments)
        if isinstance(value, str):
            return Result(status="ok", text=value)
        if isinstance(value, Result):
            return value
        text = to_json(value, fallback=str).decode()
        return Result(status="ok", text=text, data=value if isinstance(value, dict) else {})

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """A decorated function can still be called as it was."""
        return self.function(*args, **kwargs)


class _Invoker:
    """Calls a tool's function. It only passes the context on, so it need not know its type."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._takes_context = "ctx" in parameters_of(function)
        self._is_async = inspect.iscoroutinefunction(function)

    async def __call__(self, ctx: object, arguments: dict[str, Any]) -> Any:
        if self._takes_context:
            arguments = {**arguments, "ctx": ctx}
        if self._is_async:
            return await self._function(**arguments)
        value = await in_thread(lambda: self._function(**arguments))
        return await value if inspect.isawaitable(value) else value


def in_thread[T](function: Callable[[], T]) -> asyncio.Future[T]:
    """Like `asyncio.to_thread`, but a function that never returns cannot keep us from exiting."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(RuntimeError(error) if type(error) is StopIteration else error)
        except BaseException as error:
            future.set_exception(RuntimeError(repr(error)))

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    return asyncio.wrap_future(future)


@overload
def tool(function: Callable[..., Any], /) -> Tool: ...
@overload
def tool(**options: Any) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Make a function a `Tool`, as `@tool` or as `@tool(effects="read")` with its options."""
    return Tool(function) if function else lambda function: Tool(function, **options)
