"""Runs Cargo, with a build folder that outlives the private layer and is never out of date."""

import asyncio
import hashlib
import os
import shlex
import tempfile
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from tar_toolkit.files import try_lock
from tar_toolkit.sandbox import Finished, Layer, Sandbox
from tar_toolkit.toolchains import Toolchains
from tar_toolkit.workspace import Workspace
from tarloop import CannotCheck, Context, in_thread

from .freshness import Ledger, Version
from .messages import with_compiled_files, without_json
from .toolchain import Rust

_MAX_OUTPUT = 256 << 20
_PATHS_PER_COMMAND = 200
_POLL_S = 0.01


@dataclass(frozen=True)
class Turn:
    """The sole use of a build folder, for one version of the workspace on one layer."""

    rust: Rust
    """The toolchain, with the variables that `command` needs."""
    workspace: Path
    """The workspace's root as Cargo sees it, and prints it."""
    touched: frozenset[str]
    """The paths that count as written on the layer, though only their times were set."""
    _script: str

    def command(self, arguments: Sequence[str], merge_streams: bool = False) -> list[str]:
        """The words that run Cargo.

        Args:
            arguments: What follows `cargo`.
            merge_streams: Put standard error into standard output, so that their order is kept.
        """
        script = self._script + (" 2>&1" if merge_streams else "")
        return ["sh", "-c", script, "sh", str(self.rust.executable), *arguments]


@asynccontextmanager
async def take_turn(
    ctx: Context,
    rust: Rust,
    layer: Layer,
    purpose: Literal["check", "test"],
    replaced: Mapping[str, bytes],
) -> AsyncIterator[Turn]:
    """Wait for the project's build folder, which the workspace and all its views share.

    Hold it for as long as the programs in it are run or read.

    Args:
        purpose: Checks have a folder of their own, so that they do not wait for tests.
        replaced: The files that were put on the layer.

    Raises:
        CannotCheck: The cache cannot be written.
    """
    sandbox, workspace = ctx.service(Sandbox), ctx.service(Workspace)
    project = workspace.relative(rust.root)
    # A trial with throw-away crates must not push the usual ones out.
    is_trial = bool(ctx.service(Toolchains).setting("cargo_home"))
    key = hashlib.sha256(os.fsencode(f"{project}\0{is_trial}")).hexdigest()[:12]
    target = sandbox.cache / f"cargo-{purpose}-{key}"
    seen = await _usual_path(ctx, layer)
    async with _locked(target.with_suffix(".lock")):
        place, is_live = str(layer.copy_root or seen), workspace.root == workspace.origin
        tree = await workspace.current()
        version = Version(workspace.root, tree, replaced, place, layer.opened_ns, is_live)
        ledger = Ledger(target.with_suffix(".json"), os.path.lexists(target))
        planning = asyncio.ensure_future(in_thread(lambda: ledger.begin(version, workspace.origin)))
        try:
            times = await asyncio.shield(planning)
            with tempfile.NamedTemporaryFile(dir=sandbox.temp, prefix="times-") as script:
                script.write(_setting_times(times))
                script.flush()
                steps = (
                    f"cd {shlex.quote(str(seen))}",
                    f"sh -e {shlex.quote(script.name)}",
                    f"cd {shlex.quote(f'./{project}')}",
                    'exec "$@"',
                )
                rust = replace(rust, env=rust.env | {"CARGO_TARGET_DIR": str(target)})
                yield Turn(rust, seen, frozenset(times), " && ".join(steps))
        finally:
            await asyncio.wait([planning])  # Even if cancelled, it must not write out of turn.
            if not planning.exception():
                ledger.end()


async def _usual_path(ctx: Context, layer: Layer) -> Path:
    """The real workspace's path if a view is shown there too, so that they share their builds."""
    workspace = ctx.service(Workspace)
    if workspace.root != workspace.origin:
        same = ["sh", "-c", 'test . -ef "$0"', str(workspace.origin)]
        if (await ctx.service(Sandbox).run(same, layer=layer)).returncode == 0:
            return workspace.origin
    return workspace.root


@asynccontextmanager
async def _locked(file: Path) -> AsyncIterator[None]:
    try:
        handle = os.open(file, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600)
    except OSError as error:
        raise CannotCheck(f"Cannot write {file}: {error.strerror}.") from error
    try:
        while not try_lock(handle):
            await asyncio.sleep(_POLL_S)
        yield
    finally:
        os.close(handle)


def _setting_times(times: Mapping[str, int]) -> bytes:
    """A shell script that gives paths their modification times."""
    by_time = defaultdict(list)
    for path, moment in times.items():
        by_time[moment].append(f"./{path}")
    lines = []
    for moment, paths in by_time.items():
        seconds, rest = divmod(moment, 10**9)
        date = f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S}.{rest:09}Z"
        for start in range(0, len(paths), _PATHS_PER_COMMAND):
            some = paths[start : start + _PATHS_PER_COMMAND]
            lines.append(shlex.join(["touch", "-c", "-m", "-d", date, *some]))
    return os.fsencode("\n".join(lines))


async def run_cargo(ctx: Context, rust: Rust, arguments: Sequence[str]) -> Finished:
    """Run a check of Cargo's in the project's folder. Raises `CannotCheck` if that cannot be."""
    sandbox = ctx.service(Sandbox)
    async with sandbox.layer() as layer, take_turn(ctx, rust, layer, "check", {}) as turn:
        done = await sandbox.run(
            turn.command(arguments),
            cwd=rust.root,
            env=turn.rust.env,
            readable=rust.folders,
            max_output=_MAX_OUTPUT,
            layer=layer,
        )
        return replace(done, stdout=with_compiled_files(done.stdout))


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
