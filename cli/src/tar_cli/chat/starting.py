"""From the command line to a chat: its settings, and the turns that it takes up."""

import os
from pathlib import Path
from typing import Any

from tarloop import Run, Settings, UsageError, interruptible
from tarloop.events import RunResumed

from ..keyboard import discard_typed_input
from ..resuming import resumed_settings
from ..store import find_run, is_own
from .conversation import Conversation
from .turns import Turns


def start(message: str | None, resume: str | None, folder: Path, yes: bool, **options: Any) -> None:
    """Hold a chat until the user leaves.

    Args:
        message: The first thing to say, if any.
        resume: Names the last run of a conversation to take up.
        options: Settings from the command line.

    Raises:
        UsageError: There is no terminal, or the run or the settings are wrong.
    """
    if not (os.isatty(0) and os.isatty(1)):
        raise UsageError(
            "A chat needs a terminal. In a script, use `tarloop run` and `tarloop resume`."
        )
    if resume is None:
        workspace, turns = folder.resolve(), Turns()
        settings = Settings.load(workspace, **options)
    else:
        last = find_run(resume, folder)
        settings = _settings_after(last, folder, **options)
        workspace, turns = Path(last.started.workspace), Turns.ending_with(last, settings.runs_dir)
    try:
        interruptible(Conversation(workspace, settings, turns, yes).hold(message))
    finally:
        discard_typed_input()  # The shell would run it.


def _settings_after(
    last: Run,
    folder: Path,
    model: str | None,
    tools: str | None,
    grammar: str | None,
    **options: Any,
) -> Settings:
    if not is_own(last, folder):
        raise UsageError(
            f"{last.trace} is not the trace of one of your runs, so a chat could not undo its "
            "changes. `tarloop resume` can go on with it."
        )
    if tools or grammar:
        raise UsageError("A conversation keeps its tools and grammar. Leave out those options.")
    later_models = [event.model for event in last.events if isinstance(event, RunResumed)]
    settings = resumed_settings(
        last, folder, model or next(reversed(later_models), None), **options
    )
    if last.started.settings.get("default_tools"):  # They depend on the model, which may change.
        return settings.model_copy(update={"tools": None})
    return settings
