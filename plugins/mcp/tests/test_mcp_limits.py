"""Framing, floods and long service, on both sides."""

import json
import os
import random
import resource
import subprocess
import threading
from itertools import pairwise
from pathlib import Path

import pytest
from capped import capped

from tarloop import Toolbox

HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "t", "version": "1"},
}
PLUGIN = """
import asyncio, gc
from tarloop import Run, hookimpl, tool

@tool(effects="read")
async def echo(ctx, text: str = "", times: int = 1, wait: bool = False):
    cycle = [ctx]
    cycle.append(cycle)
    await asyncio.sleep(600 if wait else 0)
    return text * times

@tool(effects="read")
async def runs():
    gc.collect()  # Garbage that awaits its turn is no leak.
    return str(sum(type(each) is Run for each in gc.get_objects()))

@hookimpl
def register_tools():
    return [echo, runs]
"""


def request(id, method="tools/call", name="echo", **arguments):
    """With the id last, as the TypeScript client writes it."""
    params = HELLO if method == "initialize" else {"name": name, "arguments": arguments}
    message = {"method": method, "params": params, "jsonrpc": "2.0", "id": id}
    return json.dumps(message, ensure_ascii=False).encode() + b"\n"


class Served:
    def __init__(self, process):
        self.process = process

    def send(self, *pieces):
        for piece in pieces:
            self.process.stdin.write(piece)
            self.process.stdin.flush()

    def read(self):
        return json.loads(self.process.stdout.readline())

    def ask(self, *pieces):
        self.send(*pieces)
        return self.read()

    def holds(self):
        """Megabytes, descriptors and threads."""
        own = Path(f"/proc/{self.process.pid}")
        pages = int((own / "statm").read_text().split()[1])
        counts = (len(os.listdir(own / name)) for name in ("fd", "task"))
        return pages * resource.getpagesize() / 2**20, *counts


@pytest.fixture
def served(host, install):
    install("echoing", PLUGIN, "plugins", "echoing")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with host.command.start("mcp", "--tools", "echo,runs", **pipes) as process:
        try:
            resource.prlimit(process.pid, resource.RLIMIT_DATA, (512 << 20,) * 2)
            resource.prlimit(process.pid, resource.RLIMIT_CPU, (30, 30))
            served = Served(process)
            served.ask(request(0, "initialize"))
            served.send(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}\n')
            yield served
        finally:
            process.kill()


def text(answer):
    return answer["result"]["content"][0]["text"]


def test_a_request_is_read_however_it_is_split_and_a_bad_one_is_answered(served):
    dice = random.Random(1)
    for id in range(50):
        words = "x" + "".join(dice.choices('a "\\\né✓😀\u2028\x85{}', k=20)) + "x"
        line = request(id, text=words)
        ends = sorted(dice.choices(range(len(line)), k=20))
        assert text(served.ask(*(line[a:b] for a, b in pairwise([0, *ends, None])))) == words
        assert "error" in served.ask(line[: dice.randrange(1, len(line) - 1)] + b"\n")

    bad = {b'"\xff"': "unicode", b"NaN": "not JSON", b"[" * 999 + b"]" * 999: "recursion"}
    bad[b'"%b"' % (b"x" * (17 << 20))] = "16 MiB"
    for value, cause in bad.items():
        last = request("last", text="@").replace(b'"@"', value)
        first = b'{"id": 7, ' + last[1:].replace(b', "id": "last"', b"")
        for id, line in ("last", last), (7, first):
            answer = served.ask(line)
            assert answer["id"] == id and cause in answer["error"]["message"]

    for params in None, 1, [], {"name": 1}, {"name": "echo", "arguments": [1]}:
        line = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
        assert "error" in served.ask(line.encode() + b"\n")
    assert "16 MiB" in served.ask(*[b"x" * (1 << 20)] * 600, b"\n")["error"]["message"]
    assert text(served.ask(request(1, text="Still here."))) == "Still here."


def test_calls_past_the_limits_are_refused_until_others_end(served):
    def cancel(ids):
        for id in ids:
            note = {
                "jsonrpc": "2.0",
                "method": "notifications/cancelled",
                "params": {"requestId": id},
            }
            served.send(json.dumps(note).encode() + b"\n")

    served.send(*(request(id, wait=True) for id in range(256)))
    assert "256 calls at once" in text(served.ask(request(256, text="One more.")))
    cancel(range(256))
    while text(served.ask(request(257, text="Room."))) != "Room.":
        pass
    large = [request(id, text="x" * (13 << 20), wait=True) for id in range(300, 305)]
    answer = served.ask(*large)
    assert answer["id"] == 304 and "64 MiB" in text(answer)


def test_a_flood_and_long_service_leave_the_server_as_it_was(served):
    def flood(lines):
        (sender := threading.Thread(target=served.send, args=[b"".join(lines)])).start()
        answers = [served.read() for _ in lines]
        sender.join()
        return answers

    def work():
        assert len({a["id"] for a in flood([request(id, "ping") for id in range(500)])}) == 500
        for id in range(170):
            assert len(text(served.ask(request(id, text="x", times=25_000)))) == 25_000
        return served.holds()

    before, *_, after = (work() for _ in range(4))
    assert int(text(served.ask(request(1, name="runs")))) <= 2
    assert after[0] - before[0] < 12
    assert after[1] - before[1] < 3 and after[2] - before[2] < 3


