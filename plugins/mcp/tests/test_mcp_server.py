import asyncio
import json
import signal
import subprocess
import sys
import uuid

import httpx2
import pytest
from mcp.types import Implementation

from tarloop import Agent, Toolbox
from tarloop.testing import ScriptedModel, call

PLUGIN = """
import asyncio, os, sys
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
from tarloop import Result, ToolError, hookimpl, tool
from tarloop.events import Progress

print("noise from print", end="", flush=True)
os.system("echo noise from a child; cat")
if os.environ.get("OPEN_WHEN"):
    sys.modules["tar_mcp.server.handlers"].HEARTBEAT_S = 0.2
if os.environ.get("SPANS"):
    lines = ConsoleSpanExporter(
        out=open(os.environ["SPANS"], "w"), formatter=lambda s: s.to_json(indent=None) + "\\n"
    )
    trace.set_tracer_provider(provider := TracerProvider())
    provider.add_span_processor(SimpleSpanProcessor(lines))

@tool(effects="read")
async def count(ctx):
    for done in 1, 1, None, 3:
        await ctx.emit(Progress(text=f"at {done}", done=done, total=3))
    await asyncio.sleep(0.1)
    return "counted"

@tool(effects="read")
async def bulk(size: int):
    return Result(status="ok", text="much", data={"x": "x" * size})

@tool(effects="execute")
async def wait(ctx):
    await ctx.emit(Progress(text="waiting"))
    await asyncio.sleep(600)

@hookimpl
def register_tools():
    return [count, bulk, wait]

@hookimpl
async def toolbox_opened():
    while not os.path.exists(os.environ.get("OPEN_WHEN", "/")):
        await asyncio.sleep(0.02)

@hookimpl
def before_tool_call(call):
    if call.arguments.get("path") == "locked.txt":
        raise ToolError("Not that one.")
"""


@pytest.fixture
def plugin(install):
    install("noisy", PLUGIN, "plugins", "noisy")


def write(path):
    return {"path": path, "content": "text\n"}


async def test_a_plugin_gives_tools_hooks_progress_and_spans_but_its_prints_are_kept_out(
    host, plugin, tmp_path, monkeypatch
):
    monkeypatch.setenv("SPANS", str(tmp_path / "spans"))
    seen, faults = [], []

    async def on_progress(*report):
        seen.append(report)

    async def on_message(message):
        faults.extend([message] if isinstance(message, Exception) else [])

    async with host.client("stdio", "--tools", "count,write", message_handler=on_message) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == ["count", "write"]
        parent = {"traceparent": f"00-{'a' * 32}-{'b' * 16}-01"}
        await client.call_tool("count", progress_callback=on_progress, meta=parent)
        denied = await client.call_tool("write", write("locked.txt"))
        unoffered = await client.call_tool("read", {"path": "shop.py"})
    assert not faults
    assert "noise from printnoise from a child" in host.errors.read_text()
    assert [text for *_, text in seen] == ["at 1", "at 1", "at None", "at 3"]
    assert [done for done, *_ in seen] == [1, 1.001, 1.002, 3]
    assert denied.is_error and "Not that one" in denied.content[0].text
    assert unoffered.is_error and "count, write" in unoffered.content[0].text

    spans = [json.loads(line) for line in (tmp_path / "spans").read_text().splitlines()]
    ours = [span for span in spans if span["context"]["trace_id"] == "0x" + "a" * 32]
    (request,) = [span for span in ours if span["parent_id"] == "0x" + "b" * 16]
    (executed,) = [span for span in ours if "gen_ai.operation.name" in span["attributes"]]
    assert (request["name"], executed["name"]) == ("tools/call", "execute_tool count")
    assert executed["parent_id"] == request["context"]["span_id"]


@pytest.mark.parametrize(
    ("transport", "mode"), [("stdio", "auto"), ("http", "auto"), ("http", "legacy")]
)
async def test_cancelling_ends_the_calls_processes(host, until, running, transport, mode):
    mark = uuid.uuid4().hex
    child = [sys.executable, "-c", "import time; time.sleep(600)", mark]
    slow = f"import subprocess\ndef test_slow():\n    subprocess.run({child})\n"
    (host.root / "test_slow.py").write_text(slow)
    async with host.client(transport, "--tools", "tr", mode=mode) as client:
        calling = asyncio.create_task(client.call_tool("tr", {"select": ["test_slow.py"]}))
        await until(lambda: running(mark))
        calling.cancel()
        await until(lambda: not running(mark))
        after = await client.call_tool("tr", {"select": ["test_shop.py"]})
    assert after.structured_content["status"] == "pass"
    texts = [event.result.text for event in host.runs()[0].events if event.type == "call_finished"]
    assert sum(text.startswith("Cancelled") for text in texts) == 1


async def test_the_server_and_runs_take_turns_at_the_workspace(host, plugin):
    begun = asyncio.Event()

    async def on_progress(*_):
        begun.set()

    async with host.client("stdio", "--tools", "write,wait") as client:
        waiting = asyncio.create_task(client.call_tool("wait", progress_callback=on_progress))
        await begun.wait()
        assert not (await client.call_tool("write", write("first.txt"))).is_error

        async def meanwhile(_):
            refused = await client.call_tool("write", write("refused.txt"))
            return refused.content[0].text

        model = ScriptedModel([call("write", **write("second.txt")), meanwhile])
        agent = Agent(model, workspace=host.root, tools=["write"], approve=True, max_steps=2)
        run = await agent.run("Write.")
        assert run.changed == ["second.txt"]
        assert f"run {run.id}" in run.history[-1].text
        assert not (await client.call_tool("write", write("third.txt"))).is_error
        waiting.cancel()
    assert host.runs()[0].changed == ["first.txt", "third.txt"]


