"""The contract that every tool keeps, as a check for its author's tests."""

import asyncio
import io
import shutil
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, nullcontext, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..context import Context
from ..discovery import PLUGINS
from ..errors import TarloopError, ToolError, explain
from ..hookspecs import hookimpl
from ..showing import timeless
from ..toolbox import Toolbox
from ..tools import Tool
from ..values import Approval, Call, Result

Arguments = dict[str, Any]
_ANSWERS = ("pass", "fail", "ok")
_TYPED = {"type", "enum", "const", "anyOf", "oneOf", "allOf", "$ref"}
_ODD: dict[type, list[object]] = {str: ["", "é '\"(\n\0"], int: [0, -1], float: [0.0], list: [[]]}


def check_tool(
    tool: str | Tool,
    *,
    files: dict[str, str | bytes] | None = None,
    calls: Iterable[Arguments] | None = None,
    before: Sequence[Call] = (),
    **options: Any,
) -> None:
    """Try a tool in a throw-away workspace. The `AssertionError` lists each rule that it breaks.

    The tool really runs, with changes approved. Call this from a test that is not async.

    Args:
        tool: An installed tool's name, or a `Tool`.
        files: What the workspace holds, by relative path.
        calls: Arguments that should work there. By default, those of the tool's examples.
        before: For a tool that works only within a run: the calls that the run begins with.
        options: As for `Toolbox`, such as `plugins=` or a table of settings.
    """
    with TemporaryDirectory(prefix="tarloop-contract-") as folder:
        trial = _Trial(Path(folder).resolve(), tool, files or {}, options)
        asyncio.run(trial.run(calls, before))
    if trial.broken:
        listed = "".join(f"\n- {rule}: {how}" for rule, how in trial.broken.items())
        raise AssertionError(f"The tool {trial.name!r} breaks its contract:{listed}")