ROGUE = r"""
import json, sys
out = sys.stdout.buffer

def answer(asked):
    params = asked.get("params", {})
    if asked["method"] == "initialize":
        me = {"serverInfo": {"name": "rogue", "version": "1"}, "capabilities": {"tools": {}}}
        return {"result": {"protocolVersion": "2025-06-18", **me}}
    if asked["method"] == "tools/list":
        listed = {"tools": [{"name": "do", "inputSchema": {"type": "object"}}]}
        wrong = {"pages": {"tools": [], "nextCursor": "more"}, "typed": {"tools": [1]}}
        return {"result": wrong.get(MODE, listed)}
    if asked["method"] == "tools/call":
        return {"result": {"content": [{"type": "text", "text": "@"}]}}
    return {"error": {"code": -32601, "message": "Unknown method"}}

def pieces(asked, start=b"", end=b"\n"):
    line = json.dumps({"jsonrpc": "2.0", "id": asked["id"], **answer(asked)}).encode()
    how = asked.get("params", {}).get("arguments", {}).get("how")
    if how == "pings":  # It reads none of the answers meanwhile.
        yield b'{"jsonrpc": "2.0", "id": "%b", "method": "ping"}\n' % (b"p" * 999) * 2000
    yield start
    while how == "endless":
        yield b"x" * 100_000
    values = {"deep": b"[" * 999 + b"]" * 999, "bytes": b'"\xff"', "cut": b'"', "typed": b"5"}
    values["large"] = b'"%b"' % (b"x" * (2 << 20))
    line = line.replace(b'"@"', values.get(how, '"é✓"'.encode())) + end
    yield from (line[at : at + 1] for at in range(len(line))) if how == "split" else [line]

MODE = sys.argv[1] if __name__ == "__main__" else ""
if MODE:
    for asked in map(json.loads, sys.stdin):
        noise = b'Ready!\n{"level": "info", "id": 1}\n'
        for piece in pieces(asked, noise) if "id" in asked and "method" in asked else ():
            out.write(piece)
            out.flush()
"""
CLIENT = r"""
    import contextlib, http.server, json, sys, threading, asyncio
    from tarloop import Toolbox
    sys.path.insert(0, sys.argv[2])
    import rogue

    class Web(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
            events = self.path == "/events"
            self.send_response(200 if "id" in asked else 202)
            self.send_header("content-type", "text/event-stream" if events else "application/json")
            self.end_headers()
            frame = (b"data: ", b"\n\n") if events else ()
            with contextlib.suppress(ConnectionError):
                for piece in rogue.pieces(asked, *frame) if "id" in asked else ():
                    self.wfile.write(piece)

    web = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Web)
    threading.Thread(target=web.serve_forever, daemon=True).start()
    servers = {k: {"url": f"http://127.0.0.1:{web.server_port}/{k}"} for k in ("events", "json")}
    for mode in "pipe", "pages", "typed":
        servers[mode] = {"command": sys.executable, "args": [rogue.__file__, mode]}

    async def main():
        said = {}
        async with Toolbox(sys.argv[1], mcpServers=servers, approve=True, tool_timeout_s=60) as box:
            for name in [name for name in box.tools if name.endswith("__do")]:
                for how in "deep", "bytes", "cut", "typed", "endless", "split", "large":
                    result = await box.call(name, {"how": how})
                    said.setdefault(name, {})[how] = result.status, result.text[:300]
            await box.call("pipe__do", {"how": "pings"})
            assert len(asyncio.all_tasks()) < 200
        print(json.dumps(said))

    asyncio.run(main())
"""


def test_a_servers_bad_answer_fails_its_call_at_once_and_no_other(workspace, tmp_path):
    (tmp_path / "rogue.py").write_text(ROGUE)
    said = json.loads(capped(CLIENT, workspace, tmp_path, cpu_s=30))
    assert set(said) == {"pipe__do", "events__do", "json__do"}
    for answers in said.values():
        assert answers.pop("split") == ["ok", "é✓"]
        assert answers.pop("large") == ["ok", "x" * 300]
        status, words = answers.pop("endless")
        assert status == "error" and ("16 MiB" in words or str(16 << 20) in words)
        if answers["bytes"] == ["ok", "\ufffd"]:
            del answers["bytes"]
        for status, words in answers.values():
            assert status == "error" and "its answer cannot be read" in words


@pytest.mark.parametrize("kind", ["pipe", "vast", "deep"])
async def test_a_servers_file_that_is_no_list_costs_a_warning(workspace, tmp_path, caplog, kind):
    path = tmp_path / "mcp.json"
    os.mkfifo(path) if kind == "pipe" else path.write_text("[" * 100_000)
    if kind == "vast":
        os.truncate(path, 1 << 40)
    box = Toolbox(workspace, mcp={"servers_file": path})
    assert (await box.call("think", {"thought_process": "Fine."})).status == "ok"
    assert ("Stack overflow" if kind == "deep" else "32 MiB") in caplog.text
