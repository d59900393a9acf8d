"""Plans what `edit` and `write` would do, shows it, and carries it out."""

import asyncio
import os
import stat
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile
from typing import TYPE_CHECKING

from tar_toolkit.changes import Version, Write, diff, write_files
from tar_toolkit.languages import is_environment, is_installed_folder
from tar_toolkit.snapshots import content_id, examine, mode_of
from tar_toolkit.syntax import is_notebook
from tar_toolkit.text import MAX_LINES, Document, count, some
from tar_toolkit.workspace import MAX_FILE_BYTES, Workspace
from tarloop import CannotCheck, Context, Result, ToolError, clip, in_thread

from .listing import no_such_file
from .overwriting import note_change, refuse_unseen_matches, refuse_unseen_write
from .placeholders import refuse_placeholder
from .replacing import as_typed, replace, rewrite
from .showing import Shown, shown
from .syntax import objection_to, too_much_to_parse

if TYPE_CHECKING:
    from .edit import Edit

MAX_EDITS = 500
MAX_SEARCHED_CHARS = 128 << 20
"""Each edit searches its whole file."""
_UNCHANGED = "Nothing was changed."


@dataclass
class Plan:
    """One file's change."""

    path: str
    old: Version | None
    new: Version | None
    lines: list[int] = field(default_factory=list)
    """Where an edit's replacements start."""
    warning: str = ""


async def plan_edits(ctx: Context, edits: Sequence[Edit]) -> list[Plan]:
    if not 0 < len(edits) <= MAX_EDITS:
        raise ToolError(f"Give from 1 to {MAX_EDITS} edits.")
    return await _checked(ctx, await in_thread(lambda: _edited(ctx, edits)))


def _edited(ctx: Context, edits: Sequence[Edit]) -> list[Plan]:
    """Each edit sees the result of those before it."""
    workspace = ctx.service(Workspace)
    plans: dict[str, Plan] = {}
    originals: dict[str, Shown] = {}
    documents: dict[str, Document] = {}
    searched = 0
    for number, edit in enumerate(edits, 1):
        try:
            name = _writable(workspace, edit.path)
            if name not in plans:
                if not (old := _existing(workspace, name)):
                    raise no_such_file(workspace, name)
                plans[name] = Plan(name, old, old)
                originals[name] = shown(old.data, name)
                documents[name] = originals[name].document
            if (searched := searched + len(documents[name].text)) > MAX_SEARCHED_CHARS:
                raise ToolError(
                    f"One call may search {MAX_SEARCHED_CHARS:,} characters. Give fewer edits."
                )
            original, notebook, _ = originals[name]
            headings = notebook.headings if notebook else None
            documents[name], lines = replace(
                documents[name], edit.old, edit.new, edit.all, headings
            )
            refuse_placeholder(edit.old, edit.new)
            if edit.all:
                refuse_unseen_matches(ctx, name, original, as_typed(original, edit.old))
        except ToolError as error:
            which = f"Edit {number} of {len(edits)}, in " if len(edits) > 1 else "In "
            raise ToolError(f"{_UNCHANGED} {which}{edit.path[:200]}: {error}") from None
        growth = edit.new.count("\n") - edit.old.count("\n")
        moved = [line + growth * (line > lines[0]) for line in plans[name].lines]
        plans[name].lines = sorted({*moved, *lines})
    for name, plan in plans.items():
        assert plan.old
        plan.new = Version(plan.old.mode, _saved(name, originals[name], documents[name]))
    return list(plans.values())


def _saved(name: str, original: Shown, changed: Document) -> bytes:
    try:
        return original.saved(changed)
    except ToolError as error:
        raise ToolError(f"{_UNCHANGED} In {name}: {error}") from None


async def plan_write(ctx: Context, path: str, content: str | None, delete: bool) -> list[Plan]:
    if content if delete else content is None:
        raise ToolError("Give either the file's whole `content`, or `delete`: true.")
    text, workspace = None if delete else content, ctx.service(Workspace)
    plan = await in_thread(lambda: _written(workspace, path, text))
    if (old := plan.old) and plan.new != old:
        await in_thread(lambda: refuse_unseen_write(ctx, plan.path, old, delete))
    return await _checked(ctx, [plan])


def _written(workspace: Workspace, path: str, content: str | None) -> Plan:
    name = _writable(workspace, path)
    if content is None:
        if os.path.islink(link := workspace.root / path):  # The link goes, not its target.
            name = workspace.relative(workspace.resolve(link.parent, write=True) / link.name)
        if not (old := _existing(workspace, name)):
            raise no_such_file(workspace, name)
        return Plan(name, old, None)
    if path.endswith("/"):
        raise ToolError(f"{path} names a folder. Write a file in it, and it will be made.")
    if content.count("\n") > MAX_LINES:
        raise ToolError(f"{_UNCHANGED} `content` has more than {MAX_LINES:,} lines.")
    old = _existing(workspace, name)
    original = _overwritten(name, old.data if old else b"", content)
    try:
        if old:
            refuse_placeholder(original.document.shown, content)
        document = rewrite(original.document, content)
    except ToolError as error:
        raise ToolError(f"{_UNCHANGED} In {name}: {error}") from None
    mode = old.mode if old else stat.S_IFREG | (0o666 & ~_umask())
    return Plan(name, old, Version(mode, _saved(name, original, document)))


