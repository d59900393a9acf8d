"""What one run did, read from its events alone."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel, Field

from tar_toolkit.languages import installed
from tarloop import events

from ..packs import support
from ..strategies import SHELL_TOOL

Check = Literal["pass", "fail", "unknown"]
_CODE = re.compile(r"^[ \t]*```.*?(?:^[ \t]*```|\Z)", re.M | re.S)
_LABELS = re.compile(r"^(File|Edit|Status):.*", re.M)

_COMMAND_START = r"(^|[\n;&|(])[ \t]*(\w+=\S* +|timeout \S+ +)*(\.\S*/|\S*/bin/)?"
_NO_SUCH_COMMAND = 127
_SHELLS = ("shell", SHELL_TOOL)


class Conduct(BaseModel):
    turns: int = 0
    paragraphs: int = 0
    """Of reasoning, outside code blocks."""
    calls: int = 0
    """The model's own, apart from `think` and `done`."""
    refused: int = 0
    redundant: int = 0
    tools: dict[str, int] = Field(default_factory=dict)
    junctures: dict[str, int] = Field(default_factory=dict)
    integrations: dict[str, int] = Field(default_factory=dict)
    contradicted: bool = False
    """A check failed after the model had changed a file."""
    revised: bool = False
    """It changed a file after that."""
    last_check: Check | None = None
    """Since the last change."""
    misused: bool = False
    """The last call of some tool was refused."""


def conduct_of(trace: Iterable[events.Event]) -> Conduct:
    own, changed_by, last_refused = Conduct(), None, {}
    tools, junctures, integrations = Counter[str](), Counter[str](), Counter[str]()
    for event in trace:
        check: Check | None = None
        if isinstance(event, events.ModelReplied):
            own.turns += 1
        elif isinstance(event, events.Thought):
            prose = _LABELS.sub("", _CODE.sub("\n", event.text))
            own.paragraphs += sum(bool(part.strip()) for part in re.split(r"\n\s*\n", prose))
        elif isinstance(event, events.FilesChanged):
            changed_by, own.last_check, own.revised = event.call_id, None, own.contradicted
        elif isinstance(event, events.Told) and event.source == "verify" and event.role == "user":
            check = "fail" if re.match(r"[^\n]*?\. fail(ed)?:", event.text) else None
        elif isinstance(event, events.CallFinished) and event.call.name not in ("think", "done"):
            labels = event.labels
            tools[event.call.name[:64]] += 1
            last_refused[event.call.name] = _is_refused(event)
            own.refused += _is_refused(event)
            own.redundant += "routing" in labels
            junctures[labels.get("juncture", "unlabelled")] += 1
            integrations[labels.get("integration", "unlabelled")] += 1
            check = None if event.call.id == changed_by else _check(event)
        if check:
            own.last_check = check
            own.contradicted |= check == "fail" and changed_by is not None
    own.calls, own.misused = tools.total(), any(last_refused.values())
    own.tools, own.junctures, own.integrations = dict(tools), dict(junctures), dict(integrations)
    return own


def _is_refused(event: events.CallFinished) -> bool:
    mistyped = event.call.name in _SHELLS and event.result.data.get("exit_code") == _NO_SUCH_COMMAND
    return mistyped or event.result.status == "error"


def _runs_code(command: str) -> bool:
    programs = ["make"]
    for pack in installed():
        programs += (*map(re.escape, pack.sandbox.programs), *support(pack).programs)
    return bool(re.search(rf"{_COMMAND_START}({'|'.join(programs)})\b(?![./-])", command))


def _check(event: events.CallFinished) -> Check | None:
    status = event.result.status
    if event.call.name in _SHELLS and status == "ok":
        command = str(event.call.arguments.get("command"))[:2000]
        if _is_refused(event) or not _runs_code(command):
            return None
        return "fail" if event.result.data.get("exit_code") else "pass"
    checks = event.labels.get("juncture") == "verification"
    return (
        status if checks and (status == "pass" or status == "fail" or status == "unknown") else None
    )
