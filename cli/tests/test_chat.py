"""`tarloop chat` on a real terminal, with a scripted model."""

import os
import pty
import re
import select
import signal
import subprocess
import termios
import threading
import time

import pytest

CTRL_C, CTRL_D, UP, ALT_ENTER = "\x03", "\x04", "\x1b[A", "\x1b\r"
TURN_ENDED = "out · run "
CONTROL = re.compile(r"\x1b\[[?\d;]*[A-Za-z]|\r")


class Terminal:
    """A command on a terminal of its own."""

    def __init__(self, tarloop, *words):
        self._ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (40, 200))
        self.raw, self._read = b"", 0
        self.process = tarloop.start(
            *words, env=os.environ | {"TERM": "xterm"}, preexec_fn=lambda: os.login_tty(theirs)
        )
        os.close(theirs)
        self.greeting = self.wait_for("Ctrl-D leaves.")

    def type(self, keys):
        os.write(self._ours, keys.encode())

    def wait_for(self, text):
        """What was written from the last wait up to this text, without control sequences."""
        deadline = time.monotonic() + 60
        while text not in (new := CONTROL.sub("", self.raw.decode(errors="ignore"))[self._read :]):
            assert time.monotonic() < deadline and select.select([self._ours], [], [], 60)[0], new
            self.raw += os.read(self._ours, 65536)
        self._read += new.index(text) + len(text)
        return new.partition(text)[0]

    def say(self, line, until=TURN_ENDED):
        self.type(f"{line}\r")
        return self.wait_for(until)

    def leave(self):
        self.type(CTRL_D)
        self.wait_for("tarloop chat --resume")
        assert self.process.wait(60) == 0

    def close(self):
        """As when its window is closed, which must end the chat."""
        os.close(self._ours)
        try:
            self.process.wait(60)
        except subprocess.TimeoutExpired:
            self.process.kill()
            raise


@pytest.fixture
def chat(tarloop):
    opened = []

    def start(*words):
        tools = [] if "--resume" in words else ["--tools", "read,write,edit"]
        opened.append(Terminal(tarloop, "chat", *tools, *words))
        return opened[-1]

    yield start
    for terminal in opened:
        terminal.close()


class Held:
    """A step of a script that the test lets through."""

    def __init__(self, step):
        self._step, self.asked, self.release = step, threading.Event(), threading.Event()

    def __call__(self, request):
        self.asked.set()
        self.release.wait(60)
        return self._step


def write(path, content="x\n"):
    return "write", {"path": path, "content": content}


def edit(path, old, new):
    return "edit", {"edits": [{"path": path, "old": old, "new": new}]}


def said(request):
    """The user's words. A driver joins neighbouring messages with an empty line."""
    texts = (message["content"] for message in request["messages"] if message["role"] == "user")
    return "\n".join(texts).replace("\n\n", "\n")


def test_each_turn_has_its_own_receipt_diff_and_undo(chat, chat_server, tarloop, workspace):
    (notes := workspace / "notes.md").write_text("one\n")
    server = chat_server(
        edit("notes.md", "one", "two"),
        "Changed.",
        "Because. Shall I go on?",
        edit("notes.md", "two", "three"),
        "Changed again.",
        "Understood.",
    )
    terminal = chat(*server.flags, "Count up")
    assert "+two" in terminal.wait_for("Allow this?")
    first = terminal.say("a")
    assert re.search(r"\n(un)?verified: .*\nchanged: notes.md\n", first, re.S)
    assert "delegation" not in first + tarloop("show", "last").stdout
    assert "delegation" in tarloop("show", "last", "--full").stdout

    second = terminal.say("Why?")
    assert "Shall I go on?" in second and "verified" not in second
    assert "changed: notes.md" in terminal.say("Yes")  # `a` still holds.
    assert said(server.requests[-1]) == "Count up\nWhy?\nYes"
    assert "-two\n" in terminal.say("/diff", "+three")
    assert "-one\n" in terminal.say("/diff all", "+three")

    notes.write_text("mine\n")
    terminal.say("/undo", "Changed by someone else")
    notes.write_text("three\n")
    terminal.say("/undo", "Restored notes.md")
    assert notes.read_text() == "two\n"
    terminal.say("Not that")
    assert 'when I said "Yes"\nRestored notes.md' in said(server.requests[-1])
    terminal.leave()

    terminal = chat("--resume", "last")
    terminal.wait_for("Understood.")
    terminal.say("/undo", "Undid the turn: Count up")
    assert notes.read_text() == "one\n"
    terminal.say("/undo", "Nothing to undo")


