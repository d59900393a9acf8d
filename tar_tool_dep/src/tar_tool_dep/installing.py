"""`install`: has each project's pack prepare it, asks once, and puts it all in place."""

import codecs
import os
import stat
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from tar_toolkit.changes import Version, Write, diff, present, write_files
from tar_toolkit.packages import Installation, PackageManager, PackageReport, hosts_only
from tar_toolkit.snapshots import mode_of
from tar_toolkit.text import count, decode, some
from tar_toolkit.workspace import Workspace
from tarloop import CannotCheck, Context, ask_approval

from .replacing import refuse_project_files, replaced

_NAMED = 12


class _Plan(NamedTuple):
    """One project's installation, with the files that it really changes."""

    installation: Installation
    writes: list[Write]
    diffs: list[str]

    @property
    def is_idle(self) -> bool:
        return not (self.installation.changes or self.writes)


async def install(
    ctx: Context, managers: list[PackageManager], requests: Sequence[str]
) -> dict[PackageManager, PackageReport]:
    """Install in each project that can be. One that cannot is reported, and stays as it is.

    Raises:
        ToolError: It is denied, or a manifest has changed meanwhile.
        CannotCheck: A download after the approval failed.
    """
    reports: dict[PackageManager, PackageReport] = {}
    plans: list[_Plan] = []
    async with AsyncExitStack() as scratches:
        for manager in managers:
            try:
                scratch = await scratches.enter_async_context(manager.scratch())
                outcome = await _prepare(ctx, manager, requests, scratch)
            except CannotCheck as error:
                outcome = PackageReport("unknown", str(error))
            if isinstance(outcome, _Plan):
                plans += [outcome] * (not outcome.is_idle)
                reports[manager] = _report(outcome)
            else:
                outcome.notes.append("Nothing was installed.")
                reports[manager] = outcome
        if plans:
            await _carry_out(ctx, plans)
    return reports


async def _prepare(
    ctx: Context, manager: PackageManager, requests: Sequence[str], scratch: Path
) -> _Plan | PackageReport:
    workspace, began_ns = ctx.service(Workspace), time.time_ns()
    installation = await manager.prepare_install(requests, scratch)
    if isinstance(installation, PackageReport):
        return installation
    refuse_project_files(workspace, await workspace.current(), installation.replacements)
    plan = _Plan(installation, [], [])
    for path, data in sorted(installation.files.items()):
        name = workspace.relative(real := workspace.resolve(path, write=True))
        content, held = present(workspace.root, name)
        old = Version(mode_of(content), held) if content and held is not None else None
        if old and os.stat(real).st_ctime_ns >= began_ns:
            raise CannotCheck(f"{name} was saved meanwhile. Call again.")
        if old and _text(old.data) == _text(data):
            continue
        if old and not os.access(real, os.W_OK):
            raise CannotCheck(f"{name} is read-only.")
        new = (
            Version(old.mode, _like(old.data, data)) if old else Version(stat.S_IFREG | 0o644, data)
        )
        plan.writes.append(Write(name, content, new))
        plan.diffs.append(diff(name, old, new))
    return plan


def _text(data: bytes) -> str:
    return decode(data).replace("\r\n", "\n")


def _like(old: bytes, new: bytes) -> bytes:
    """The new content, with the line endings and the byte order mark of the old."""
    text = _text(new).replace("\n", "\r\n") if "\r\n" in decode(old) else _text(new)
    return codecs.BOM_UTF8 * old.startswith(codecs.BOM_UTF8) + text.encode()


async def _carry_out(ctx: Context, plans: list[_Plan]) -> None:
    writes = [write for plan in plans for write in plan.writes]
    preview = "\n".join(_preview(ctx, plan) for plan in plans)
    await ask_approval(preview, is_change=bool(writes))
    for plan in plans:
        if plan.installation.download:
            await plan.installation.download()
    replacements = {k: v for plan in plans for k, v in plan.installation.replacements.items()}
    async with replaced(replacements):
        await write_files(ctx, writes)  # With none, it still yields to another writer.


def _preview(ctx: Context, plan: _Plan) -> str:
    found, workspace = plan.installation, ctx.service(Workspace)
    lines = [f"Install into {found.place}:", *(f"  {change}" for change in found.changes)]
    if names := [workspace.relative(path) for path in found.replacements]:
        lines.append(f"Makes or replaces, which undo does not take back: {', '.join(names)}")
    return "\n".join([*lines, *map(hosts_only, found.notes), *plan.diffs])


def _report(plan: _Plan) -> PackageReport:
    found, changed = plan.installation, [write.path for write in plan.writes]
    data = {"changes": [asdict(change) for change in found.changes], "changed": changed}
    verdict = f"Up to date: {found.place}."
    if found.changes:
        total = count(len(found.changes), "package")
        verdict = f"Installed into {found.place}. {total}: {some(found.changes, _NAMED)}."
    lines = [f"Changed {some(changed)}."] * bool(changed)
    return PackageReport("ok", verdict, lines=lines, notes=list(found.notes), data=data)
