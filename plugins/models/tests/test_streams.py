"""The bytes of a response: however they arrive, the reply is the one that was sent, or none."""

import json
import random
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import pytest

from tarloop import Message, ModelError, Request, Run

from .dialects import PREFIXES, Turn, chunk
from .server import Raw, Response, results, sse, whole

ROUNDS = 60
EVERY = pytest.mark.parametrize(
    ("prefix", "stream"), [(prefix, stream) for prefix in PREFIXES for stream in (True, False)]
)
JUNK = [None, True, False, 0, -1, 1.5, 10**400, "", "x", "\ud800", [], [None], {}, {"a": 1}]
JUNK.append(json.loads("[" * 193 + "]" * 193))


@pytest.fixture
def ask(agent):
    """Yields the driver's reply, or its error, to each of so many requests on one connection."""

    async def ask(server, prefix, stream, times):
        async with (
            agent(server, prefix, stream=stream, models={"retries": 0}) as driven,
            driven.model.connect(driven.toolbox.context) as session,
        ):
            for _ in range(times):
                try:
                    yield await session.complete(Request("", [Message("user", "Add.")]))
                except ModelError as error:
                    yield error

    return ask


def framed(response, dice):
    """The response with its HTTP, in one of the ways that servers write it."""
    body = b"".join(response.pieces)
    if response.kind == "text/event-stream":
        body = dice.choice([b"", b"\xef\xbb\xbf", b": hello\n\n"]) + body
        body = body.replace(b"\n", dice.choice([b"\n", b"\r\n", b"\r"]))
    head = dice.choice([b"", b"HTTP/1.1 103 Hints\r\nContent-Type: text/html\r\n\r\n"])
    head += b"HTTP/1.1 200 OK\r\nContent-Type: %b\r\n" % response.kind.encode()
    chunks = b"".join(b"%x\r\n%b\r\n" % (len(piece), piece) for piece in split(body, dice) if piece)
    return head + dice.choice(
        [
            b"Content-Length: %d\r\n\r\n%b" % (len(body), body),
            b"Transfer-Encoding: chunked\r\n\r\n%b0\r\nTrailer: 1\r\n\r\n" % chunks,
            b"Connection: close\r\n\r\n%b" % body,
        ]
    )


def split(data, dice):
    ends = sorted(dice.choices(range(len(data) + 1), k=25))
    return [data[a:b] for a, b in pairwise([0, *ends, None])]


