"""The command's spans and metrics, as an OTLP server on loopback receives them."""

import json
import os
import socket
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

THINK = ["call", "think", '{"thought_process": "private thought"}']
TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


class Collector(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.received, self.statuses = [], {}
        self.url = f"http://127.0.0.1:{self.server_port}"

    def bodies(self, signal):
        return [body for path, _, body in self.received if path == f"/v1/{signal}"]

    def traces(self):
        # Protobuf messages merge when they are joined.
        return ExportTraceServiceRequest.FromString(b"".join(self.bodies("traces"))).resource_spans

    def spans(self):
        return [span for one in self.traces() for scope in one.scope_spans for span in scope.spans]

    def metrics(self):
        sent = ExportMetricsServiceRequest.FromString(self.bodies("metrics")[-1]).resource_metrics
        return {m.name: m.histogram.data_points for s in sent[0].scope_metrics for m in s.metrics}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.received.append((self.path, self.headers, body))
        self.send_response(self.server.statuses.get(self.path, 200))
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def collector(monkeypatch):
    with Collector() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.url)
        monkeypatch.setenv("OTEL_BSP_EXPORT_TIMEOUT", "20000")  # The machine may be busy.
        yield server
        server.shutdown()


def values(attributes):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in attributes}


def test_a_run_is_one_trace_with_metrics_and_the_logs_ids(
    tarloop, collector, chat_server, monkeypatch
):
    monkeypatch.setenv("TRACEPARENT", f"00-{TRACE}-{PARENT}-01")
    monkeypatch.setenv("TARLOOP_LOG", "info")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-team=blue")
    server = chat_server(("think", {"thought_process": "private thought"}), "private answer")
    done = tarloop("run", "private task", "--tools", "think", "--json", *server.flags)
    assert done.returncode == 0, done.stderr

    spans = collector.spans()
    names = {span.span_id.hex(): span.name for span in spans} | {PARENT: "outside"}
    assert {span.trace_id.hex() for span in spans} == {TRACE}
    assert {(names[span.parent_span_id.hex()], span.name) for span in spans} >= {
        ("outside", "tarloop run"),
        ("tarloop run", "invoke_agent tarloop"),
        ("invoke_agent tarloop", "step"),
        ("step", "chat scripted"),
        ("step", "execute_tool think"),
    }
    assert values(collector.traces()[0].resource.attributes)["service.name"] == "tarloop"
    logs = [json.loads(line) for line in done.stderr.splitlines() if line.startswith("{")]
    assert {(log["event"], log["trace_id"], names[log["span_id"]]) for log in logs} >= {
        ("run finished", TRACE, "invoke_agent tarloop"),
        ("call finished", TRACE, "execute_tool think"),
    }
    metrics = collector.metrics()
    assert metrics["gen_ai.client.operation.duration"][0].count == 2
    assert metrics["gen_ai.invoke_agent.duration"][0].count == 1
    (tool,) = metrics["gen_ai.execute_tool.duration"]
    assert (values(tool.attributes)["gen_ai.tool.name"], tool.explicit_bounds[0]) == ("think", 0.01)
    for _, headers, body in collector.received:
        assert headers["x-team"] == "blue"
        assert b"private" not in body


def test_a_plugins_subcommand_and_its_models_tokens_are_exported(
    tarloop, collector, install, monkeypatch
):
    source = """
from tarloop import Agent, Reply, Usage
from tarloop.testing import ScriptedModel
def ask():
    reply = Reply(text="Yes.", usage=Usage(input_tokens=70, output_tokens=2))
    Agent(ScriptedModel([reply]), tools=[]).run_sync("Well?")
    raise SystemExit(3)
"""
    install("asking", source, "commands", "ask", ":ask")
    monkeypatch.setenv("OTEL_SERVICE_NAME", "nightly")
    assert tarloop("ask").returncode == 3
    (root,) = [span for span in collector.spans() if not span.parent_span_id]
    assert (root.name, values(root.attributes)) == ("tarloop ask", {"process.exit.code": 3})
    assert values(collector.traces()[0].resource.attributes)["service.name"] == "nightly"
    points = collector.metrics()["gen_ai.client.token.usage"]
    tokens = {values(point.attributes)["gen_ai.token.type"]: point.sum for point in points}
    assert tokens == {"input": 70, "output": 2}


