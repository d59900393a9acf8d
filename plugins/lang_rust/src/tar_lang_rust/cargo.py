"""Runs Cargo, with a build folder that outlives the private layer and is never out of date."""

import hashlib
import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tar_toolkit.sandbox import Finished, Layer, Sandbox
from tar_toolkit.workspace import Workspace
from tarloop import CannotCheck, Context, in_thread

from .messages import without_json
from .toolchain import Rust

_MAX_OUTPUT = 256 << 20
_MARKER = "last-start"
_NOTE_THE_START = f'mkdir -p "$CARGO_TARGET_DIR" && touch "$CARGO_TARGET_DIR/{_MARKER}"; exec "$@"'


async def cargo_command(
    ctx: Context, rust: Rust, layer: Layer, arguments: Sequence[str], merge_streams: bool = False
) -> tuple[list[str], Rust]:
    """The words that run Cargo on a layer, and the toolchain with the variables that they need.

    Args:
        arguments: What follows `cargo`.
        merge_streams: Put standard error into standard output, so that their order is kept.
    """
    # Builds hold the paths of their sources, so each copy of the workspace has its own.
    key = hashlib.sha256(os.fsencode(f"{ctx.workspace}\0{layer.copy_root}")).hexdigest()[:12]
    target = ctx.service(Sandbox).cache / "cargo" / key
    script = _NOTE_THE_START + (" 2>&1" if merge_streams else "")
    if await _has_backdated_files(ctx.service(Workspace), target / _MARKER):
        script = f'rm -rf "$CARGO_TARGET_DIR"; {script}'
    argv = ["sh", "-c", script, "sh", str(rust.executable), *arguments]
    return argv, replace(rust, env=rust.env | {"CARGO_TARGET_DIR": str(target)})


async def run_cargo(ctx: Context, rust: Rust, arguments: Sequence[str]) -> Finished:
    """Run Cargo in the project's folder. Raises `CannotCheck` if the sandbox cannot."""
    sandbox = ctx.service(Sandbox)
    async with sandbox.layer() as layer:
        argv, rust = await cargo_command(ctx, rust, layer, arguments)
        return await sandbox.run(
            argv,
            cwd=rust.root,
            env=rust.env,
            readable=rust.folders,
            max_output=_MAX_OUTPUT,
            layer=layer,
        )


async def _has_backdated_files(workspace: Workspace, marker: Path) -> bool:
    """Whether a file has arrived since the last build but looks older, as after `mv` or `cp -p`.

    Cargo compares modification times, and would keep its build of the file's former content.
    """
    try:
        last = marker.lstat().st_mtime_ns
    except OSError:
        return False

    def is_backdated(path: str) -> bool:
        try:
            status = os.lstat(workspace.root / path)
        except OSError:
            return False
        return status.st_mtime_ns < last <= status.st_ctime_ns

    files = (await workspace.current(names_only=True)).files
    return await in_thread(lambda: any(map(is_backdated, files)))


def cannot_build(ctx: Context, rust: Rust, command: str, output: str) -> CannotCheck:
    """The error for a Cargo command that failed, though the project's own code has no error."""
    lines = without_json(output).splitlines()
    first = next((n for n, line in enumerate(lines) if line.startswith("error")), 0)
    said = " ".join(" ".join(lines[first:]).split())[:600]
    if "offline" in said:
        place = os.path.relpath(rust.root / "Cargo.toml", ctx.workspace)
        option = "" if place == "Cargo.toml" else f" --manifest-path {shlex.quote(place)}"
        return CannotCheck(f"Some crates have not been fetched. Run: cargo fetch{option}\n{said}")
    grant = ctx.service(Sandbox).blame(output) or ""
    return CannotCheck(f"cargo {command} failed: {said} {grant}".strip())