@EVERY
async def test_a_reply_reads_the_same_however_it_is_split_and_never_otherwise_when_cut(
    serve, ask, prefix, stream
):
    dice, sent = random.Random(f"{prefix} {stream}"), {}

    def answer(seen):
        text = "x" + "".join(dice.choices('ab "\\\n\r:é✓😀\u2028\x85{}', k=12)) + "x"
        data = framed(Turn(text, (("p", {"a": text}), ("q", {})), text)(seen), dice)
        sent.update(text=text, cut=dice.random() < 0.5)
        data = data[: dice.randrange(len(data))] if sent["cut"] else data
        return Raw(split(data, dice), close=sent["cut"] or b"Connection: close" in data)

    async for reply in ask(await serve(answer), prefix, stream, ROUNDS // 2):
        if not (sent["cut"] and isinstance(reply, ModelError)):
            assert not isinstance(reply, ModelError), reply
            assert (reply.text, reply.reasoning) == (sent["text"],) * 2
            assert [call.arguments for call in reply.calls] == [{"a": sent["text"]}, {}]


@EVERY
async def test_a_byte_that_is_not_text_never_reaches_a_reply(serve, ask, prefix, stream):
    def answer(seen):
        response = Turn("", (("p", {"a": 1}),))(seen)
        pieces = [piece.replace(b'"a', b'"\xff') for piece in response.pieces]
        return replace(response, pieces=pieces)

    (reply,) = [reply async for reply in ask(await serve(answer), prefix, stream, 1)]
    assert isinstance(reply, ModelError)


def mutate(value, dice):
    if isinstance(value, dict | list) and value and dice.random() < 0.8:
        key = dice.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if dice.random() < 0.15:
            del value[key]
        else:
            value[key] = mutate(value[key], dice)
        return value
    return dice.choice(JUNK)


@EVERY
async def test_malformed_replies_never_crash_a_run(serve, agent, prefix, stream):
    dice = random.Random(f"{prefix} {stream}")

    def garbled(seen):
        response = Turn("Add.", (("p", {"a": 1}),), "Hm.")(seen)
        at = dice.choice([at for at, piece in enumerate(response.pieces) if b"{" in piece])
        head, _, rest = response.pieces[at].partition(b"{")
        event = json.dumps(mutate(json.loads(b"{" + rest), dice)).encode()
        response.pieces[at] = head + event + b"\n\n"
        return response

    server = await serve(garbled, Turn("Done."))
    answers = Counter()
    prices = {"prices": {"input": 1, "output": 1}}
    async with agent(server, prefix, stream=stream, models=prices) as driven:
        for _ in range(ROUNDS):
            server.responses = [garbled, Turn("Done.")]
            run = await driven.run("Add.")
            answers[run.answer] += 1
            assert 0 <= (run.usage.cost or 0) < 1
            assert Run.load(run.trace).answer == run.answer
    assert answers["Done."] > ROUNDS * 0.7


@pytest.mark.parametrize("prefix", ["anthropic", "gemini", "ollama", "openai-chat"])
@pytest.mark.parametrize("arguments", [0, False, []])
async def test_arguments_of_the_wrong_type_are_not_taken_for_none(serve, ask, prefix, arguments):
    call = {"function": {"name": "add", "arguments": arguments}}
    chat = whole({"choices": [{"message": {"tool_calls": [call]}}]})
    server = await serve(chat if prefix == "openai-chat" else Turn("", (("p", arguments),)))
    (reply,) = [reply async for reply in ask(server, prefix, False, 1)]
    assert "one JSON object" in reply.calls[0].problem


def piece(**function):
    return chunk(tool_calls=[{"index": 0, "function": function}])


@pytest.mark.parametrize(
    ("prefix", "response"),
    [
        ("openai-chat", sse(chunk(content="No"), chunk("abort"))),
        ("openai-chat", sse(chunk(content="No"), chunk(content=0), chunk("stop"))),
        ("openai-chat", sse(chunk("stop"), piece(name="add"))),
        ("openai-chat", sse(piece(name="add"), piece(name="sub", arguments="{}"), chunk("stop"))),
        ("openai-chat", Raw([b"SSH-2.0\r\n"])),
        ("openai-chat", Raw([b"HTTP/1.1 101 X\r\nUpgrade: x\r\nConnection: upgrade\r\n\r\n"])),
        ("openai-chat", Response([b"[" * 100_000])),
        ("openai", whole({"status": "in_progress", "output": []})),
        ("openai", sse({"type": "response.failed", "response": {}})),
        ("ollama", Response([b'{"done": "false"}\n'], kind="application/x-ndjson")),
    ],
)
async def test_what_only_looks_like_a_whole_reply_is_tried_again(serve, agent, prefix, response):
    run = await agent(await serve(response, Turn("Yes.")), prefix).run("Well?")
    assert (run.answer, run.steps) == ("Yes.", 1)


async def test_calls_after_the_finish_reason_count_once_the_stream_is_done(serve, agent):
    late = sse(chunk("stop"), piece(name="add", arguments='{"a": 4}'), "[DONE]")
    assert results(await agent(await serve(late, Turn("4"))).run("Add.")) == ["4"]


async def test_blocks_with_one_index_keep_their_own_arguments(serve, agent):
    def one_index(seen):
        response = Turn("", (("p", {"a": 1}), ("q", {"a": 2})))(seen)
        pieces = [piece.replace(b'"index": 1', b'"index": 0') for piece in response.pieces]
        return replace(response, pieces=pieces)

    run = await agent(await serve(one_index, Turn("3")), "anthropic").run("Add.")
    assert results(run) == ["1", "2"]


async def test_bytes_after_a_response_are_not_the_next_one(serve, agent):
    def twice(seen):
        bodies = [Turn("", (("p", {"a": 1}),))(seen).pieces[0], Turn("Stale.")(seen).pieces[0]]
        form = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b"
        return Raw([b"".join(form % (len(body), body) for body in bodies)], close=False)

    run = await agent(await serve(twice, Turn("Fresh.")), stream=False).run("Add.")
    assert (run.answer, results(run)) == ("Fresh.", ["1"])
