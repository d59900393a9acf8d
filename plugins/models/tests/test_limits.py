"""Endless and vast responses, under a cap on memory and CPU time."""

import json

import pytest
from capped import capped

from .dialects import chunk

DRIVE = """
    import asyncio, contextlib, json, pathlib, sys
    from tarloop import Agent

    async def case(prefix, head, start, repeated, end):
        async def answer(reader, writer):
            with contextlib.suppress(ConnectionError):
                await reader.readuntil(b"]}")
                writer.write(f"HTTP/1.1 200 OK\\r\\n{head}{start}".encode())
                block = repeated.encode() * (1 + 100_000 // len(repeated))
                for _ in range(100 if end else 10**9):
                    writer.write(block)
                    await writer.drain()
                    await asyncio.sleep(0)
                writer.write(end.encode())
            writer.close()

        async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
            url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            options = {"tools": [], "models": {"retries": 0}, "max_steps": 1}
            agent = Agent(f"{prefix}:m", base_url=url, workspace=sys.argv[1], **options)
            run = await agent.run("Well?")
            print(json.dumps(run.answer or run.reason))

    for each in json.loads(pathlib.Path(sys.argv[2]).read_text()):
        asyncio.run(case(*each))
"""
SSE, LINES, WHOLE = (
    f"Content-Type: {kind}\r\n\r\n"
    for kind in ("text/event-stream", "application/x-ndjson", "application/json")
)


def data(event):
    return f"data: {json.dumps(event)}\n\n"


@pytest.fixture
def said(workspace, tmp_path):
    def said(cases):
        (path := tmp_path / "cases.json").write_text(json.dumps(cases))
        return [json.loads(line) for line in capped(DRIVE, workspace, path, cpu_s=30).splitlines()]

    return said


def test_an_endless_response_is_refused_by_the_limit_that_it_passes(said):
    call = {"name": "add", "arguments": "{}"}
    block = {"type": "content_block_start", "index": 10**30, "content_block": {}}
    part = {"content": {"parts": [{"functionCall": call}]}}
    item = {"type": "response.output_item.done", "item": {}}
    calls = "1,000 calls"
    cases = [
        ("128 headers", "ollama", "", "", "Header: x\r\n"),
        ("compresses", "ollama", "Content-Encoding: gzip\r\n\r\n", "", "x"),
        ("16 MiB", "ollama", WHOLE, "[", "{},"),
        ("128 MiB", "ollama", LINES, '"', "x"),
        ("128 MiB", "openai-chat", SSE, "data: ", "x"),
        ("2,000,000 lines", "openai-chat", SSE, "", "data:\n"),
        (
            calls,
            "openai-chat",
            SSE,
            "",
            data(chunk(tool_calls=[{"index": 10**30, "function": call}])),
        ),
        (calls, "anthropic", SSE, "", data(block)),
        (calls, "gemini", SSE, "", data({"candidates": [part]})),
        (calls, "openai", SSE, "", data(item)),
        (
            calls,
            "ollama",
            LINES,
            "",
            json.dumps({"message": {"tool_calls": [{"function": call}]}}) + "\n",
        ),
    ]
    asked = [(*case[1:], "") for case in cases]
    asked.append(("ollama", LINES, "", "{}," * 60_000, "\n"))
    for answer, limit in zip(said(asked), [*(case[0] for case in cases), "16 MiB"], strict=True):
        assert limit in answer


def test_many_pieces_take_no_more_than_their_share_of_time(said):
    """Ten megabytes of each: joining or parsing all again for each piece would pass the cap."""
    text = "x" * 300
    detail = chunk(reasoning_details=[{"type": "reasoning.text", "text": text}])
    named = [
        chunk(tool_calls=[{"function": {"name": "add", "arguments": given}}])
        for given in ('{"a": "', f"{{{text}}}")
    ]
    thought, called = said(
        [
            ("openai-chat", SSE, "", data(detail), data(chunk("stop", content="Yes."))),
            ("openai-chat", SSE, *map(data, named), data(chunk("tool_calls"))),
        ]
    )
    assert thought == "Yes."
    assert "step" in called
