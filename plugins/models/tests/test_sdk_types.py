"""Every request validates against the types of its maker's own SDK."""

import json
from collections.abc import Iterator
from functools import cache

import pytest
from pydantic import TypeAdapter

from .dialects import PREFIXES, Turn


@cache
def adapter(prefix):
    if prefix == "openai-chat":
        from openai.types.chat.completion_create_params import CompletionCreateParams as Params
    elif prefix == "openai":
        from openai.types.responses.response_create_params import ResponseCreateParams as Params
    else:
        from anthropic.types.message_create_params import MessageCreateParams as Params
    return TypeAdapter(Params)


def settled(value):
    """pydantic validates an `Iterable` only as it is read."""
    if isinstance(value, dict):
        return {key: settled(item) for key, item in value.items()}
    return [settled(item) for item in value] if isinstance(value, list | Iterator) else value


def validate(prefix, body):
    """Typed dictionaries drop the keys that they do not know, so nothing may be lost."""
    if prefix == "gemini":
        from google.genai import types

        kinds = {
            "contents": list[types.Content],
            "systemInstruction": types.Content,
            "tools": list[types.Tool],
            "generationConfig": types.GenerationConfig,
        }
        for key, value in body.items():
            TypeAdapter(kinds[key]).validate_json(json.dumps(value))
    elif prefix == "ollama":
        from ollama._types import ChatRequest, Message, Options

        ChatRequest.model_validate(body)
        # The server's own types have truncate, shift and tool_call_id. Its SDK lacks them.
        assert body.keys() - {"truncate", "shift"} <= ChatRequest.model_fields.keys()
        assert Options(**body["options"]).model_dump(exclude_none=True) == body["options"]
        for message in body["messages"]:
            Message.model_validate(message)
            assert message.keys() - {"tool_call_id"} <= Message.model_fields.keys()
    else:
        assert settled(adapter(prefix).validate_python(body)) == body


@pytest.mark.parametrize("prefix", PREFIXES)
@pytest.mark.parametrize(
    ("stream", "grammar"), [(True, "native"), (False, "native"), (True, "text")]
)
async def test_requests_fit_the_makers_types(serve, agent, prefix, stream, grammar):
    # OpenAI's own Chat Completions has no reasoning to send back.
    reasoning = "" if prefix == "openai-chat" else "Hm."
    calls = (("p", {"a": 1}), ("q", {"a": "wrong"}))
    turns = [Turn("Adding.", calls, reasoning), Turn("", calls), Turn(""), Turn("Answer: 1")]
    if grammar == "text":
        turns[:2] = [Turn('Call: add {"a": 1}', reasoning=reasoning)]
    server = await serve(*turns)
    models = {"reasoning_effort": "low", "max_output_tokens": 2000, "seed": 1}
    if prefix != "anthropic":  # Its SDK is for the version of the API that has no sampling.
        models["preset"] = "paper"
    driven = agent(server, prefix, stream=stream, grammar=grammar, models=models)
    run = await driven.resume(await driven.run("Add."), "And again?")
    assert run.outcome == "answered"
    assert len(server.requests) >= 4
    for seen in server.requests:
        validate(prefix, seen.body)


@pytest.mark.parametrize(
    ("prefix", "name"),
    [
        ("anthropic", "claude-sonnet-5-6"),
        ("anthropic", "claude-sonnet-5-5"),
        ("openai", "gpt-6.2-sol"),
        ("gemini", "gemini-4-hydrogen"),
    ],
)
async def test_what_a_models_name_adds_fits_too(serve, agent, prefix, name):
    server = await serve(Turn("Yes."))
    for models in ({}, {"reasoning_effort": "none"}):
        await agent(server, prefix, name=name, models=models).run("Well?")
        validate(prefix, server.requests.pop().body)


@pytest.mark.parametrize("prefix", PREFIXES)
async def test_the_types_catch_a_misspelt_field(serve, agent, prefix):
    server = await serve(Turn("Yes."))
    await agent(server, prefix).run("Well?")
    wrong = json.loads(server.requests[0].raw.replace(b'"role"', b'"roll"'))
    with pytest.raises((AssertionError, ValueError)):
        validate(prefix, wrong)
