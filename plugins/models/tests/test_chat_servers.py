"""The ways in which servers of Chat Completions differ."""

import pytest

from .dialects import Turn, chunk
from .server import error, notices, of_type, results, sse, whole


def call(arguments, **fields):
    return chunk(tool_calls=[{"function": {"name": "add", "arguments": arguments}, **fields}])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"index": 0, "id": "p"}, {"index": 0, "id": "q"}),
        ({"id": "p"}, {"id": "q"}),
        ({"index": 0}, {"index": 0}),
        ({"index": 0, "id": "p"}, {"index": 1, "id": "p"}),
    ],
)
async def test_two_calls_stay_two_whatever_their_indexes(serve, agent, first, second):
    both = sse(call('{"a": 1}', **first), call('{"a": 2}', **second), chunk("tool_calls"))
    assert results(await agent(await serve(both, Turn("Done."))).run("Add.")) == ["1", "2"]


async def test_pieces_that_interleave_and_repeat_their_name_are_joined(serve, agent):
    pieces = [('{"a"', 0, "p"), ('{"a"', 1, "q"), (": 1}", 0, "p"), (": 2}", 1, "q")]
    both = sse(*(call(text, index=at, id=id) for text, at, id in pieces), chunk("tool_calls"))
    assert results(await agent(await serve(both, Turn("Done."))).run("Add.")) == ["1", "2"]


async def test_a_refused_stop_is_left_out_from_then_on_and_the_text_is_cut_here(serve, agent):
    def strict(seen):
        if "stop" in seen.body:
            return error(400, "Unsupported parameter", param="stop", code="unsupported_parameter")
        if b"Observation: 3" in seen.raw:
            return Turn("Answer: 3")
        return Turn('Call: add {"a": 1, "b": 2}\nObservation: 99\nAnswer: 99')

    server = await serve(strict)
    driven = agent(server, grammar="text", models={"retries": 0})
    assert [(await driven.run("Add.")).answer for _ in range(2)] == ["3", "3"]
    assert ["stop" in seen.body for seen in server.requests] == [True] + [False] * 4


async def test_a_refused_setting_is_left_out_with_a_warning(serve, agent):
    server = await serve(error(400, "Unsupported value: 'temperature' is fixed"), Turn("Yes."))
    run = await agent(server, models={"temperature": 0.2, "top_p": 0.5}).run("Well?")
    assert "refuses temperature" in notices(run)
    assert {"temperature", "top_p"} & server.requests[1].body.keys() == {"top_p"}


async def test_the_output_limit_takes_the_name_that_the_server_wants(serve, agent):
    refusal = error(400, "Use 'max_completion_tokens' instead.", param="max_tokens")
    server = await serve(refusal, Turn("Yes."))
    await agent(server, models={"max_output_tokens": 99}).run("Well?")
    assert server.requests[1].body["max_completion_tokens"] == 99
    assert "max_tokens" not in server.requests[1].body


async def test_openrouter_gets_its_reasoning_back_and_says_what_it_charged(serve, agent):
    detail = {"type": "reasoning.text", "index": 0}
    secret = {"type": "reasoning.encrypted", "index": 1, "data": "xyz"}
    first = sse(
        chunk(reasoning="Su", reasoning_details=[detail | {"text": "Su"}]),
        chunk(reasoning="ms", reasoning_details=[detail | {"text": "ms", "signature": "s"}]),
        chunk(reasoning_details=[secret]),
        call('{"a": 1}', id="p", extra_content={"google": {"thought_signature": "g"}}),
        chunk("tool_calls") | {"usage": {"prompt_tokens": 900, "cost": 0.25}},
        "[DONE]",
    )
    first.pieces.insert(0, b": PROCESSING\n\n")
    server = await serve(first, Turn("Done."))
    run = await agent(server).run("Add.")
    sent = server.requests[1].body["messages"][2]
    assert sent["reasoning"] == "Sums"
    assert sent["reasoning_details"] == [detail | {"text": "Sums", "signature": "s"}, secret]
    assert sent["tool_calls"][0]["extra_content"] == {"google": {"thought_signature": "g"}}
    assert run.usage.cost == 0.25