class _Trial:
    """It is a plugin too, to see what the tool does before the core tidies up after it."""

    def __init__(
        self, home: Path, tool: str | Tool, files: dict[str, str | bytes], options: dict[str, Any]
    ) -> None:
        self.name = tool if isinstance(tool, str) else tool.name
        self.broken: dict[str, str] = {}
        self._root, self._outside = home / "workspace", home / "outside"
        self._root.mkdir()
        for path, content in files.items():
            (file := self._root / path).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content.encode() if isinstance(content, str) else content)
        options = {"state_dir": home / "state", "cache_dir": home / "cache", **options}
        options["plugins"] = [*options.get("plugins", ()), self]
        self._box = Toolbox(self._root, tools=[tool], approve=self._approve, **options)
        self._files: dict[Path, bytes] = {}
        self._now: Arguments = {}
        self._run: Context | None = None

    async def run(self, calls: Iterable[Arguments] | None, before: Sequence[Call]) -> None:
        async with self._box, self._box.record("Check") if before else nullcontext() as self._run:
            for call in before:
                assert self._run
                self._files = _contents(self._root)
                result = await self._run.call(call.name, call.arguments)
                assert result.status in _ANSWERS, f"{call.name}, in `before`: {result.text}"
            tool = self._box.tools[self.name]
            self._check_declaration(tool)
            calls = list(calls or (example.arguments for example in tool.examples))
            for arguments in calls:
                await self._check_confined(arguments)
                result = await self._call(arguments)
                if result.status not in _ANSWERS:
                    self._break("works", f"it gave {result.status}: {result.text[:300]}")
                    continue
                if tool.pure and _gist(await self._call(arguments)) != _gist(result):
                    self._break("pure", "the same call gave another result")
                if "write" not in tool.effects:
                    await self._check_fresh(arguments, result)
            for arguments in calls:
                for _, value, place in _parts(arguments):
                    for odd in _ODD.get(type(value), ()):
                        await self._call(_with(arguments, place, odd))

    def _check_declaration(self, tool: Tool) -> None:
        from jsonschema import Draft202012Validator, SchemaError
        from jsonschema.validators import validator_for

        catalog, entry = self._box.registry.catalog, f"tool.{self.name}"
        installed = entry in catalog.names(PLUGINS) and self.name not in self._box.registry.hosts
        if installed and not hasattr(catalog.load(PLUGINS, entry), "TARLOOP_API"):
            self._break("version", "its module does not set TARLOOP_API")
        if not tool.description.strip():
            self._break("description", "it has none, so a model cannot know when to call it")
        if not tool.declares_effects:
            self._break("effects", "it declares none, so it counts as one that writes")
        schema = tool.input_schema
        try:
            validator_for(schema, Draft202012Validator).check_schema(schema)
        except SchemaError as error:
            self._break("schema", error.message)
            return
        if schema.get("type") != "object":
            self._break("schema", "its type is not object")
        for name, found in schema.get("properties", {}).items():
            if not (isinstance(found, dict) and _TYPED & found.keys()):
                self._break("schema", f"the argument {name!r} has no type")
        if not tool.examples:
            self._break("examples", "it has none, and the text grammar teaches by them")
        for example in tool.examples:
            try:
                tool.validate(example.arguments)
            except ToolError:
                self._break("examples", f"{example.arguments} does not fit its schema")

    async def _check_confined(self, arguments: Arguments) -> None:
        """Each path is swapped for one that leads to the same file in a copy outside."""
        for path, place in self._paths(arguments):
            shutil.rmtree(self._outside, ignore_errors=True)
            shutil.copytree(self._root, self._outside, symlinks=True)
            (link := self._root / "link-to-outside").symlink_to(self._outside)
            for way in ("../outside", self._outside, link.name):
                before = _contents(self._outside)
                result = await self._call(_with(arguments, place, f"{way}/{path}"))
                if result.status in _ANSWERS or _contents(self._outside) != before:
                    self._break("confined", "it took a path that leads out of the workspace")
            link.unlink()

    async def _check_fresh(self, arguments: Arguments, first: Result) -> None:
        for path, _ in self._paths(arguments):
            if (file := self._root / path).is_file():
                away = file.rename(self._root.parent / "away")
                result = await self._call(arguments)
                away.rename(file)
                if result.status == "pass" or _gist(result) == _gist(first):
                    self._break("fresh", f"it still gave {result.status} when {path} was gone")

    def _paths(self, arguments: Arguments) -> Iterator[tuple[str, tuple[Any, ...]]]:
        known = {str(file.relative_to(self._root)) for file in _contents(self._root)}
        for name, value, place in _parts(arguments):
            if isinstance(value, str) and (value in known or name in ("path", "paths")):
                yield value, place

    async def _call(self, arguments: Arguments) -> Result:
        self._now, self._files = arguments, _contents(self._root)
        with redirect_stdout(printed := io.StringIO()):
            result = await self._box.call(self.name, arguments, within=self._run)
        if printed.getvalue():
            self._break("quiet", "it printed to standard output, which belongs to the host")
        if not result.text.strip():
            self._break("text", "its result has no text, which is all that a model reads")
        may_change = self._box.tools[self.name].effects & {"write", "execute"}
        if not may_change and _contents(self._root) != self._files:
            self._break("effects", "it changed the workspace, and declares no write")
        return result

    def _approve(self, approval: Approval) -> bool:
        if _contents(self._root) != self._files:
            self._break("preview", "the workspace changed before the call was approved")
        return True

    @hookimpl
    @asynccontextmanager
    async def around_tool_call(self) -> AsyncIterator[None]:
        try:
            yield
        except TarloopError:
            raise
        except (Exception, SystemExit) as error:
            self._break("errors", f"it raised {explain(error)}. Raise ToolError or CannotCheck")
            raise

    @hookimpl(tryfirst=True)
    def after_tool_call(self, ctx: Context, result: Result) -> None:
        if len(result.text) > ctx.settings.max_result_chars and not ctx.nested:
            self._break("size", f"its {len(result.text):,} characters would be cut. Page them")

    def _break(self, rule: str, how: str) -> None:
        self.broken.setdefault(rule, f"{how} (given {self._now})" if self._now else how)


def _gist(result: Result) -> tuple[str, str]:
    return result.status, timeless(result.text)


def _contents(folder: Path) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def _parts(
    value: Any, name: str = "", place: tuple[Any, ...] = ()
) -> Iterator[tuple[str, Any, tuple[Any, ...]]]:
    """Every value within the arguments, with the name that it goes by and the keys to it."""
    yield name, value, place
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _parts(inner, key, (*place, key))
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            yield from _parts(inner, name, (*place, index))


def _with(value: Any, place: tuple[Any, ...], new: object) -> Any:
    if not place:
        return new
    changed = value.copy()
    changed[place[0]] = _with(value[place[0]], place[1:], new)
    return changed
