"""The stop hooks of other coding agents: JSON in, JSON out, and exit code 0.

Exit code 2 would send most of them back to work, and without a bound. So an error of ours is a
message to the user, and lets the agent stop.
"""

import hashlib
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from tar_toolkit.storing import replace_file
from tarloop import Settings, TarloopError, UsageError, printable

from .judging.judgement import Judgement
from .settings import VerifySettings

Check = Callable[[Path], tuple[Judgement, Settings]]
_REMEMBERED = 50


class _Stop(BaseModel):
    """What we read of the hosts' inputs. The fields of the second group are Cursor's."""

    session_id: str = ""
    cwd: Path | None = None

    conversation_id: str = ""
    workspace_roots: list[Path] = []
    status: str = "completed"


class _Session(BaseModel):
    format: int = 1
    in_a_row: int = 0
    said: list[str] = []


def answer(host: str, folder: Path | None, check: Check) -> dict[str, Any]:
    try:
        stop = _read()
        if stop.status != "completed":  # The user stopped it, or it broke down.
            return {}
        workspace = folder or stop.cwd or next(iter(stop.workspace_roots), Path())
        found, settings = check(workspace)
        session = ascii((stop.session_id or stop.conversation_id, workspace.resolve()))
        if not _sends_back(found, settings, session):
            return _note(host, f"tarloop: {found.text()}")
    except (TarloopError, OSError) as error:
        return _note(host, f"tarloop: unverified: {error}")
    reason = printable(f"tarloop: {found.result().text}")
    if host == "cursor":
        return {"followup_message": reason}
    return {"decision": "deny" if host == "gemini" else "block", "reason": reason}


def _read() -> _Stop:
    try:
        text = "" if sys.stdin.isatty() else sys.stdin.buffer.read().decode("utf-8-sig")
        return _Stop.model_validate(json.loads(text.strip() or "{}"))
    except ValueError:
        raise UsageError("The input is not the JSON object that a stop hook is given.") from None


def _note(host: str, text: str) -> dict[str, Any]:
    if host != "cursor":
        return {"systemMessage": printable(text)}
    print(printable(text), file=sys.stderr)  # It has no field for the user.
    return {}


def _sends_back(found: Judgement, settings: Settings, name: str) -> bool:
    """We keep our own count, since the hosts say at most whether there was a retry before."""
    path = settings.state_dir / "hooks" / f"{hashlib.sha256(name.encode()).hexdigest()[:24]}.json"
    try:
        session = _Session.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValueError):
        session = _Session()
    topic = hashlib.sha256(found.topic.encode(errors="replace")).hexdigest()[:16]
    again = (
        bool(found.advice and (found.changed or found.failures))
        and topic not in session.said
        and session.in_a_row < settings.section(VerifySettings).retries
    )
    if again:
        session = _Session(
            in_a_row=session.in_a_row + 1, said=[*session.said[-_REMEMBERED:], topic]
        )
    elif found.outcome == "verified" or not session.said:
        path.unlink(missing_ok=True)
        return False
    else:
        session.in_a_row = 0
    replace_file(path, session.model_dump_json().encode())
    return again