async def test_azure_keeps_its_query_and_takes_the_key_in_its_own_header(serve, agent):
    server = await serve(Turn("Yes."))
    url = f"{server.url}/openai/deployments/d?api-version=2024-10-21"
    await agent(server, base_url=url, api_key="0123456789").run("Well?")
    seen = server.requests[0]
    assert seen.target == "/openai/deployments/d/chat/completions?api-version=2024-10-21"
    assert seen.headers["api-key"] == "0123456789"
    assert "authorization" not in seen.headers


async def test_nulls_lists_and_thinking_tags_are_understood(serve, agent):
    text = [{"type": "text", "text": "<think>Hm.</think>\n\nYes."}]
    nulls = [{"choices": None}, {"choices": [{"delta": None}]}, chunk(tool_calls=None)]
    run = await agent(await serve(sse(*nulls, chunk("stop", content=text)))).run("Well?")
    assert (run.answer, of_type(run, "thought")[0].text) == ("Yes.", "Hm.")


async def test_a_refusal_stops_the_run(serve, agent):
    reply = whole({"choices": [{"message": {"content": None, "refusal": "I will not."}}]})
    run = await agent(await serve(reply)).run("Well?")
    assert run.outcome == "stopped"
    assert "I will not." in run.reason


async def test_a_stream_without_a_finish_reason_counts_only_if_the_user_says_so(serve, agent):
    server = await serve(sse(chunk(content="Yes."), "[DONE]"))
    assert "needs_finish_reason" in (await agent(server).run("Well?")).reason
    run = await agent(server, models={"needs_finish_reason": False}).run("Well?")
    assert run.answer == "Yes."


async def test_a_prompt_that_the_server_cut_is_noticed(serve, agent):
    run = await agent(await serve(Turn("Yes.", tokens=2000))).run("some words " * 4500)
    assert "input was lost" in notices(run)
    assert "OLLAMA_CONTEXT_LENGTH" in notices(run)


@pytest.mark.parametrize("reasoning", ["", "Hm."])
async def test_a_prompt_that_stops_growing_is_noticed_unless_reasoning_explains_it(
    serve, agent, reasoning
):
    first = Turn("word " * 500, (("p", {"a": 1}),), reasoning, tokens=4096)
    run = await agent(await serve(first, Turn("1", tokens=4096))).run("Add.")
    assert ("input was lost" in notices(run)) == (not reasoning)


@pytest.mark.parametrize(("tokens", "warned"), [(115, True), (600, False)])
async def test_tools_that_the_server_dropped_are_noticed(serve, agent, tokens, warned):
    def lookup(query: str) -> str:
        return query

    lookup.__doc__ = "Look a thing up. " * 50
    server = await serve(Turn("I have no tools.", tokens=tokens))
    run = await agent(server, tools=[lookup]).run("Look it up.")
    assert ("--grammar text" in notices(run)) == warned


@pytest.mark.parametrize("id", ["functions.add:0", "call_1__thought__" + "Ab+/" * 500])
async def test_a_models_own_call_ids_go_back_to_it_and_to_no_other(serve, agent, id):
    server = await serve(Turn("", ((id, {"a": 1}),)), Turn("1"))
    stopped = await agent(server, max_steps=1).run("Add.")
    run = await agent(server).resume(stopped.trace)
    await agent(server, "anthropic").resume(run, "Sure?")
    assert [seen.raw.count(id.encode()) for seen in server.requests] == [0, 2, 0]


async def test_claude_behind_a_gateway_is_asked_to_cache_and_gets_its_thinking_back(serve, agent):
    pieces = [{"thinking": "H"}, {"thinking": "m."}, {"thinking": "", "signature": "signed"}]
    thinking = [chunk(thinking_blocks=[{"type": "thinking", "index": 0, **p}]) for p in pieces]
    call = {"index": 0, "id": "p", "function": {"name": "add", "arguments": '{"a": 1}'}}
    usage = {"usage": {"prompt_tokens": 5000}}
    server = await serve(
        sse(*thinking, chunk("tool_calls", tool_calls=[call]), usage),
        sse(chunk("stop", content="1"), usage),
    )
    run = await agent(server, name="anthropic/claude-sonnet-5.6").run("Add.")
    body = server.requests[1].body
    assert body["cache_control"] == {"type": "ephemeral"}
    block = {"type": "thinking", "thinking": "Hm.", "signature": "signed"}
    assert body["messages"][2]["thinking_blocks"] == [block]
    assert "reports no prompt caching" in notices(run)
