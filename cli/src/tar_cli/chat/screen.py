"""The terminal during a chat: a line that can always be edited, and all output above it."""

import asyncio
import io
import os
import re
import sys
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import (
    asynccontextmanager,
    contextmanager,
    redirect_stderr,
    redirect_stdout,
    suppress,
)
from typing import TextIO, cast

from prompt_toolkit import PromptSession
from prompt_toolkit.application import run_in_terminal
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.enums import DEFAULT_BUFFER
from prompt_toolkit.filters import has_focus
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.history import History
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.output.vt100 import Vt100_Output
from prompt_toolkit.shortcuts import CompleteStyle

from ..view import View

PROMPT = "you> "
_COMMAND = re.compile(r"/[a-z]+(?:\s|$)")
_TICK_S = 0.1
_PATIENCE_S = 2
"""After this long, another Ctrl-C no longer waits for a turn to stop in good order."""


def is_command(line: str) -> bool:
    """Whether a line is meant for the chat itself. A path such as `/etc/hosts` is not."""
    return bool(_COMMAND.match(line))


class _Output(io.TextIOBase):
    """Holds what any thread writes, until it can be put above the prompt."""

    def __init__(self) -> None:
        self.pieces: deque[str] = deque()
        self.on_write: Callable[[], object] = lambda: None

    def write(self, text: str) -> int:
        self.pieces.append(text)
        self.on_write()
        return len(text)

    def isatty(self) -> bool:
        return True


