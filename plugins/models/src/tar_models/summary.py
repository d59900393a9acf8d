"""Which turns to keep, and the notes that stand for the rest. All come from the run's events."""

import re
from collections.abc import Iterator, Sequence

from pydantic_core import to_json

from tarloop import Context, Message, Run, clip, log
from tarloop import events as ev

_FILL = 0.5
"""How full the window is to be afterwards. Each compaction costs the provider's prompt cache."""
_MOST_NOTES = 6000
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")


async def compact(ctx: Context) -> None:
    """Emit `Compacted`, unless nothing would make the history shorter."""
    run = ctx.run
    assert run
    now, goal = _size(run.history), _goal(ctx, run)
    for event in _candidates(ctx, run, goal):
        kept = run.history[len(run.history) - event.kept :]
        if len(run.started.task) + len(event.summary) + 3 + _size(kept) < now:
            log("info", "history compacted", messages=len(run.history), kept=event.kept)
            await ctx.emit(event)
            return


def _goal(ctx: Context, run: Run) -> int:
    """The size for the history, in characters."""
    size, overflow = _size(run.history), ctx.overflow
    if not overflow or not overflow.needed or not overflow.window:
        return int(size * _FILL)
    fixed = len(run.system) + len(to_json(ctx.toolbox.schemas()))
    room = (fixed + size) * min(1, overflow.window / overflow.needed) - fixed
    return max(0, int(room * _FILL))


def _candidates(ctx: Context, run: Run, goal: int) -> Iterator[ev.Compacted]:
    """Ways to compact, the gentlest first."""
    history = run.history
    starts = [at for at, message in enumerate(history) if message.role == "assistant"]
    room = min(_MOST_NOTES, max(goal // 3, 600))
    turns, size = 0, len(run.started.task) + room
    for start, end in zip(starts[::-1], [len(history), *starts[:0:-1]], strict=False):
        size += _size(history[start:end])
        if turns and size > goal:  # The last turn goes only when nothing else helps.
            break
        turns += 1
    replies = [at for at, event in enumerate(run.events) for _ in range(_turns_in(event))]
    for kept in range(min(turns, len(starts) - 1), 0, -1):
        notes = _notes(ctx, run, replies[-kept], len(replies) - kept, room)
        yield ev.Compacted(summary=notes, kept=len(history) - starts[-kept])
    for notes_room in (room, 0) if replies else ():
        notes = _notes(ctx, run, len(run.events), len(replies), notes_room)
        yield ev.Compacted(summary=notes, kept=0)


def _turns_in(event: ev.Event) -> int:
    """How many replies the event added to the history."""
    if isinstance(event, ev.Recalled):
        return sum(message.role == "assistant" for message in event.messages)
    return isinstance(event, ev.ModelReplied) and event.reply.finish != "refusal"


def _notes(ctx: Context, run: Run, cut: int, turns: int, room: int) -> str:
    """What the events before `cut` come to. The user's words and the verdicts always stay."""
    before = run.events[:cut]
    parts = [f"[Your first {turns} turns were removed to fit the context. These notes remain.]"]
    said = [e.text for e in before if isinstance(e, ev.Told) and e.source == "user"]
    conclusions = _conclusions(before, room)
    sections = {
        "What the user said before this task": _said_earlier(run, room),
        "Later messages from the user": said,
        "Your conclusions": conclusions,
        "Your last calls": _calls(ctx, before, room - sum(len(line) + 3 for line in conclusions)),
        "Files changed": [clip(", ".join(run.changed), 600)] if run.changed else [],
        "Latest verdicts": _verdicts(run.events, cut),
    }
    for title, lines in sections.items():
        if lines:
            parts.append("\n- ".join([f"{title}:", *lines]))
    if cut == len(run.events):
        parts.append("Your last turn did not fit either. Ask for less at once.")
    return "\n".join(parts)


def _said_earlier(run: Run, room: int) -> list[str]:
    """A conversation has no end, so the middle of a long one is cut."""
    said = [text for event in run.events if isinstance(event, ev.Recalled) for text in event.said]
    return [clip("\n- ".join(said), room)] if said and room else []


def _conclusions(events: Sequence[ev.Event], room: int) -> list[str]:
    """How each thought and earlier answer ends: as many of the newest as there is room for.

    A model's own reasoning is not quoted back to it, since its provider may refuse that.
    """
    found: dict[str, None] = {}
    for event in reversed(events):
        if isinstance(event, ev.Thought) and event.source != "reasoning":
            text = event.text
        elif isinstance(event, ev.RunFinished):
            text = event.answer
        else:
            continue
        line = " ".join(_SENTENCE_END.split(text.strip()[-300:])[-2:])
        if line and line not in found:
            if (room := room - len(line) - 3) < 0:
                break
            found[line] = None
    return list(reversed(found))


def _calls(ctx: Context, events: Sequence[ev.Event], room: int) -> list[str]:
    """What the model did: as many of the newest calls as there is room for."""
    lines = []
    for event in reversed(events):
        if isinstance(event, ev.CallFinished):
            call, tool = event.call, ctx.toolbox.tools.get(event.call.name)
            if tool and not tool.asks_for_reasoning:
                line = (
                    f"{call.name} {to_json(call.arguments).decode()[:100]}: {event.result.status}"
                )
                if (room := room - len(line) - 3) < 0:
                    break
                lines.append(line)
    return lines[::-1]


def _verdicts(events: Sequence[ev.Event], cut: int) -> list[str]:
    """Each checker's last word, where that is about to be removed."""
    latest: dict[str, tuple[int, str]] = {}
    changed_at = -1
    for at, event in enumerate(events):
        if isinstance(event, ev.CallFinished) and event.result.status not in ("ok", "error"):
            call, result = event.call, event.result
            arguments = to_json(call.arguments).decode()[:100]
            latest[call.name] = at, f"{call.name} {arguments}: {result.status}. {result.text[:300]}"
        elif isinstance(event, ev.Told) and event.source == "verify" and event.role == "user":
            latest["your answer"] = at, f"Your answer was sent back: {event.text[:300]}"
        elif isinstance(event, ev.FilesChanged):
            changed_at = at
    return [
        " ".join(text.split()) + (" (Files have changed since.)" if at < changed_at else "")
        for at, text in sorted(latest.values())
        if at < cut
    ]


def _size(messages: Sequence[Message]) -> int:
    return sum(1 + len(message.text) + len(repr(message.calls)) for message in messages)