async def test_only_calls_wait_for_a_slow_opening_and_they_report_that_they_are_alive(
    host, plugin, tmp_path, monkeypatch
):
    monkeypatch.setenv("OPEN_WHEN", str(gate := tmp_path / "gate"))

    async def on_progress(done, total, text):
        gate.write_text(text)

    async with host.client("stdio", "--tools", "bulk") as client:
        assert (await client.list_tools()).tools
        answer = await client.call_tool("bulk", {"size": 1}, progress_callback=on_progress)
    assert answer.content[0].text == "much"
    assert gate.read_text().startswith("bulk has run for")


async def test_runs_end_when_idle_or_large(host, plugin, until, monkeypatch):
    monkeypatch.setenv("TARLOOP_MCP__IDLE_S", "1")
    async with host.client("stdio", "--tools", "bulk,write") as client:
        large = await client.call_tool("bulk", {"size": 9 << 20})
        await client.call_tool("write", write("a.txt"))
        await until(lambda: all(run.finished for run in host.runs()))
        await client.call_tool("bulk", {"size": 1})
    assert [run.outcome for run in host.runs()] == ["answered", "unverified", "answered"]
    assert large.structured_content["truncated"]
    assert "too much to send" in large.structured_content["data"]["not_sent"]


async def test_hosts_that_would_show_the_data_to_their_model_get_the_text_alone(host):
    expected = await Toolbox(host.root, tools=["cs"]).call("cs", {"query": "postage"})
    with host.http("--tools", "cs") as server:
        for mode in "auto", "legacy":
            for name, structured in ("claude-code", None), ("a-program", dict(expected)):
                me = Implementation(name=name, version="1")
                async with host.connect(server.url, client_info=me, mode=mode) as client:
                    answer = await client.call_tool("cs", {"query": "postage"})
                assert answer.content[0].text == expected.text
                assert answer.structured_content == structured


def test_http_needs_the_token_and_a_local_origin_and_host(host, monkeypatch):
    monkeypatch.delenv("TARLOOP_MCP_TOKEN")
    me = {"name": "test", "version": "1"}
    params = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": me}
    hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params}
    with host.http("--tools", "think") as server, httpx2.Client() as web:
        assert server.url.startswith("http://127.0.0.1:")
        bearer = f"Bearer {server.said.split()[-1]}"

        def status(**headers):
            headers["accept"] = "application/json, text/event-stream"
            return web.post(server.url, json=hello, headers=headers).status_code

        assert status(authorization=bearer) == 200
        assert status(authorization=bearer, origin="http://localhost:3000") == 200
        assert status() == status(authorization="Bearer") == 401
        assert status(authorization=bearer[:-1]) == status(authorization=b"Bearer \xe9") == 401
        assert status(authorization=bearer, origin="http://site.example") == 403
        assert status(authorization=bearer, origin="null") == 403
        assert status(authorization=bearer, host="site.example") == 421

        taken = host.command("mcp", "--port", httpx2.URL(server.url).port)
        assert taken.returncode == 2 and "--port" in taken.stderr


@pytest.mark.parametrize("ending", ["signal", "end of input"])
def test_stdio_survives_bad_lines_and_ends_in_good_order(host, plugin, ending):
    me = {"name": "test", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": me}
    wait = {"name": "wait", "_meta": {"progressToken": 1}}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with host.command.start("mcp", "--tools", "wait", **pipes) as server:

        def send(**message):
            server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\r\n")
            server.stdin.flush()

        send(id=1, method="initialize", params=hello)
        assert json.loads(server.stdout.readline())["id"] == 1
        send(method="notifications/initialized")
        server.stdin.write(b"\xff not JSON\n\n" + b"[" * (17 << 20) + b"\n")
        send(id=2, method="tools/call", params=wait)
        while "error" in (message := json.loads(server.stdout.readline())):
            pass
        assert message["params"]["message"] == "waiting"
        server.send_signal(signal.SIGTERM) if ending == "signal" else server.stdin.close()
        assert server.wait(60) == 0
        assert b"Traceback" not in server.stderr.read()
    (run,) = host.runs()
    assert run.finished and run.events[-2].result.text.startswith("Cancelled")


def test_bad_usage_is_an_error_with_nothing_on_stdout(tarloop):
    done = tarloop("mcp", "--tools", "nothing")
    assert (done.returncode, done.stdout) == (2, "")
    assert "There is no tool 'nothing'" in done.stderr


@pytest.mark.parametrize("flags", [[], ["--port", 0]])
def test_wrong_settings_end_the_server_with_their_name(tarloop, monkeypatch, flags):
    monkeypatch.setenv("TARLOOP_GUARD__MISTYPED", "1")
    pipe = subprocess.PIPE
    with tarloop.start("mcp", *flags, stdin=pipe, stderr=pipe, text=True) as server:
        errors = server.stderr.read()
    assert server.returncode == 2
    assert "mistyped" in errors and "Traceback" not in errors
