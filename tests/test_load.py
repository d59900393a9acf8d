"""Many calls, many runs and several processes: nothing grows, and nothing mixes."""

import json
import subprocess
import sys
import threading
from pathlib import Path
from subprocess import PIPE

from small_project import make_shop


def assert_flat(*load):
    script = Path(__file__).parent / "support" / "load.py"
    done = subprocess.run([sys.executable, script, *load], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    print(done.stdout)
    _, early, *_, last = map(json.loads, done.stdout.splitlines())
    for what, slack in {"descriptors": 4, "threads": 4, "processes": 2, "objects": 2000}.items():
        assert last[what] <= early[what] + slack, what
    assert last["megabytes"] <= early["megabytes"] * 1.1
    assert last["their_megabytes"] <= early["their_megabytes"] * 1.25


def test_thousands_of_calls_to_one_toolbox(workspace):
    make_shop(workspace)
    assert_flat("calls", workspace)


def test_two_hundred_runs_at_once(workspace, chat_server):
    for n in range(200):
        (workspace / f"task_{n}_.txt").write_text(f"content_{n}_\n")

    def task(request):
        return request["messages"][1]["content"]

    server = chat_server(
        lambda request: ("read", {"path": f"{task(request)}.txt"}),
        lambda request: ("cs", {"query": task(request).replace("task", "content")}),
        lambda request: request["messages"][-1]["content"],
    )
    assert_flat("runs", workspace, server.url)


def test_processes_read_one_workspace_and_fill_the_same_caches(
    tarloop, workspace, tmp_path, monkeypatch
):
    make_shop(workspace)
    monkeypatch.setenv("TARLOOP_CACHE_DIR", str(tmp_path / "cache"))
    asked = [
        ("cs", {"query": "price", "mode": "def"}, "shop.py:1"),
        ("cs", {"query": "shop.price()", "mode": "ast"}, "test_shop.py:7"),
        ("dr", {"query": "json.loads"}, "Deserialize"),
        ("sa", {"checks": ["types"]}, "pass"),
        ("tr", {}, "1 passed"),
    ] * 2
    started = [
        tarloop.start("call", tool, json.dumps(arguments), "--json", stdout=PIPE, text=True)
        for tool, arguments, _ in asked
    ]
    for process, (_, _, words) in zip(started, asked, strict=True):
        assert words in process.communicate()[0] and process.returncode == 0


def test_a_second_process_may_read_but_not_write_while_a_run_does(tarloop, workspace, chat_server):
    wrote, tried = threading.Event(), threading.Event()

    def wait(request):
        wrote.set()
        tried.wait(60)
        return "Done."

    server = chat_server(("write", {"path": "a.txt", "content": "first"}), wait)
    first = tarloop.start("run", "Go", "--yes", "--json", *server.flags, stdout=PIPE)
    assert wrote.wait(60)
    read = tarloop("call", "read", '{"path": "a.txt"}')
    second = tarloop("call", "write", '{"path": "b.txt", "content": "second"}')
    tried.set()
    run = json.loads(first.communicate()[0])
    assert "first" in read.stdout
    assert second.returncode == 2 and run["id"] in second.stdout
    assert not (workspace / "b.txt").exists()
    assert tarloop("call", "write", '{"path": "b.txt", "content": "second"}').returncode == 0
