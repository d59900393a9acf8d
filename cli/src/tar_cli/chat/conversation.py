"""What a chat does with each line: begin a turn, steer the one that is going on, or obey it."""

import asyncio
import time
from contextlib import AsyncExitStack
from pathlib import Path

from tarloop import (
    Agent,
    Approval,
    Context,
    NoModel,
    Run,
    Settings,
    TarloopError,
    UsageError,
    explain,
    hookimpl,
)
from tarloop import events as ev

from ..approvals import Approvals
from ..resuming import is_same_provider
from ..session import offer_model
from ..view import View
from .history import History
from .screen import PROMPT, Screen, is_command
from .turns import Turns, diff, gist

_COMMANDS = ("/diff", "/undo", "/model", "/new", "/help", "/quit")
_HELP = """\
/diff [all]          What the last turn with changes did, or all of them
/undo                Put back that turn's changes. Repeat it to go further back
/model [NAME [URL]]  Show the model, or go on with another
/new                 Forget the conversation. Files stay as they are
/quit, Ctrl-D        Leave
Enter                Send. During a turn, the model reads it before its next step
Alt-Enter            A new line
Ctrl-C               Stop the turn, or clear the line
Up, Down, Ctrl-R     Earlier lines. One that starts with a space is not saved"""


class Inbox:
    """The user's messages that the model has yet to read. As a plugin, it delivers them."""

    def __init__(self) -> None:
        self.unread: list[str] = []

    def take(self) -> str:
        """Return them all as one text, and forget them."""
        text, self.unread = "\n".join(self.unread), []
        return text

    def denial(self, approval: Approval) -> str | None:
        """A waiting message may say not to make this very change."""
        return "the user has sent a message since. Read it first." if self.unread else None

    @hookimpl
    async def before_model_request(self, ctx: Context) -> None:
        if self.unread and not ctx.overflow:  # A history that is too long must first shrink.
            await ctx.emit(ev.Told(text=self.take(), source="user"))


