"""A full disk, a read-only home or a corrupt cache costs a clear message at most."""

import asyncio
import json
import random
import subprocess
import sys

import pytest
from small_project import make_shop

from tarloop import Toolbox

CALLS = [
    ("read", {"path": "shop.py", "symbol": "price"}, "ok", "return 1"),
    ("cs", {"query": "price", "mode": "def"}, "ok", "shop.py:1"),
    ("cs", {"query": "shop.price()", "mode": "ast"}, "ok", "test_shop.py:7"),
    ("cc", {}, "pass", ""),
    ("sa", {"checks": ["types"]}, "pass", ""),
    ("tr", {}, "pass", "1 passed"),
    ("dr", {"query": "json.loads"}, "ok", "Deserialize"),
    ("dep", {"action": "check"}, "pass", ""),
    ("edit", {"edits": [{"path": "shop.py", "old": "1", "new": "2"}]}, "ok", "shop.py"),
    ("verify", {}, "fail", "test_price"),
]
EVERY_TOOL = """
import asyncio, json, sys
from tarloop import Toolbox

async def main():
    async with Toolbox(sys.argv[1], approve=True) as box:
        for tool, arguments, *_ in json.loads(sys.argv[2]):
            print((await box.call(tool, arguments)).model_dump_json())

asyncio.run(main())
"""
FAULTS = {
    "read-only": ("mount -t tmpfs -o ro none ~", "Read-only file system"),
    "full": ("mount -t tmpfs -o size=4k none ~ && echo > ~/filler", "No space left"),
    "filling up": ("mount -t tmpfs -o size=48k none ~", "No space left"),
}


@pytest.fixture(params=FAULTS)
def in_a_bad_home(request, workspace, tmp_path, monkeypatch):
    """Runs a command where the home folder has the fault. Gives how it ended, and the cause."""
    make_shop(workspace)
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    for name in ("TARLOOP_STATE_DIR", "TARLOOP_CACHE_DIR", "XDG_STATE_HOME", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    mount, cause = FAULTS[request.param]

    def run(*command):
        words = ["unshare", "-rm", "sh", "-c", f'{mount} && exec "$@"', "-", *map(str, command)]
        done = subprocess.run(words, cwd=workspace, capture_output=True, text=True)
        assert "Traceback" not in done.stderr and "crashed" not in done.stdout + done.stderr
        return done, cause

    return run


@pytest.mark.needs("unshare")
def test_each_tool_answers_or_names_the_fault(in_a_bad_home, workspace):
    done, cause = in_a_bad_home(sys.executable, "-c", EVERY_TOOL, workspace, json.dumps(CALLS))
    results = [json.loads(line) for line in done.stdout.splitlines()]
    edited = results[-2]["status"] == "ok"
    assert (workspace / "shop.py").read_text() == f"def price():\n    return {1 + edited}\n"
    for (tool, _, status, words), result in zip(CALLS, results, strict=True):
        right = result["status"] == status and words in result["text"]
        clear = result["status"] in ("unknown", "error") and cause in result["text"]
        assert right or clear or (tool == "verify" and not edited), (tool, result["text"])


@pytest.mark.needs("unshare")
def test_a_run_stops_and_names_the_fault(in_a_bad_home, tarloop, chat_server, monkeypatch):
    monkeypatch.delenv("TARLOOP_STATE_DIR", raising=False)
    server = chat_server(("think", {"thought_process": "Hm. " * 20_000}), "Done.")
    done, cause = in_a_bad_home(tarloop.path, "run", "Go", *server.flags)
    assert done.returncode in (2, 3) and cause in done.stdout + done.stderr


def test_a_corrupt_cache_changes_no_answer(workspace, tmp_path):
    make_shop(workspace)
    cache, dice = tmp_path / "cache", random.Random(1)

    async def ask_every_tool():
        (workspace / "shop.py").write_text("def price():\n    return 1\n")
        async with Toolbox(workspace, approve=True, cache_dir=cache) as box:
            for tool, arguments, status, words in CALLS:
                result = await box.call(tool, arguments)
                assert result.status == status and words in result.text, (tool, result.text)

    asyncio.run(ask_every_tool())
    for spoil in (
        lambda data: data[: len(data) // 2],
        lambda data: data[: len(data) // 4] + dice.randbytes(len(data) - len(data) // 4),
        lambda data: b"",
    ):
        files = [path for path in cache.rglob("*") if path.is_file() and not path.is_symlink()]
        assert files
        for path in files:
            path.chmod(0o700)
            path.write_bytes(spoil(path.read_bytes()))
        asyncio.run(ask_every_tool())
