"""Gives the repository's AGENTS.md to the model. Every Agent loads this, so it imports nothing."""

import os

from tarloop import Context, ToolError, hookimpl

TARLOOP_API = 1
MAX_CHARS = 16_000


@hookimpl
async def run_started(ctx: Context) -> str | None:
    if not os.path.lexists(f"{ctx.workspace}/AGENTS.md"):
        return None
    from tar_toolkit.text import Document
    from tar_toolkit.workspace import Workspace

    try:
        text = Document.of(ctx.service(Workspace).read("AGENTS.md"), "AGENTS.md").shown.strip()
    except ToolError as error:
        await ctx.warn(f"The model is not given AGENTS.md. {error}")
        return None
    text = await ctx.redact(text)
    if (rest := len(text) - MAX_CHARS) > 0:
        await ctx.warn(f"The model is given the first {MAX_CHARS:,} characters of AGENTS.md.")
        text = f"{text[:MAX_CHARS]}\n[{rest:,} more characters: read AGENTS.md for them]"
    return f"The project's notes on how to work in it, from AGENTS.md:\n\n{text}" if text else None
