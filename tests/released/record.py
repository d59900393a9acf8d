"""Records what a release of tarloop stores, as fixtures for tests/test_released.py.

    python tests/released/record.py RELEASE_CHECKOUT VERSION

The checkout must be installed in its own `.venv`. Everything is made under /tmp/example, so that
the fixtures name no private path. The tests move it elsewhere. A folder that was recorded is never
edited or recorded again: it stands for files that users already have.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

from cookiecutter.main import cookiecutter

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))
from chat_server import ChatServer

HOME = Path("/tmp/example")
RELEASE, VERSION = Path(sys.argv[1]).resolve(), sys.argv[2]
TARLOOP = str(RELEASE / ".venv/bin/tarloop")

BROKEN = "exports.total = (prices) => prices.reduce((sum, price) => sum - price, 0);\n"
FIXED = BROKEN.replace("sum - price", "sum + price")
PACKAGE = '{"scripts": {"test": "node --test"}}\n'
TEST = """\
const test = require("node:test"), { equal } = require("node:assert"), fs = require("node:fs");
const { total } = require("./shop.js");
test("nothing costs nothing", () => equal(total([]), 0));
"""
ADDS_UP = 'test("prices add up", () => equal(total([1, 2]), 3));\n'
WRITES = 'test("writes", () => fs.writeFileSync("receipt.txt", "written by a test\\n"));\n'
WAITS = 'test("waits", () => new Promise((done) => setTimeout(done, 60000)));\n'
FIX = "edit", {"edits": [{"path": "shop.js", "old": "sum - price", "new": "sum + price"}]}
NOTES = "write", {"path": "docs/notes.md", "content": "Prices add up.\n"}

USER_SETTINGS = """\
model = "openai-chat:scripted"
max_steps = 30
max_seconds = 900
max_result_chars = 20000

[guard]
secret_variables = ["MY_GATEWAY_0"]
redact_patterns = ["acme_[a-z0-9]{32}"]

[projects."/tmp/example/settings/workspace".sandbox]
ports = [5432]
"""
TASK = """\
description = "total([1, 2]) is -3. Fix it."
category = "repair"
language = "javascript"

[codebase]
folder = "code"

[solution]
folder = "solution"

[verification]
folder = "hidden"
select = ["hidden.test.js"]
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def shop(name, tests=""):
    files = {"package.json": PACKAGE, "shop.js": BROKEN, "shop.test.js": TEST + ADDS_UP + tests}
    return write(HOME / "workspaces" / name, files)


@contextmanager
def model(*steps):
    with ChatServer(steps) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.flags
        server.shutdown()


def tarloop(*words):
    subprocess.run([TARLOOP, *map(str, words)], cwd=HOME, check=True)


def start_run(folder, flags):
    return subprocess.Popen([TARLOOP, "run", "Fix the total", "--yes", *flags], cwd=folder)


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def record_runs():
    with model(("tr", {}), FIX, NOTES, "The sign was wrong.") as flags:
        start_run(shop("finished"), flags).wait()
    with model(FIX, ("tr", {}), "The sign was wrong.") as flags:
        start_run(shop("test-wrote", WRITES), flags).wait()

    asked = threading.Event()
    with model(FIX, lambda _: asked.set() or time.sleep(60)) as flags:
        process = start_run(shop("interrupted"), flags)
        wait_for(asked.is_set)
        process.send_signal(signal.SIGINT)
        process.wait()

    with model(FIX, ("tr", {})) as flags:
        process = start_run(folder := shop("killed", WRITES + WAITS), flags)
        wait_for((folder / "receipt.txt").exists)
        process.kill()
        process.wait()


def record_mcp_journal():
    client = {"name": "example", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    messages = [
        {"id": 0, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
    ]
    for number, (name, arguments) in enumerate([("read", {"path": "shop.js"}), FIX], 1):
        params = {"name": name, "arguments": arguments}
        messages.append({"id": number, "method": "tools/call", "params": params})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([TARLOOP, "mcp"], cwd=shop("served"), text=True, **pipes) as server:
        for message in messages:
            print(json.dumps({"jsonrpc": "2.0"} | message), file=server.stdin, flush=True)
            if "id" in message:
                print(server.stdout.readline()[:200])


def record_evaluation():
    code = {"package.json": PACKAGE, "shop.js": BROKEN, "shop.test.js": TEST}
    folder = write(HOME / "tasks/toml/total", {"task.toml": TASK})
    write(folder / "code", code)
    write(folder / "solution", {"shop.js": FIXED})
    write(folder / "hidden", {"hidden.test.js": TEST + ADDS_UP})
    line = {
        "format": 1,
        "id": "total-in-a-line",
        "description": "total([1, 2]) is -3. Fix it.",
        "category": "repair",
        "language": "javascript",
        "codebase": {"files": code},
        "solution": {"files": {"shop.js": FIXED}},
        "verification": {"files": {"hidden.test.js": TEST + ADDS_UP}},
    }
    write(HOME / "tasks/lines", {"tasks.jsonl": json.dumps(line) + "\n"})
    with model(FIX, "Status: solved") as flags:
        choices = ["--strategies", "reference,empty,tar", "--seeds", 1, "--yes"]
        tarloop("eval", HOME / "tasks/toml", *flags, *choices, "--out", HOME / "results")


def record_manifest():
    folder = write(HOME / "history", {"package.json": PACKAGE})

    def git(*words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *identity, *words], cwd=folder, check=True)

    git("init", "-q", "-b", "main")
    for message, code, tests in [("Start", BROKEN, TEST), ("Fix the total", FIXED, TEST + ADDS_UP)]:
        write(folder, {"shop.js": code, "shop.test.js": tests})
        git("add", ".")
        git("commit", "-q", "-m", message)
    tarloop("mine", folder, "--out", HOME / "mined/manifest.jsonl")
    git("bundle", "create", str(HOME / "mined/history.bundle"), "HEAD", "main")


def record_settings():
    files = {
        "config.toml": USER_SETTINGS,
        "workspace/tarloop.toml": "max_steps = 20\n\n[tr]\ntimeout_s = 90\n",
        "workspace/pyproject.toml": '[tool.tarloop]\ngrammar = "text"\n',
    }
    folder = write(HOME / "settings", files)
    variables = os.environ | {"TARLOOP_CONFIG": str(folder / "config.toml")}
    subprocess.run([TARLOOP, "tools"], cwd=folder / "workspace", env=variables, check=True)


def record_plugin():
    template, config = str(RELEASE / "cookiecutter-tool"), {"replay_dir": str(HOME / "replay")}
    cookiecutter(template, no_input=True, output_dir=HOME / "plugin", default_config=config)


if __name__ == "__main__":
    HOME.mkdir()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    os.environ["TARLOOP_CONFIG"] = str(HOME / "config.toml")
    os.environ["TARLOOP_STATE_DIR"] = str(HOME / "state")
    os.environ["TARLOOP_CACHE_DIR"] = str(HOME / "cache")
    record_runs()
    record_mcp_journal()
    record_evaluation()
    record_manifest()
    record_settings()
    record_plugin()
    for name in ["state", "workspaces", "tasks", "results", "mined", "settings", "plugin"]:
        shutil.copytree(HOME / name, Path(__file__).parent / VERSION / name)
