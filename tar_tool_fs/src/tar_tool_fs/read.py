"""The `read` tool."""

from typing import Annotated

from pydantic import BeforeValidator

from tarloop import Context, Example, Result, Tool, hookimpl, in_thread, tool

TARLOOP_API = 1

_EXAMPLE = Example(
    task="What does total in shop.py do?",
    thought="I will read it rather than guess.",
    arguments={"path": "shop.py", "symbol": "total"},
    observation="shop.py: lines 4-5 of 9\n4|def total(prices):\n5|    return sum(prices)",
    answer="It adds up the prices.",
)


def _as_text(lines: object) -> object:
    """Also takes a number, a list such as [10, 40], or an object with a start and an end."""
    if isinstance(lines, dict) and lines and lines.keys() <= {"start", "end"}:
        return f"{lines.get('start') or 1}-{lines.get('end') or ''}"
    if isinstance(lines, list):
        if len(lines) == 2 and all(str(end).isdigit() or end in (-1, None) for end in lines):
            return "-".join("" if end in (-1, None) else str(end) for end in lines)
        return ",".join(str(_as_text(part)) for part in lines)
    return str(lines) if isinstance(lines, int) else lines


@tool(effects="read", examples=[_EXAMPLE])
async def read(
    ctx: Context,
    path: str,
    lines: Annotated[str | None, BeforeValidator(_as_text)] = None,
    symbol: str | None = None,
    rev: str | None = None,
) -> Result:
    """Read a file, or list a folder.

    Args:
        lines: Such as 10-40,90-99.
        symbol: Such as Class.method.
        rev: A git commit.
    """
    if rev:
        from .revisions import read_revision

        return await read_revision(ctx, path, lines, symbol, rev)
    from .reading import read_path

    return await in_thread(lambda: read_path(ctx, path, lines, symbol))


@hookimpl
def register_tools() -> list[Tool]:
    return [read]