class Conversation:
    """One chat. Making it raises `UsageError` if no model can be set up."""

    def __init__(self, workspace: Path, settings: Settings, turns: Turns, yes: bool) -> None:
        self._workspace, self._turns = workspace, turns
        self._history = History(settings.state_dir, workspace)
        self._screen = Screen(self._history, _COMMANDS)
        self._view = View(self._screen.file)
        self._inbox = Inbox()
        self._approvals = Approvals(self._screen.ask, yes, is_attended=True)
        self._approvals.denial = self._inbox.denial
        self._work: asyncio.Task[None] | None = None
        self._services = AsyncExitStack()
        try:
            self._agent = self._new_agent(settings)
        except NoModel as error:
            self._agent = self._new_agent(settings.override(model=offer_model(error)))

    async def hold(self, first: str | None) -> None:
        """Take the user's lines, beginning with `first`, until they leave."""
        async with self._screen.open(), self._services:
            self._greet()
            if first and first.strip():
                self._screen.send(first)
            await self._services.enter_async_context(self._agent)
            try:
                async for line in self._screen.lines():
                    await self._take(line)
            finally:
                if self._work:
                    self._work.cancel()
                    await asyncio.wait([self._work])
                if last := self._turns.last:
                    self._view.note(f"To go on: tarloop chat --resume {last.id}", "dim")

    def _new_agent(self, settings: Settings) -> Agent:
        return Agent(
            workspace=self._workspace,
            settings=settings,
            plugins=[self._inbox],
            approve=self._approve,
            confirm=self._approvals.confirm,
            interactive=True,
        )

    async def _approve(self, approval: Approval) -> bool | str:
        if self._approvals.will_ask:  # A message that is being typed may settle the matter.
            await self._screen.wait_for_empty_line()
        return await self._approvals.approve(approval)

    def _greet(self) -> None:
        self._view.note(f"tarloop chat · {self._model()} · {self._workspace}", "bold")
        self._view.note(
            "/help lists the commands. Ctrl-C stops a turn, and Ctrl-D leaves.\n", "dim"
        )
        if last := self._turns.last:
            self._view.typed(PROMPT, gist(last))
            self._show_ending(last)

    def _model(self) -> str:
        name, url = self._agent.model_name, self._agent.toolbox.settings.base_url
        may_hold_key = url and ("@" in url or "?" in url)
        return f"{name} · {url}" if url and not may_hold_key else name

    async def _take(self, line: str) -> None:
        try:
            if is_command(line):
                await self._obey(*line.split())
            else:
                self._inbox.unread.append(line.strip())
                self._work = self._work or asyncio.create_task(self._answer())
            await self._history.save(line, self._agent.toolbox.context)
        except (TarloopError, OSError) as error:
            self._view.note(f"error: {error}", "red")

    async def _answer(self) -> None:
        """Take turns for as long as a message waits."""
        try:
            while self._inbox.unread and await self._turn(self._inbox.take()):
                pass
        finally:
            self._work = None
            self._screen.give_back(self._inbox.take())

    async def _turn(self, message: str) -> bool:
        """Returns False if it was interrupted, or broke off with an error."""
        view, before, began = View(self._screen.file), self._turns.last, time.monotonic()

        def watch(event: ev.Event) -> None:
            is_own_words = isinstance(event, ev.Told) and event.source == "user"
            if not (is_own_words or isinstance(event, ev.RunStarted | ev.RunResumed | ev.Recalled)):
                view.show(event)

        def status() -> str:
            waiting = " · your message waits for the next step" * bool(self._inbox.unread)
            return f"{view.activity} · {time.monotonic() - began:.0f} s{waiting}"

        try:
            with self._screen.working(status):
                await self._turns.take(self._agent, message, watch)
        except Exception as error:  # The conversation outlasts even a plugin's fault.
            cause = str(error) if isinstance(error, TarloopError) else explain(error)
            self._view.note(f"error: {self._agent.toolbox.context.scrub(cause)}", "red")
            return False
        finally:
            if (run := self._turns.last) and run is not before:
                self._show_ending(run)
            else:
                self._inbox.unread.insert(0, message)
        return True

    def _show_ending(self, run: Run) -> None:
        remarks = []
        if self._turns.is_open:
            remarks.append("Your next message goes on with this turn. /undo puts its changes back.")
        elif run.changed and (doubtful := self._doubtful_before(run)):
            remarks.append(
                f"This receipt is for this turn alone. Not verified before it: {doubtful}. "
                "`tarloop verify` judges all the changes together."
            )
        self._view.turn_ending(run, remarks)

    def _doubtful_before(self, run: Run) -> str:
        earlier = (one for one in self._turns.standing if one is not run)
        return ", ".join(f'"{gist(one)}"' for one in earlier if one.outcome != "verified")

    async def _obey(self, command: str, *words: str) -> None:
        if self._work and command in ("/diff", "/undo", "/new") + ("/model",) * bool(words):
            raise UsageError(f"{command} must wait until the turn ends. Ctrl-C stops it.")
        match command, words:
            case "/diff", () | ("all",):
                turns = self._turns.standing[0 if words else -1 :]
                self._view.preview(await diff(self._agent.toolbox.context, turns) or "No changes.")
            case "/undo", ():
                self._view.note(await self._turns.undo(self._agent.toolbox))
            case "/model", () | (_,) | (_, _):
                if words:
                    await self._switch_model(*words)
                self._view.note(f"The model is {self._model()}")
            case "/new", ():
                self._turns = Turns()
                self._view.note("This is a new conversation.")
            case "/help", ():
                self._view.note(_HELP)
            case "/quit" | "/exit", ():
                self._screen.leave()
            case _:
                raise UsageError(
                    f"There is no command {' '.join([command, *words])!r}. /help lists them. "
                    "To send it to the model, put a space before it."
                )

    async def _switch_model(self, name: str, url: str | None = None) -> None:
        """If the new model cannot be set up, the old one stays."""
        old = self._agent
        if not url and is_same_provider(name, old.model_name):
            url = old.toolbox.settings.base_url
        elif not url:  # The old address must not get the new provider's key.
            url = Settings.load(self._workspace, model=name).base_url
        new = self._new_agent(
            old.toolbox.settings.model_copy(update={"model": name, "base_url": url})
        )
        for secret in old.toolbox.secrets:
            new.toolbox.add_secret(secret)
        await self._services.aclose()
        self._agent = new
        await self._services.enter_async_context(new)
