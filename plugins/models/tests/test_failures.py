"""Retries, permanent errors, and streams that go wrong."""

import asyncio
import random
import socket
import time
from collections import Counter
from dataclasses import replace
from email.utils import formatdate
from itertools import chain, count, repeat

import pytest

from .dialects import PREFIXES, Turn, chunk
from .server import Raw, Response, error, results, sse, whole

QUOTA = [{"violations": [{"quotaId": "GenerateRequestsPerDayPerProject"}]}]


@pytest.mark.parametrize(
    ("response", "fix"),
    [
        (error(401, "Incorrect API key"), "TARLOOP_API_KEY"),
        (error(400, "API key not valid", details=[{"reason": "API_KEY_INVALID"}]), "_API_KEY"),
        (error(404, "The model `m` does not exist"), "Check --model"),
        (error(404, "model: m", type="not_found_error"), "Check --model"),
        (Response([b"404 page not found"], 404, "text/plain"), "--base-url"),
        (Response([b"<html>\n<p>Hello"], 200, "text/html"), "--base-url"),
        (error(429, "Pay up", code="insufficient_quota"), "credit"),
        (error(429, "Tomorrow", details=QUOTA), "quota"),
        (error(402), "credit"),
        (error(400, "Your credit balance is too low"), "credit"),
        (error(400, "requires --enable-auto-tool-choice"), "--grammar text"),
        (error(500, "tools param requires --jinja flag"), "--grammar text"),
        (error(400, "Filtered", code="content_filter"), "content filter"),
        (error(400, "Line one\nline two"), "Line one line two"),
        (error(500, "Never", {"x_should_retry": "false"}), "Never"),
        (error(429, "Later", {"retry_after": "3600"}), "max_wait_s"),
        (error(429, "Later", {"retry_after": formatdate(time.time() + 9999)}), "max_wait_s"),
        (sse({"error": {"code": 402, "message": "Empty"}}), "credit"),
        (sse({"type": "error", "code": "data_residency_mismatch", "message": "Far"}), "Far"),
        (whole({"error": {"code": 401, "message": "Who?"}}), "TARLOOP_API_KEY"),
    ],
)
async def test_a_permanent_error_is_one_line_that_names_the_fix(serve, agent, response, fix):
    server = await serve(response)
    run = await agent(server).run("Well?")
    assert (run.outcome, len(server.requests)) == ("stopped", 1)
    assert fix in run.reason
    assert "\n" not in run.reason


@pytest.mark.parametrize(
    "response",
    [
        error(429, "Soon", {"retry_after": "0.3"}),
        error(529, "Soon", {"retry_after_ms": "300", "retry_after": "500"}),
        error(429, "Soon", details=[{"retryDelay": "0.3s"}]),
    ],
)
async def test_a_retry_waits_as_long_as_the_server_asks(serve, agent, response):
    times = []

    def timed(reply):
        return lambda seen: times.append(time.monotonic()) or reply

    run = await agent(await serve(timed(response), timed(Turn("Yes.")))).run("Well?")
    assert run.answer == "Yes."
    assert times[1] - times[0] >= 0.29


@pytest.mark.parametrize(
    "response",
    [
        sse(chunk(content="No"), {"error": {"message": "Overloaded"}}),
        sse(chunk(content="No"), {"type": "error", "error": {"type": "overloaded_error"}}),
        sse({"error": {"code": "rate_limit_exceeded", "message": "Slower"}}),
        sse(chunk(content="No"), chunk("error")),
        error(503, "Busy", {"retry_after": "nan"}),
        Response([], end="hang up"),
    ],
)
async def test_a_passing_failure_is_retried_until_the_limit(serve, agent, response):
    assert (await agent(await serve(response, Turn("Yes."))).run("Well?")).answer == "Yes."
    server = await serve(response)
    run = await agent(server, models={"retries": 2}).run("Well?")
    assert (run.outcome, len(server.requests)) == ("stopped", 3)


