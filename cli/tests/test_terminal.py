"""Keys that are pressed at the wrong moment, in a real shell on a real terminal."""

import os
import pty
import select
import shlex
import subprocess
import threading

import pytest

WRITE = ("write", {"path": "new.txt", "content": "x"})


class Shell:
    """An interactive bash with job control, whose commands run in `folder`."""

    def __init__(self, folder):
        self._ours, theirs = pty.openpty()
        self._unread = ""
        self._process = subprocess.Popen(
            ["setsid", "--ctty", "bash", "--norc", "-i"],
            cwd=folder,
            env=os.environ | {"PS1": "prompt> ", "TERM": "xterm", "HISTFILE": ""},
            **dict.fromkeys(["stdin", "stdout", "stderr"], theirs),
        )
        os.close(theirs)
        self.wait_for("prompt> ")

    def type(self, keys):
        os.write(self._ours, keys.encode())

    def wait_for(self, text):
        """The screen from the last wait up to this text."""
        while text not in self._unread:
            assert select.select([self._ours], [], [], 60)[0], self._unread
            self._unread += os.read(self._ours, 4096).decode(errors="replace")
        screen, _, self._unread = self._unread.partition(text)
        return screen

    def catch_up(self):
        """Wait until the shell has run all that it was given."""
        self.type("\necho caught' 'up\n")
        self.wait_for("caught up")

    def close(self):
        os.close(self._ours)
        self._process.wait(60)


@pytest.fixture
def shell(workspace):
    yield (shell := Shell(workspace))
    shell.close()


@pytest.fixture
def slow_run(tarloop, chat_server):
    """Gives a command line, and two events: the model was asked, and it may reply."""

    def make(first_step, task="Go"):
        asked, release = threading.Event(), threading.Event()
        server = chat_server(lambda _: asked.set() or (release.wait(60) and first_step), "Done.")
        return shlex.join([tarloop.path, "run", task, *server.flags]), asked, release

    return make


pytestmark = pytest.mark.needs("bash", "setsid")


@pytest.mark.parametrize(
    ("form", "task", "reply", "keys"),
    [
        ("{}", "Go", "Done.", "touch typed\n"),
        ("{}", "Go", "Done.", "touch typed"),
        ("{}", "Go", 400, "touch typed\n"),
        ("echo Go | {} --json | cat", "-", "Done.", "touch typed\n"),
    ],
)
def test_what_is_typed_during_a_run_never_reaches_the_shell(
    shell, slow_run, workspace, form, task, reply, keys
):
    command, asked, release = slow_run(reply, task)
    shell.type(form.format(command) + "\n")
    assert asked.wait(60)
    shell.type(keys)
    shell.wait_for("touch typed")
    release.set()
    assert ("was dropped" in shell.wait_for("prompt> ")) == keys.endswith("\n")
    shell.catch_up()
    assert os.listdir(workspace) == []


def test_what_is_typed_during_a_run_answers_no_later_question(shell, slow_run, workspace):
    command, asked, release = slow_run(WRITE)
    shell.type(command + "\n")
    assert asked.wait(60)
    shell.type("yes\n")
    shell.wait_for("yes")
    release.set()
    shell.wait_for("Allow this?")
    shell.type("n\n")
    assert "stopped" in shell.wait_for("prompt> ")
    assert os.listdir(workspace) == []


def test_a_run_in_the_background_ends_and_takes_no_keys(shell, slow_run, workspace):
    command, asked, release = slow_run("Done.")
    shell.type(f"{command} >/dev/null & wait $!; echo code=$?\n")
    assert asked.wait(60)
    shell.type("touch typed\n")
    shell.wait_for("touch typed")
    release.set()
    shell.wait_for("code=0")
    shell.catch_up()
    assert os.listdir(workspace) == ["typed"]


CTRL_C_ON_IMPORT = """
import os, signal, sys

def press(event, details):
    if event == "import" and details[0] == os.environ["PRESS_AT"]:
        signal.raise_signal(signal.SIGINT)

sys.addaudithook(press)
"""


@pytest.mark.parametrize("module", ["typer", "tar_cli.telemetry", "pydantic", "rich.console"])
def test_ctrl_c_during_start_up_exits_quietly(tarloop, chat_server, tmp_path, monkeypatch, module):
    (tmp_path / "sitecustomize.py").write_text(CTRL_C_ON_IMPORT)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("PRESS_AT", module)
    done = tarloop("run", "Go", *chat_server("Done.").flags)
    assert (done.returncode, done.stdout, done.stderr.strip()) == (130, "", "")