class Screen:
    """Use it as `async with screen.open()`.

    Args:
        commands: What Tab completes.
    """

    def __init__(self, history: History, commands: Iterable[str]) -> None:
        self._output = _Output()
        self.file = cast(TextIO, self._output)
        """What is written here appears above the prompt."""
        self._view = View(self.file)
        self._lines: asyncio.Queue[str] = asyncio.Queue()
        self._question = ""
        self._reply: asyncio.Future[str] | None = None
        self._asking = asyncio.Lock()
        self._is_held_up = False
        self._work: asyncio.Task[object] | None = None
        self._describe: Callable[[], str] = str
        self._stopped_at = 0.0
        self._terminal = Vt100_Output.from_pty(sys.stdout, term=os.environ.get("TERM"))
        self._terminal.enable_cpr = False  # Only menus need it, and a late reply reaches the shell.
        self._session: PromptSession[None] = PromptSession(
            self._prompt,
            output=self._terminal,
            history=history,
            key_bindings=self._keys(),
            completer=WordCompleter(list(commands), sentence=True),
            complete_style=CompleteStyle.READLINE_LIKE,
            complete_while_typing=False,
            enable_suspend=True,
            erase_when_done=True,
        )
        self._buffer = self._session.default_buffer

    @asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        """Take over the terminal, standard output and standard error, and give them back."""
        loop = asyncio.get_running_loop()
        self._output.on_write = lambda: loop.call_soon_threadsafe(self._paint)
        editing = asyncio.create_task(self._edit())
        try:
            with redirect_stdout(self.file), redirect_stderr(self.file):
                yield
        finally:
            editing.cancel()
            await asyncio.gather(editing, return_exceptions=True)
            self._output.on_write = lambda: None
            self._paint()

    async def lines(self) -> AsyncIterator[str]:
        """Yield each line that the user sends, other than replies to `ask`, until Ctrl-D."""
        with suppress(asyncio.QueueShutDown):
            while True:
                yield await self._lines.get()

    def send(self, line: str) -> None:
        """Act as if the user had typed this line."""
        self._view.typed(PROMPT, line)
        self._lines.put_nowait(line)

    def leave(self) -> None:
        """End `lines`."""
        self._lines.shutdown(immediate=True)

    def give_back(self, text: str) -> None:
        """Put a message that was not delivered before whatever is being typed."""
        self._buffer.document = Document("\n".join(filter(None, [text, self._buffer.text])))

    @contextmanager
    def working(self, describe: Callable[[], str]) -> Iterator[None]:
        """Meanwhile, show what `describe` gives above the prompt. Ctrl-C cancels this task."""

        async def tick() -> None:
            while True:
                self._session.app.invalidate()
                await asyncio.sleep(_TICK_S)

        self._work, self._describe = asyncio.current_task(), describe
        ticking = asyncio.create_task(tick())
        try:
            yield
        finally:
            ticking.cancel()
            self._work = None
            self._session.app.invalidate()

    async def wait_for_empty_line(self) -> None:
        """Return once the user is not in the middle of a line, and what they sent has been taken.

        Otherwise the rest of a message could pass for the reply to a question.
        """
        try:
            while True:
                was_empty = not self._buffer.text
                await asyncio.sleep(_TICK_S / 2)  # Keys that are on their way are read meanwhile.
                self._is_held_up = bool(self._buffer.text)
                if was_empty and not self._is_held_up and self._lines.empty():
                    return
        finally:
            self._is_held_up = False

    async def ask(self, show: Callable[[View], None], question: str) -> str:
        """Show a matter and a question about it, and return the line that is typed after that."""
        async with self._asking:
            show(self._view)
            await self.wait_for_empty_line()
            self._question, self._reply = question, asyncio.get_running_loop().create_future()
            self._session.app.invalidate()
            try:
                return await self._reply
            finally:
                self._question, self._reply = "", None

    async def _edit(self) -> None:
        try:
            with suppress(EOFError):
                await self._session.prompt_async(set_exception_handler=False)
        finally:
            self._lines.shutdown()

    def _paint(self) -> None:
        """Put the waiting output where the prompt is, and draw the prompt below it.

        Not with `patch_stdout`: that leaves raw mode meanwhile, which garbles or loses keys.
        """
        app, pieces = self._session.app, self._output.pieces
        if not (text := "".join(pieces.popleft() for _ in range(len(pieces)))):
            return
        with suppress(OSError):  # The terminal was closed, and the chat is about to end.
            if app.is_running:
                app.renderer.erase()
            self._terminal.write_raw(text.removesuffix("\n") + "\n")
            self._terminal.flush()
            if app.is_running:
                app.renderer.render(app, app.layout)
                app.invalidate()

    def _prompt(self) -> StyleAndTextTuples:
        if self._question:
            return [("bold", self._question)]
        if not self._work:
            return [("bold", PROMPT)]
        if self._work.cancelling():
            style, status = "ansiyellow", "stopping"
        elif self._is_held_up:
            style, status = "ansiyellow", "A question waits. Send or clear your line to see it."
        else:
            style, status = "ansibrightblack", self._describe()
        room = max(10, self._terminal.get_size().columns - 2)
        return [(style, f"{status[-room:]}\n"), ("bold", PROMPT)]

    def _keys(self) -> KeyBindings:
        keys, editing = KeyBindings(), has_focus(DEFAULT_BUFFER)
        keys.add("enter", filter=editing)(lambda _: self._enter())
        keys.add("escape", "enter", filter=editing)(lambda _: self._buffer.insert_text("\n"))
        keys.add("c-c", filter=editing)(lambda _: self._interrupt())
        keys.add("<sigint>")(lambda _: self._interrupt())
        return keys

    def _enter(self) -> None:
        line, reply = self._buffer.text, self._reply
        if reply and not reply.done() and not is_command(line):
            self._buffer.reset()
            self._view.typed(self._question, line)
            reply.set_result(line)
        else:
            self._buffer.reset(append_to_history=True)
            if line.strip():
                self.send(line)

    def _interrupt(self) -> None:
        if self._work and not self._work.cancelling():
            self._work.cancel()
            self._stopped_at = time.monotonic()
        elif self._work:
            if time.monotonic() - self._stopped_at > _PATIENCE_S:
                run_in_terminal(lambda: os._exit(130))
        elif self._buffer.text:
            self._buffer.reset()
        else:
            self._view.note("To leave, press Ctrl-D.", "dim")
