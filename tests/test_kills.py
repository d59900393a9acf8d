"""A run that is killed at any moment leaves a readable trace, whole files and no process."""

import compileall
import os
import random
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from environments import make_pytest_environment

from tarloop import Run

KILLS = int(os.environ.get("KILLS", "4"))
FILLER = "# filler\n" * 20_000
TEST = """
import subprocess, sys, time

def test_with_a_child():
    subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"], start_new_session=True)
    time.sleep(0.1)
"""


def bump(number):
    edits = [
        {"path": p, "old": f"N = {number}\n", "new": f"N = {number + 1}\n"}
        for p in ("a.py", "b.py")
    ]
    return "edit", {"edits": edits}


def processes_in(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (
                str(folder)
                in f"{(process / 'cwd').readlink()} {(process / 'cmdline').read_bytes()}"
            ):
                found.append((process / "cmdline").read_bytes())
    return found


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def test_a_killed_run_is_whole_and_resumes(tarloop, chat_server, tmp_path, monkeypatch):
    site = make_pytest_environment(tmp_path / "environment")
    compileall.compile_dir(site, quiet=1)  # Or each project's first run would compile pytest.
    monkeypatch.setenv("TARLOOP_TOOLCHAINS__PYTHON", str(tmp_path / "environment"))
    server = chat_server(bump(0), bump(1), ("tr", {}), bump(2), "Done.")
    dice, cut_short = random.Random(7), 0
    for number in range(KILLS):
        tarloop.folder, trace = tmp_path / f"project{number}", tmp_path / f"trace{number}"
        tarloop.folder.mkdir()
        files = [tarloop.folder / "a.py", tarloop.folder / "b.py"]
        for file in files:
            file.write_text(f"N = 0\n{FILLER}")
        (tarloop.folder / "test_it.py").write_text(TEST)
        words = ["run", "Count", *server.flags, "--yes", "--tools", "edit,tr", "--trace", trace]
        moment = len(server.requests) + dice.randint(1, 5)
        with tarloop.start(*words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            wait_until(lambda moment=moment: len(server.requests) >= moment)
            time.sleep(dice.random() ** 3 * 0.4)
            process.kill()
        wait_until(lambda: not processes_in(tarloop.folder))
        for file in files:
            assert file.read_text() in [f"N = {n}\n{FILLER}" for n in range(4)]
        if not Run.load(trace).finished:
            cut_short += 1
            _, run = tarloop.json("resume", trace, "--yes")
            assert run["answer"] == "Done."
        assert files[0].read_text() == files[1].read_text()
        assert tarloop("undo", trace).returncode == 0
        assert [file.read_text() for file in files] == [f"N = 0\n{FILLER}"] * 2
        assert sorted(os.listdir(tarloop.folder)) == ["a.py", "b.py", "test_it.py"]
    assert cut_short >= KILLS / 2