async def test_a_served_call_joins_its_clients_trace(tarloop, collector, workspace):
    from mcp import Client, StdioServerParameters

    words = ["mcp", "-C", str(workspace), "--tools", "think"]
    server = StdioServerParameters(command=tarloop.path, args=words, env=dict(os.environ))
    async with Client(server) as client:
        meta = {"traceparent": f"00-{TRACE}-{PARENT}-01"}
        await client.call_tool("think", {"thought_process": "private thought"}, meta=meta)
    (span,) = [span for span in collector.spans() if span.name == "execute_tool think"]
    assert span.trace_id.hex() == TRACE
    assert collector.metrics()["gen_ai.execute_tool.duration"][0].count == 1


@pytest.mark.parametrize("variable", ["", "OTEL_SDK_DISABLED"])
def test_unasked_nothing_of_the_sdk_is_imported(tarloop, collector, monkeypatch, variable):
    if variable:
        monkeypatch.setenv(variable, "true")
    else:
        monkeypatch.delenv("OTEL_EXPORTER_OTLP_ENDPOINT")
    monkeypatch.setenv("PYTHONVERBOSE", "1")
    imports = tarloop(*THINK).stderr
    assert "import 'opentelemetry.trace'" in imports
    assert "opentelemetry.sdk" not in imports
    assert "opentelemetry.exporter" not in imports
    assert not collector.received


def test_embedded_we_set_up_nothing(collector, workspace, tarloop):
    source = """
import asyncio, logging, sys
from tarloop import Toolbox
asyncio.run(Toolbox().call("think", {"thought_process": "x"}))
assert not [name for name in sys.modules if name.startswith("opentelemetry.sdk")]
assert not logging.getLogger().handlers and not logging.getLogger("tarloop").handlers
"""
    python = tarloop.path.removesuffix("tarloop") + "python"
    subprocess.run([python, "-c", source], cwd=workspace, check=True)
    assert not collector.received


def test_a_viewer_without_metrics_still_gets_the_spans(tarloop, collector):
    collector.statuses["/v1/metrics"] = 404
    done = tarloop(*THINK)
    assert "did not take everything" in done.stderr
    assert "404" in done.stderr
    assert {"tarloop call", "execute_tool think"} <= {span.name for span in collector.spans()}


@pytest.mark.parametrize("trouble", ["dead", "refusing", "hanging"])
def test_a_collector_in_trouble_holds_nothing_up(tarloop, collector, monkeypatch, trouble):
    monkeypatch.delenv("OTEL_BSP_EXPORT_TIMEOUT")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "120")  # What the SDK alone would wait.
    collector.statuses = {"/v1/traces": 503, "/v1/metrics": 503}
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if trouble == "hanging":
            port.listen()
        if trouble != "refusing":
            address = f"http://127.0.0.1:{port.getsockname()[1]}"
            monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", address)
        began = time.monotonic()
        done = tarloop(*THINK)
    assert time.monotonic() - began < 20
    assert (done.returncode, done.stdout) == (0, "Recorded.\n")
    (warning,) = done.stderr.splitlines()
    assert warning.startswith("warning: The OpenTelemetry collector did not take everything.")
    causes = "Connection refused", "Service Unavailable", "waits 5 s."
    assert any(cause in warning for cause in causes)


@pytest.mark.parametrize(
    ("variable", "value", "said"),
    [
        ("OTEL_TRACES_EXPORTER", "jaegre", "There is no exporter 'jaegre'"),
        ("OTEL_TRACES_EXPORTER", "console", '"name": "execute_tool think"'),
        ("OTEL_EXPORTER_OTLP_HEADERS", "Bearer private", "Header format invalid"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "-1", "traces are not exported"),
    ],
)
def test_no_setting_spoils_the_result(tarloop, collector, monkeypatch, variable, value, said):
    monkeypatch.setenv(variable, value)
    done = tarloop(*THINK)
    assert (done.returncode, done.stdout) == (0, "Recorded.\n")
    assert said in done.stderr
    assert "private" not in done.stderr
