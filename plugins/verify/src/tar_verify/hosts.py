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

from tar_toolkit.files import replace_file
from tar_toolkit.git import git
from tarloop import Settings, TarloopError, ToolError, UsageError, printable

from .judging.judgement import Judgement
from .settings import VerifySettings

Check = Callable[[Path, Settings, str | None, str], Judgement]
"""Takes the workspace, its settings, a commit to use in place of HEAD, and the agent's answer."""
_REMEMBERED = 50


class _Stop(BaseModel):
    """What we read of the hosts' inputs. The fields of the second group are Cursor's."""

    session_id: str = ""
    cwd: Path | None = None
    last_assistant_message: str | None = None
    prompt_response: str | None = None
    """Gemini's name for the agent's answer."""

    conversation_id: str = ""
    workspace_roots: list[Path] = []
    status: str = "completed"


class _Session(BaseModel):
    format: int = 1
    in_a_row: int = 0
    said: list[str] = []
    head: str | None = None
    """The commit that the work was judged by when the agent was sent back, until it may stop."""


def answer(
    host: str, folder: Path | None, load: Callable[[Path], Settings], check: Check
) -> dict[str, Any]:
    """Read a host's stop event from standard input, check the work, and return the reply."""
    try:
        stop = _read()
        if stop.status != "completed":  # The user stopped it, or it broke down.
            return {}
        workspace = folder or stop.cwd or next(iter(stop.workspace_roots), Path())
        settings = load(workspace)
        name = ascii((stop.session_id or stop.conversation_id, workspace.resolve()))
        digest = hashlib.sha256(name.encode()).hexdigest()[:24]
        session = _load(path := settings.state_dir / "hooks" / f"{digest}.json")
        # An agent that was sent back must not pass by committing what it was sent back for.
        earlier = session.head if _is_ancestor(workspace, session.head) else None
        said = stop.last_assistant_message or stop.prompt_response or ""
        found = check(workspace, settings, earlier, said)
        session.head = earlier or _head(workspace)
        if not _sends_back(found, settings, session, path):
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


def _load(path: Path) -> _Session:
    try:
        return _Session.model_validate_json(path.read_bytes())
    except FileNotFoundError, ValueError:
        return _Session()


def _head(workspace: Path) -> str | None:
    try:
        return git(workspace, "rev-parse", "--verify", "HEAD").decode().strip()
    except ToolError:
        return None


def _is_ancestor(workspace: Path, commit: str | None) -> bool:
    if commit is None:
        return False
    try:
        git(workspace, "merge-base", "--is-ancestor", commit, "HEAD")
    except ToolError:
        return False
    return True


def _sends_back(found: Judgement, settings: Settings, session: _Session, path: Path) -> bool:
    """We keep our own count, since the hosts say at most whether there was a retry before."""
    topics = {hashlib.sha256(ascii(one).encode()).hexdigest()[:16] for one in found.topics}
    again = (
        bool(found.changed or found.failures)
        and not topics.issubset(session.said)
        and session.in_a_row < settings.section(VerifySettings).retries
    )
    if again:
        session.in_a_row += 1
        session.said = [*session.said[-_REMEMBERED:], *sorted(topics)]
    elif found.outcome == "verified" or not session.said:
        path.unlink(missing_ok=True)
        return False
    else:
        session.in_a_row, session.head = 0, None
    replace_file(path, session.model_dump_json().encode())
    return again