async def test_a_port_where_nothing_listens_names_the_fix(serve, agent):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{ours.getsockname()[1]}"
        run = await agent(await serve(), "ollama", base_url=url).run("Well?")
    assert f"Cannot reach {url}" in run.reason
    assert "ollama serve" in run.reason


@pytest.mark.parametrize("end", ["close", "hang up", "stall"])
async def test_a_whole_reply_counts_however_the_connection_ends(serve, agent, end):
    server = await serve(
        lambda seen: replace(Turn("", (("p", {"a": 1}),))(seen), end=end), Turn("1")
    )
    run = await agent(server).run("Add.")
    assert (run.answer, results(run), len(server.requests)) == ("1", ["1"], 2)


async def test_cancelling_a_run_ends_its_request(serve, agent):
    server = await serve(Response([], end="silence"))
    running = asyncio.create_task(agent(server).run("Well?"))
    while not server.requests:
        await asyncio.sleep(0.01)
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    await asyncio.wait_for(server.idle(), 10)


async def test_faults_in_30_percent_of_requests_cost_none_of_200_runs(serve, agent):
    faults, tries = Counter(), Counter()

    def flaky(seen):
        number = int(seen.raw.partition(b"Run ")[2].partition(b".")[0])
        step = sum(b'"%d"' % (1000 * n + number) in seen.raw for n in (1, 2))
        turn = Turn("Adding.", ((f"c{step}", {"a": 1000 * (step + 1), "b": number}),), "Hm.")
        response = (turn if step < 2 else Turn(f"Finished number {number}."))(seen)
        tries[number] += 1
        dice = random.Random(f"{number} {tries[number]}")
        kinds = ["429", "500", "hang up", "clean", "stall", "silence"]
        faults[fault := dice.choice(kinds) if dice.random() < 0.3 else None] += 1
        if fault in ("429", "500"):
            return error(int(fault), "Busy", {"retry_after_ms": "5"})
        if fault:
            data = b"".join(response.pieces)
            return replace(response, pieces=[data[: dice.randrange(len(data) // 2)]], end=fault)
        return response

    server = await serve(flaky)
    agents = [
        agent(server, prefix, stream=stream, models={"timeout_s": 2})
        for prefix in PREFIXES
        for stream in (True, False)
    ]
    runs = await asyncio.gather(*(agents[n % 10].run(f"Run {n}.") for n in range(200)))
    for n, run in enumerate(runs):
        assert run.answer == f"Finished number {n}.", run.reason
        assert results(run) == [str(1000 + n), str(2000 + n)]
    assert len(faults) == 7
    assert 0.25 < 1 - faults[None] / faults.total() < 0.35


async def test_a_server_that_only_says_that_it_is_alive_is_given_up(serve, agent, monkeypatch):
    clock = count(step=1000)
    monkeypatch.setattr("tar_models.exchange.monotonic", lambda: next(clock))
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"
    run = await agent(await serve(Raw(chain([head], repeat(b": alive\n\n"))))).run("Well?")
    assert "not ended in 14,400 s" in run.reason


async def test_a_server_that_never_takes_the_request_is_given_up(serve, agent, monkeypatch):
    monkeypatch.setattr("tar_models.exchange.CONNECT_TIMEOUT_S", 1)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        deaf.listen()
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        options = {"retries": 0, "timeout_s": 0.2, "body": {"padding": "x" * 12_000_000}}
        run = await agent(await serve(), base_url=url, models=options).run("Well?")
    assert "sent nothing for 0.2 s" in run.reason


@pytest.mark.parametrize(
    "response", [Raw([b"SSH-2.0\r\n"]), Raw([]), Response([b"{"], end="hang up")]
)
async def test_a_broken_exchange_is_one_line_without_the_query(serve, agent, response):
    server = await serve(response)
    url = f"{server.url}?key=query-12345"
    run = await agent(server, base_url=url, models={"retries": 0}).run("Well?")
    assert run.reason.startswith(f"The connection to {server.url} broke: the ")
    assert "query-12345" not in run.reason
    assert "\n" not in run.reason
