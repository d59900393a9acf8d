"""The `edit` tool."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, GetJsonSchemaHandler

from tar_toolkit.changes import exact
from tarloop import Context, Example, Result, Tool, hookimpl, tool

TARLOOP_API = 1

_EXAMPLE = Example(
    task="Raise RETRIES in net.py from 3 to 5.",
    thought="I will replace that one line.",
    arguments={"edits": [{"path": "net.py", "old": "RETRIES = 3", "new": "RETRIES = 5"}]},
    observation="Edited net.py:7.",
    answer="RETRIES is now 5.",
)


class Edit(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    path: str
    old: str
    new: str
    all: bool = False


class _InPlace:
    """Spells the schema out where it is used, since not every model follows a `$ref`."""

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> Any:
        return handler.resolve_ref_schema(handler(schema))


async def _preview(ctx: Context, edits: list[Edit]) -> str:
    from .changing import plan_edits, preview

    return preview(await plan_edits(ctx, edits))


@exact
@tool(effects="write", examples=[_EXAMPLE], preview=_preview)
async def edit(ctx: Context, edits: list[Annotated[Edit, _InPlace()]]) -> Result:
    """Replace exact text. `old` must match once, unless `all`."""
    from .changing import carry_out, plan_edits

    return await carry_out(ctx, lambda: plan_edits(ctx, edits))


@hookimpl
def register_tools() -> list[Tool]:
    return [edit]