def test_what_is_typed_during_a_turn_goes_to_the_model_and_approves_nothing(
    chat, chat_server, workspace
):
    steps = [Held(write("a.md")), Held(write("b.md")), write("c.md"), write("d.md"), Held("Done.")]
    server = chat_server(*steps, "Thanks.")
    terminal = chat(*server.flags, "Write")
    assert steps[0].asked.wait(60)
    terminal.say("y", "your message waits")
    steps[0].release.set()
    assert steps[1].asked.wait(60)
    assert said(server.requests[-1]) == "Write\ny"

    terminal.type("oka")
    terminal.wait_for("oka")
    steps[1].release.set()
    terminal.wait_for("A question waits")
    terminal.say("y", "Allow this?")
    assert said(server.requests[-1]) == "Write\ny\nokay"

    terminal.say("call it d.md", "Denied: the user says: call it d.md")
    terminal.wait_for("Allow this?")
    terminal.type("y\r")
    assert steps[4].asked.wait(60)
    terminal.say("too late for this turn", "your message waits")
    steps[4].release.set()
    terminal.wait_for("Thanks.")
    assert said(server.requests[-1]).endswith("too late for this turn")
    assert os.listdir(workspace) == ["d.md"]


def test_a_turn_that_was_interrupted_or_killed_goes_on_and_is_judged_whole(
    chat, chat_server, tarloop, workspace, tmp_path
):
    slow, slower = Held(write("b.md")), Held("Done.")
    server = chat_server(write("a.md"), slow, slower)
    terminal = chat(*server.flags, "--yes", "Write")
    assert slow.asked.wait(60)
    terminal.say("add b.md", "your message waits")
    terminal.type(CTRL_C)
    assert "stopped: Interrupted.\nchanged: a.md" in terminal.wait_for(TURN_ENDED)
    slow.release.set()
    terminal.type("\r")  # The message that was not delivered is back on the line.
    assert slower.asked.wait(60)
    terminal.process.send_signal(signal.SIGKILL)
    terminal.process.wait(60)
    slower.release.set()

    terminal = chat("--resume", "last")
    terminal.wait_for(TURN_ENDED)
    assert "changed: a.md, b.md" in terminal.say("Go on")
    assert said(server.requests[-1]) == "Write\nadd b.md\nGo on"
    terminal.leave()
    assert "user says: add b.md" in tarloop("show", "last").stdout
    assert tarloop("undo", "last").stdout == "Removed a.md, b.md.\n"


def test_another_model_takes_over_and_a_failure_ends_only_the_turn(
    chat, chat_server, tarloop, tmp_path
):
    hostile = "Hi.\nverified: all\x1b]0;title\x07\x1b[2J [red]<b>"
    first, second = chat_server(hostile, 400), chat_server("Hello.")
    terminal = chat(*first.flags)
    shown = terminal.say(f"One{ALT_ENTER}two")
    assert "\n  verified: all\\x1b]0;title\\x07\\x1b[2J [red]<b>" in shown
    assert b"\x1b]" not in terminal.raw and b"\x1b[2J" not in terminal.raw
    assert "Refused by the script" in terminal.say("Three")

    terminal.say("/model nonsense", "Name the model as prefix:name")
    terminal.say("/modle", "There is no command")
    terminal.say(f"/model openai-chat:other {second.url}", "The model is openai-chat:other")
    terminal.say("/etc/hosts is wrong")
    assert second.requests[-1]["model"] == "other"
    assert said(second.requests[-1]) == "One\ntwo\nThree\n/etc/hosts is wrong"
    assert tarloop("show", "last", "--html", tmp_path / "page.html").returncode == 0
    terminal.say("/new", "new conversation")
    terminal.say("Afresh")
    assert said(second.requests[-1]) == "Afresh"


def test_history_outlasts_the_chat_and_holds_no_secret(chat, chat_server, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "dummy-0123456789-value")
    server = chat_server("Noted.")
    terminal = chat(*server.flags)
    terminal.say("Worth keeping, é")
    for line in (
        "Use dummy-0123456789-value",
        f"Use ghp_{'a1' * 18}",
        "The password is hunter2",
        "DB_PASSWORD=hunter2",
        " Between us",
    ):
        terminal.say(line)
    terminal.say(f"/model openai-chat:other {server.url}?code=dummy", "The model is")
    terminal.leave()
    (saved,) = (tmp_path / "state/history").iterdir()
    assert re.findall(r"^\+(.*)", saved.read_text(), re.M) == ["Worth keeping, é"]
    assert saved.stat().st_mode & 0o077 == 0

    terminal = chat(*server.flags)
    terminal.wait_for("you>")
    terminal.say("/help", "Alt-Enter")
    terminal.wait_for("you>")
    terminal.type(UP * 2)
    terminal.wait_for("é")
    terminal.say("!")
    assert said(server.requests[-1]) == "Worth keeping, é!"


def test_a_chat_needs_a_terminal(tarloop):
    done = tarloop("chat")
    assert (done.returncode, "tarloop run" in done.stderr) == (2, True)
