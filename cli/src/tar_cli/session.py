"""A run at the terminal: choosing its model, putting its questions, and reporting how it ended."""

import atexit
import json
import os
import sys
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NoReturn

import typer

from tarloop import (
    Agent,
    Model,
    NoModel,
    Run,
    Settings,
    UsageError,
    exit_code,
    in_thread,
    interruptible,
)
from tarloop.events import Event, RunStarted

from .approvals import Approvals
from .keyboard import discard_typed_input, read_line
from .view import View

_SET_UP = """\
Choose a model in one of these ways:
  export ANTHROPIC_API_KEY=...      or OPENAI_API_KEY, or GEMINI_API_KEY
  --model azure:NAME                or bedrock:NAME, or vertex:NAME, with your cloud login
  --model ollama:NAME               a local Ollama
  --model openai-chat:NAME --base-url URL      any Chat Completions server
  --model local:                    the embedded model, with the `local` extra
To keep a choice, write model = "..." in {file}"""


class Session:
    def __init__(self, yes: bool, as_json: bool, trace: Path | None = None) -> None:
        self.approvals = Approvals(self._reply_to, yes, is_attended=not (yes or as_json))
        self._as_json = as_json
        self._trace = trace
        self._begun = False
        self._runs = Path()
        self._view = View(sys.stderr, live=True)
        atexit.register(_keep_typing_from_the_shell)

    def agent(self, model: str | Model | None, folder: Path, settings: Settings) -> Agent:
        self._runs = settings.runs_dir
        try:
            with redirect_stdout(sys.stderr):  # A plugin may print as it is imported.
                return Agent(
                    model,
                    workspace=folder,
                    settings=settings,
                    approve=self.approvals.approver(),
                    confirm=self.approvals.confirm,
                )
        except NoModel as error:
            return self.agent(offer_model(error), folder, settings)

    def watch(self, event: Event) -> None:
        if isinstance(event, RunStarted):
            self._trace = self._runs / f"{event.id}.jsonl"
        self._begun = True
        self._view.show(event)

    def finish(
        self,
        work: Coroutine[Any, Any, Run],
        compare: Callable[[Run], list[dict[str, Any]]] | None = None,
    ) -> NoReturn:
        try:
            run = interruptible(work)
        finally:
            self._view.rest()
        if run is None:
            if self._trace is None or not self._begun:
                raise typer.Exit(exit_code("stopped"))
            run = Run.load(self._trace)
        extra = {"differences": compare(run)} if compare else {}
        if self._as_json:
            print(json.dumps(run.summary() | extra))
        else:
            out = View(sys.stdout)
            if compare:
                out.differences(extra["differences"])
            out.ending(run)
        is_allowed = bool(run.finished and run.finished.data.get("allowed") is True)
        raise typer.Exit(exit_code(run.outcome, is_allowed))

    async def _reply_to(self, show: Callable[[View], None], question: str) -> str:
        with _terminal(self._view) as view:
            show(view)
            _ask(view, question)
        return await in_thread(read_line)


def offer_model(missing: NoModel) -> str:
    """Return the embedded model's name if the user wants it. Raises `UsageError` otherwise."""
    if os.isatty(0) and find_spec("tar_models"):
        from tar_models.local import DEFAULT_MODEL, DEFAULT_SIZE

        offer = f"Download {DEFAULT_MODEL} ({DEFAULT_SIZE}) and run it here?"
        with _terminal(View(sys.stderr)) as view:
            _ask(view, f"No model is set up. {offer} [y/N] ")
        if read_line().strip().lower() in ("y", "yes"):
            return "local:"
    raise UsageError(f"{missing}\n{_SET_UP.format(file=Settings.user_file())}") from None


@contextmanager
def _terminal(usual: View) -> Iterator[View]:
    """Where a question is seen, even if standard error goes to a file."""
    if sys.stderr.isatty():
        yield usual
    else:
        handle = os.open(os.ttyname(0), os.O_WRONLY | os.O_NOCTTY)
        with open(handle, "w", errors="backslashreplace") as screen:
            yield View(screen)


def _ask(view: View, question: str) -> None:
    discard_typed_input()  # What was typed before the question shows is no answer to it.
    view.ask(question)


def _keep_typing_from_the_shell() -> None:
    """A user may type a message for the model during a run. The shell would run it as a command."""
    if discard_typed_input():
        print(
            "What you typed during the run was dropped. "
            'To tell the model: tarloop resume last "MESSAGE"',
            file=sys.stderr,
        )
