"""Refuses a change to text that the model has not seen, and shows it that text."""

import stat
from collections.abc import Iterable
from hashlib import sha256

from tar_toolkit.changes import Version
from tar_toolkit.snapshots import content_id
from tar_toolkit.text import Document, count
from tarloop import Context, ToolError

from .reading import ASKED_CHARS, excerpt, rows_of, spelt
from .seen import CHANGED, JUST_SHOWN, UNSEEN, Span, memory_of
from .showing import shown

_CONTEXT_LINES = 2
_ROOM_FOR_ADVICE = 600
_MAX_NAMED_SPANS = 10


def refuse_unseen_write(ctx: Context, path: str, old: Version, deleting: bool) -> None:
    """Raises `ToolError` unless the model has seen every line of the file as it is now.

    The error shows the missing lines, which then count as seen.
    """
    if ctx.nested or stat.S_ISLNK(old.mode):  # A plugin's own call; a link, whose target stays.
        return
    try:
        document = shown(old.data, path).document
    except ToolError:
        _refuse_unseen_binary(ctx, path, old.data)
        return
    rows, memory = rows_of(document), memory_of(ctx)
    record = memory.recall(path, rows)
    missing = record.lines_in(JUST_SHOWN, UNSEEN, CHANGED)
    version = path, content_id(*old)
    # As after `rewind`: the run itself put back a version that the model had seen.
    put_back = ctx.run and ctx.run.files.get(path, ("", ""))[1] == version[1]
    if not missing or (put_back and version in memory.overwritten):
        memory.overwritten.add(version)
        return
    changed = CHANGED in record.states
    reason = (
        f"{path} has changed since you saw it" if changed else f"You have not seen all of {path}"
    )
    text, left = _show(ctx, path, rows, missing)
    if not left:
        advice = (
            "To delete it, call again." if deleting else "Write again, keeping what should stay."
        )
    elif deleting:  # Paging through a lock file only to delete it would take dozens of turns.
        memory.note_shown(path, rows, left)
        advice = "The rest is too long to show. To delete all of it, call again."
    else:
        advice = f'Use edit, or first read with lines="{spelt(left[:_MAX_NAMED_SPANS])}".'
    raise ToolError(f"Nothing was changed. {reason}. {text}\n{advice}")


def refuse_unseen_matches(ctx: Context, path: str, document: Document, old: str) -> None:
    """For an edit with `all`: raises `ToolError` if `old` is in lines that someone else changed.

    An edit replaces only text that it quotes, so a file that was never read needs no refusal.
    """
    if ctx.nested or not old:
        return
    rows = rows_of(document)
    states = memory_of(ctx).recall(path, rows).states
    if CHANGED not in states:
        return
    line, height = 1, old.removesuffix("\n").count("\n") + 1
    changed: list[int] = []
    for before in document.plain.split(old)[:-1]:
        line += before.count("\n")
        if CHANGED in states[line - 1 : line - 1 + height]:
            changed += range(line, line + height)
        line += old.count("\n")
    if changed:
        text, _ = _show(ctx, path, rows, changed)
        raise ToolError(
            f"`old` matches in lines that have changed since you saw them. {text}\n"
            "To replace it there too, call again."
        )


def note_change(ctx: Context, path: str, old: Version | None, new: Version, whole: bool) -> None:
    """Note the model's own change: of the `whole` content, or else an edit."""
    if ctx.nested:
        return
    rows = rows_of(shown(new.data, path).document)
    if whole or old is None:
        memory_of(ctx).note_written(path, rows)
    else:
        memory_of(ctx).note_edited(path, rows_of(shown(old.data, path).document), rows)


def _refuse_unseen_binary(ctx: Context, path: str, data: bytes) -> None:
    """All that can be shown is its size. It is remembered as one line."""
    rows, memory = [sha256(data).hexdigest()], memory_of(ctx)
    if memory.recall(path, rows).lines_in(JUST_SHOWN, UNSEEN, CHANGED):
        memory.note_shown(path, rows, [(1, 1)])
        raise ToolError(
            f"Nothing was changed. {path} holds {len(data):,} bytes that cannot be shown as text. "
            "To delete it all the same, call again."
        )


def _show(ctx: Context, path: str, rows: list[str], lines: list[int]) -> tuple[str, list[Span]]:
    """As many of these lines as fit a result, with their neighbours, and the spans left over."""
    limit = min(ASKED_CHARS, ctx.settings.max_result_chars - _ROOM_FOR_ADVICE - 2 * len(path))
    part = excerpt(rows, _around(lines, len(rows)), limit, line_chars=limit)
    memory_of(ctx).note_shown(path, rows, part.shown)
    return "\n".join([f"It now has {count(len(rows), 'line')}:", *part.body]), part.left


def _around(lines: Iterable[int], total: int) -> list[Span]:
    spans: list[Span] = []
    for line in lines:
        first, last = max(1, line - _CONTEXT_LINES), min(total, line + _CONTEXT_LINES)
        if spans and first <= spans[-1][1] + 1:
            first = spans.pop()[0]
        spans.append((first, last))
    return spans