def _overwritten(name: str, data: bytes, content: str) -> Shown:
    """What `content` takes the place of. For a notebook, it may be JSON or else cells."""
    if not is_notebook(name) or content.lstrip("\ufeff \t\r\n").startswith("{"):
        return Shown(Document.of_lines(data, name))
    from tar_toolkit.syntax import Notebook

    original = shown(data, name)
    return original if original.notebook else Shown(Document(b"", ""), Notebook())


def _writable(workspace: Workspace, path: str) -> str:
    """A change to installed packages would be in no snapshot, yet could make the tests pass."""
    name = workspace.relative(real := workspace.resolve(path, write=True))
    for folder in takewhile(lambda folder: workspace.root in folder.parents, real.parents):
        installed = is_installed_folder(folder.name) or is_environment(str(folder))
        if installed and workspace.relative(folder) not in workspace.scan(names_only=True).folders:
            raise ToolError(
                f"{name} is among the installed packages in {workspace.relative(folder)}, which "
                "no tool changes. Change the project's own code or requirements."
            )
    return name


def _umask() -> int:
    """Without /proc it can be read only by setting it, which other threads may feel."""
    with suppress(OSError, IndexError), open("/proc/self/status", "rb") as status:
        return int(status.read().split(b"\nUmask:")[1].split()[0], 8)
    os.umask(mask := os.umask(0o077))
    return mask


def _existing(workspace: Workspace, name: str) -> Version | None:
    path = workspace.root / name
    try:
        content, data = examine(path)
    except OSError as error:
        raise ToolError(f"Cannot use {name}: {error.strerror}.") from None
    if content is None or data is None:
        if os.path.lexists(path):
            workspace.read(name)  # Its error names the cause: a folder, a pipe or a huge file.
        return None
    if not os.access(path, os.W_OK, follow_symlinks=False):
        raise ToolError(f"{name} is read-only.")
    return Version(mode_of(content), data)


async def _checked(ctx: Context, plans: list[Plan]) -> list[Plan]:
    for plan in plans:
        if not plan.new or plan.new == plan.old:
            continue
        if len(plan.new.data) > MAX_FILE_BYTES:
            raise ToolError(f"{_UNCHANGED} {plan.path} would pass {MAX_FILE_BYTES:,} bytes.")
        rows = Document.of_lines(plan.new.data, f"The new {plan.path}")
        if reason := too_much_to_parse(plan.path, plan.new.data):
            plan.warning = f"Its syntax was not checked, since it has {reason}."
            continue
        old = plan.old.data if plan.old else None
        try:
            objection = await objection_to(ctx, plan.path, old, plan.new.data)
        except CannotCheck as error:
            plan.warning = f"Its syntax was not checked. {error}"
            continue
        if not objection:
            continue
        line, column, message = objection.problem
        place = f"{plan.path}:{line}:{column}: {message}"
        if objection.is_new:
            near = list(enumerate(rows.shown.split("\n"), 1))[: line + 1][-4:]
            lines = "".join(f"\n{number}|{clip(row, 200)}" for number, row in near)
            raise ToolError(f"{_UNCHANGED} The file would no longer parse. {place}{lines}")
        if objection.doubt:
            plan.warning = f"It may not parse. {place}. {objection.doubt}"
        else:
            plan.warning = f"It {'still does' if plan.old else 'does'} not parse. {place}"
    return plans


def preview(plans: list[Plan]) -> str:
    return "".join(diff(plan.path, plan.old, plan.new) for plan in plans)


class _Turn(asyncio.Lock):
    """A service, so that each of two calls at once plans on what the other left."""

    def __init__(self, ctx: Context) -> None:
        super().__init__()


async def carry_out(ctx: Context, planning: Callable[[], Awaitable[list[Plan]]]) -> Result:
    async with ctx.service(_Turn):
        plans = await planning()
        changed = [plan for plan in plans if plan.new != plan.old]
        await write_files(
            ctx, [Write(p.path, p.old and content_id(*p.old), p.new) for p in changed]
        )
        await in_thread(lambda: _remember(ctx, plans))
    text = "\n".join(f"{_summary(plan)} {plan.warning}".strip() for plan in plans)
    return Result(status="ok", text=text, data={"changed": [plan.path for plan in changed]})


def _remember(ctx: Context, plans: list[Plan]) -> None:
    for plan in plans:
        if plan.new:
            note_change(ctx, plan.path, plan.old, plan.new, whole=not plan.lines)


def _summary(plan: Plan) -> str:
    if plan.new == plan.old:
        return f"{plan.path} is already like that."
    if not plan.new:
        return f"Deleted {plan.path}."
    document, notebook, _ = shown(plan.new.data, plan.path)
    if plan.lines:
        place = f"{plan.path}:{some(plan.lines, 10)}{' lines' * (len(plan.lines) > 10)}"
        if notebook and notebook.cells and plan.old and shown(plan.old.data, plan.path).notebook:
            cells = sorted({notebook.cell_at(line).number for line in plan.lines})
            place += f" (cell{'s' * (len(cells) > 1)} {some(cells, 10)})"
        return f"Edited {place}."
    lines = document.plain.count("\n") + (document.plain[-1:] not in ("", "\n"))
    size = count(len(notebook.cells), "cell") if notebook else count(lines, "line")
    return f"{'Replaced' if plan.old else 'Created'} {plan.path} ({size})."
