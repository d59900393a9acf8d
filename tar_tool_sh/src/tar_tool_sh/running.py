"""Runs one command, and words its result."""

import re
from pathlib import Path

from tar_toolkit.sandbox import Finished, Layer, Sandbox, SandboxSettings
from tar_toolkit.toolchains import Toolchains
from tar_toolkit.workspace import Workspace
from tarloop import Context, Result, Status, ToolError, ask_approval, in_thread

from . import keeping, outputs

MAX_COMMAND_BYTES = 100_000
"""Linux takes 128 KiB in one argument."""
_GRANTS = ("readable", "writable", "variables", "ports")
_RUNS_GIT = re.compile(r"(?:^|[\s;&|(`])git\s")
_GIT_FAILED = re.compile(r"^(?:fatal|error): ", re.M)
_ABOUT_GIT = (
    "Git is read-only here, and lacks the files' contents. For diffs and blame, use `cs` mode "
    "history (`HEAD..` shows what is not committed). To move or remove files, use mv or rm."
)


async def run_command(ctx: Context, command: str, timeout_s: int) -> Result:
    """Run it, and keep what it changed if that is approved. The status is never `pass` or `fail`.

    Raises:
        ToolError: The arguments are wrong, or the user denied the command or its changes.
        CannotCheck: There is no sandbox.
    """
    if not command.strip() or len(command.encode(errors="replace")) > MAX_COMMAND_BYTES:
        raise ToolError(f"Give a command of 1 to {MAX_COMMAND_BYTES:,} bytes.")
    if timeout_s < 1:
        raise ToolError("`timeout_s` must be 1 or more.")
    sandbox = ctx.service(Sandbox).apart
    limit = min(timeout_s, sandbox.settings.timeout_s)
    if reach := _reach_beyond_layer(sandbox.settings):
        await ask_approval(f"$ {command}\n{reach}", is_change=False)
    folder = await in_thread(lambda: outputs.folder_for(sandbox))
    before = await ctx.service(Workspace).current(names_only=True)
    async with sandbox.layer() as layer:
        done = await _run(ctx, command, limit, layer, folder)
        status, notes = _ending(sandbox, command, done, limit)
        proposal = keeping.Proposal()
        if not (done.timed_out or done.exceeded):
            try:
                proposal = await in_thread(lambda: keeping.propose(ctx.workspace, layer, before))
            except ToolError as refusal:
                status, notes = "error", [str(refusal), *notes]
    changed = await keeping.keep(ctx, command, proposal)
    # Before it is cut or stored, since half of a secret may not be known for one.
    output = await ctx.redact(outputs.plain(done.output))
    shown = await in_thread(lambda: outputs.shorten(output, folder, ctx.settings.max_result_chars))
    lines = [*notes, *proposal.summary(), *filter(None, [shown])]
    return Result(
        status=status,
        text="\n".join(lines) or "Exit code 0, with no output.",
        data={"exit_code": done.returncode, "changed": changed, "not_kept": proposal.dropped},
        truncated=shown != output or done.cut,
    )


def _reach_beyond_layer(settings: SandboxSettings) -> str | None:
    """Why a command could do or reveal something that no diff would show."""
    if not settings.enabled:
        return "There is no sandbox: it has your own access to files and the network."
    if grants := [name for name in _GRANTS if getattr(settings, name)]:
        return f"It can use what your sandbox settings grant: {', '.join(grants)}."
    return None


async def _run(ctx: Context, command: str, limit: float, layer: Layer, folder: Path) -> Finished:
    toolchain = await ctx.service(Toolchains).for_shell()
    shell = toolchain.find("bash") or "sh"
    return await ctx.service(Sandbox).apart.run(
        ["sh", "-c", 'exec "$0" -c "$1" bash 2>&1', shell, command],  # One stream keeps the order.
        env=toolchain.env | {"NO_COLOR": "1", outputs.VARIABLE: str(folder)},
        readable=[*toolchain.folders, folder],
        timeout_s=limit,
        layer=layer,
    )


def _ending(
    sandbox: Sandbox, command: str, done: Finished, limit: float
) -> tuple[Status, list[str]]:
    """The status, and what there is to say of how the command ended."""
    if done.exceeded:
        return "unknown", [f"{done.exceeded} Nothing was changed."]
    if done.timed_out:
        advice = " Raise `timeout_s` if it needs longer." * (limit < sandbox.settings.timeout_s)
        return "unknown", [f"Stopped after {limit:g} s, and nothing was changed.{advice}"]
    ending = [f"Exit code {done.returncode}."] * bool(done.returncode)
    if sandbox.settings.enabled and _RUNS_GIT.search(command) and _GIT_FAILED.search(done.output):
        return "unknown", [*ending, _ABOUT_GIT]
    if done.returncode and (cause := sandbox.blame(done.output)):
        return "unknown", [*ending, cause]
    return "ok", ending
