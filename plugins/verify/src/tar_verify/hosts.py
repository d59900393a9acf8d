"""The hooks of other coding agents: JSON in, JSON out, and exit code 0.

Exit code 2 would send most of them back to work, and without a bound. So an error of ours is a
message to the user, and lets the agent stop.
"""

import hashlib
import json
import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from tar_toolkit.files import replace_file
from tar_toolkit.git import commit_named
from tar_toolkit.worktrees import same_place, workspace_around
from tarloop import Settings, TarloopError, UsageError, printable

from .settings import VerifySettings
from .turns import Turn

if TYPE_CHECKING:
    from .judging.judgement import Judgement

_REMEMBERED = 50
_PROMPT_EVENTS = ("UserPromptSubmit", "BeforeAgent", "beforeSubmitPrompt")
_NOT_CHECKED = (
    "Your work has not been fully checked. Install or fetch what is missing, or tell the user. "
    "tarloop's settings and its sandbox are the user's to change."
)
_COMMITS_UNSEEN = (
    "Nothing differs from HEAD. What the agent committed was not judged, as no hook noted the "
    "start of its turn. `tarloop init` adds that hook."
)


class _Event(BaseModel):
    """What we read of the hosts' inputs. The fields of the second group are Cursor's."""

    hook_event_name: str = ""
    session_id: str = ""
    cwd: Path | None = None
    last_assistant_message: str | None = None
    prompt_response: str | None = None
    """Gemini's name for the agent's answer."""

    conversation_id: str = ""
    workspace_roots: list[Path] = []
    status: str = "completed"


class _Session(BaseModel):
    format: int = 2
    home: Path | None = None
    """The workspace at the first prompt. None if the host has no hook for prompts."""
    turn: Turn | None = None
    """It lasts until the agent may stop, also through an interruption and the next prompt."""
    in_a_row: int = 0
    said: list[str] = []


@dataclass(frozen=True)
class Hook:
    """`tarloop verify --hook`, which a host calls at each prompt and each stop."""

    host: str
    folder: Path | None
    base: str | None
    load: Callable[[Path], Settings]
    check: Callable[[Path, Settings, str | None, str], Judgement]
    """Takes the workspace, its settings, a commit to use in place of HEAD, and the answer."""

    def answer(self) -> dict[str, Any]:
        """Read the host's event from standard input, act on it, and return the reply."""
        try:
            event = _read()
            return self._answer(event) if event.status == "completed" else {}  # Or it was aborted.
        except (TarloopError, OSError) as error:
            return self._note(f"unverified: {error}")

    def _answer(self, event: _Event) -> dict[str, Any]:
        cwd = event.cwd or next(iter(event.workspace_roots), Path())
        home = self.folder.expanduser().resolve() if self.folder else workspace_around(cwd)
        name = ascii((event.session_id or event.conversation_id or home, self.folder))
        digest = hashlib.sha256(name.encode()).hexdigest()[:24]
        session = _load(path := self.load(home).state_dir / "hooks" / f"{digest}.json")
        if session.home and session.home.is_dir():
            home = session.home
        # An agent that has stepped out of the repository is still judged by its work in it.
        workspace = same_place(home, cwd) or home
        if event.hook_event_name in _PROMPT_EVENTS:
            session.home, session.turn = home, session.turn or Turn.beginning(workspace)
            reply = {"continue": True} if self.host == "cursor" else {}
        else:
            reply = self._stop(event, workspace, session)
        replace_file(path, session.model_dump_json().encode())
        return reply

    def _stop(self, event: _Event, workspace: Path, session: _Session) -> dict[str, Any]:
        settings = self.load(workspace)
        earlier = session.turn.base(workspace) if session.turn else None
        said = event.last_assistant_message or event.prompt_response or ""
        try:
            found = self.check(workspace, settings, earlier, said)
        except UsageError as error:
            if self.base is None or commit_named(workspace, self.base):
                raise
            # Without a terminal nobody would see a note, and the agent may be able to fetch it.
            topics, for_user = {str(error)}, f"unverified: {error}"
            for_agent = f"{for_user}\n{_NOT_CHECKED}"
        else:
            topics = found.topics if found.changed or found.failures else set()
            for_user, for_agent = found.text(), found.result().text
            # A new worktree has no packages yet, and its agent can install them.
            is_unchecked = any(one.kind == "not-run" and not one.is_firm for one in found.blocking)
            if found.changed and is_unchecked and not (topics or found.failures):
                topics, for_agent = {"not-run"}, f"{for_agent}\n{_NOT_CHECKED}"
            if not (found.changed or session.home or self.base):
                for_user += f"\n{_COMMITS_UNSEEN}"
            if found.outcome == "verified":
                session.said = []
        if not _sends_back(topics, session, settings.section(VerifySettings).retries):
            session.in_a_row, session.turn = 0, None
            return self._note(for_user)
        session.turn = session.turn or Turn.beginning(workspace)
        reason = printable(f"tarloop: {for_agent}")
        if self.host == "cursor":
            return {"followup_message": reason}
        return {"decision": "deny" if self.host == "gemini" else "block", "reason": reason}

    def _note(self, text: str) -> dict[str, Any]:
        text = printable(f"tarloop: {text}")
        if self.host != "cursor":
            return {"systemMessage": text}
        print(text, file=sys.stderr)  # It has no field for the user.
        return {}


def _read() -> _Event:
    try:
        text = "" if sys.stdin.isatty() else sys.stdin.buffer.read().decode("utf-8-sig")
        return _Event.model_validate(json.loads(text.strip() or "{}"))
    except ValueError:
        raise UsageError("The input is not the JSON object that a stop hook is given.") from None


def _load(path: Path) -> _Session:
    try:
        return _Session.model_validate_json(path.read_bytes())
    except FileNotFoundError, ValueError:
        return _Session()


def _sends_back(topics: Collection[str], session: _Session, retries: int) -> bool:
    """We keep our own count, since the hosts say at most whether there was a retry before."""
    digests = {hashlib.sha256(ascii(one).encode()).hexdigest()[:16] for one in topics}
    if digests.issubset(session.said) or session.in_a_row >= retries:
        return False
    session.in_a_row += 1
    session.said = [*session.said[-_REMEMBERED:], *sorted(digests)]
    return True
