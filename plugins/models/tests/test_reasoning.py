"""What a model is asked for, by whether it has reasoning of its own, and what a refusal shows."""

import pytest

from tarloop import Agent, Toolbox, UsageError

from .dialects import SIGNATURE, Turn, chunk
from .server import add, error, notices, of_type, sse, whole

SUMMARISED = {"type": "adaptive", "display": "summarized"}
NONE = {"reasoning_effort": "none"}
ONE_CALL = (("p", {"a": 1}),)


@pytest.mark.parametrize(
    ("reasons", "names"),
    [
        (True, "claude-sonnet-5-6 anthropic/claude-haiku-5.5 us.anthropic.claude-opus-5-v1:0"),
        (True, "claude-mythos-preview gpt-6.2-sol openai/gpt-5 gpt-5.3-codex o3 o4-mini"),
        (True, "gemini-4-hydrogen gemini-2.5-pro gemini-flash-latest gpt-oss:20b Qwen/Qwen3-8B"),
        (False, "claude-opus-4-8 claude-sonnet-4-20250514 claude-3-5-haiku gpt-4o gpt-5.4"),
        (False, "gemini-2.0-flash gemini-2.5-flash-lite qwen3-coder llama3.3 olmo3 m"),
    ],
)
def test_a_name_tells_whether_the_model_reasons(workspace, reasons, names):
    for name in names.split():
        options = {"workspace": workspace, "tools": [], "base_url": "http://127.0.0.1"}
        assert Agent(f"openai-chat:{name}", **options).model.reasons == reasons, name


@pytest.mark.parametrize(
    ("name", "options", "offered"),
    [
        ("claude-sonnet-5-6", {}, False),
        ("claude-sonnet-5-6", {"models": NONE}, False),
        ("claude-sonnet-5-6", {"tools": ["think"]}, True),
        ("claude-sonnet-5-6", {"models": {"own_reasoning": False}}, True),
        ("ours", {"models": {"base_model": "claude-sonnet-5-6"}}, False),
        ("ours", {"models": {"reasoning_effort": "low"}}, False),
        ("ours", {}, True),
    ],
)
async def test_think_is_for_other_models_and_whoever_names_it(serve, agent, name, options, offered):
    server = await serve(Turn("Yes."))
    run = await agent(server, "anthropic", name=name, **{"tools": None} | options).run("Well?")
    assert (b"thought_process" in server.requests[0].raw) == offered
    assert ("think" in run.started.tools) == offered


def test_a_host_with_its_own_loop_can_leave_think_out(workspace):
    left_out = Toolbox(workspace).tools.keys() - Toolbox(workspace, model_reasons=True).tools.keys()
    assert left_out == {"think"}


@pytest.mark.parametrize(("name", "asked"), [("claude-sonnet-5-6", False), ("llama3", True)])
async def test_the_text_grammar_asks_only_other_models_for_thoughts(serve, agent, name, asked):
    server = await serve(Turn("Observation: made up"), Turn("Answer: Yes."))
    run = await agent(server, name=name, tools=None, grammar="text").run("Well?")
    assert (run.answer, len(server.requests)) == ("Yes.", 2)
    assert (b"thought" in server.requests[1].raw.lower()) == asked


@pytest.mark.parametrize(
    ("name", "models", "thinking", "effort", "limit"),
    [
        ("claude-sonnet-5-6", {}, SUMMARISED, None, 128_000),
        ("claude-sonnet-5-6", {"preset": "paper"}, SUMMARISED, None, 128_000),
        ("claude-sonnet-5-6", NONE, SUMMARISED, "low", 128_000),
        ("claude-opus-5-5", NONE, SUMMARISED, "low", 128_000),
        ("claude-sonnet-5-5", NONE, {"type": "between_tools"}, None, 128_000),
        ("claude-haiku-5-5", NONE, {"type": "disabled"}, None, 128_000),
        ("claude-haiku-4-5", {}, None, None, 64_000),
        (
            "claude-opus-4-1",
            {"reasoning_budget": 20_000},
            {"type": "enabled", "budget_tokens": 20_000},
            None,
            28_192,
        ),
        ("qwen3", {}, None, None, 16_384),
    ],
)
async def test_claude_gets_what_its_version_takes(
    serve, agent, name, models, thinking, effort, limit
):
    server = await serve(Turn("Yes."))
    await agent(server, "anthropic", name=name, models=models).run("Well?")
    body = server.requests[0].body
    sent = body.get("thinking"), body.get("output_config", {}).get("effort"), body["max_tokens"]
    assert sent == (thinking, effort, limit)


async def test_a_budget_for_thinking_must_leave_room_for_the_reply(serve, agent):
    with pytest.raises(UsageError, match="reasoning_budget must be less"):
        agent(await serve(), "anthropic", models={"reasoning_budget": 9, "max_output_tokens": 9})


@pytest.mark.parametrize(
    ("name", "models", "config"),
    [
        ("gemini-4-hydrogen", {}, {"includeThoughts": True}),
        ("gemini-4-hydrogen", NONE, {"thinkingLevel": "LOW", "includeThoughts": True}),
        ("gemini-2.5-flash", NONE, {"thinkingBudget": 0}),
        ("gemini-2.0-flash", {}, None),
    ],
)
async def test_gemini_is_asked_for_summaries_if_it_thinks(serve, agent, name, models, config):
    server = await serve(Turn("Yes."))
    await agent(server, "gemini", name=name, models=models).run("Well?")
    assert server.requests[0].body.get("generationConfig", {}).get("thinkingConfig") == config


async def test_an_account_that_may_not_have_summaries_goes_on_without(serve, agent):
    refused = error(400, "Your organization must be verified", param="reasoning.summary")
    server = await serve(refused, Turn("Yes."))
    run = await agent(server, "openai", name="gpt-6.2-sol").run("Well?")
    assert [seen.body.get("reasoning") for seen in server.requests] == [{"summary": "auto"}, None]
    assert run.answer == "Yes."


async def test_cut_replies_name_the_setting(serve, agent):
    run = await agent(await serve(Turn(reasoning="Hm.", cut=True)), "anthropic").run("Well?")
    assert "cut off at its output limit" in run.reason
    assert "models.max_output_tokens" in notices(run)


DECLINED = {
    "stop_reason": "refusal",
    "stop_details": {"type": "refusal", "category": "bio", "explanation": "Not this."},
}
A_CALL = {"type": "tool_use", "id": "p", "name": "add", "input": {"a": 1}}
FILTERS = {"violence": {"filtered": True}, "hate": {"filtered": False}}


@pytest.mark.parametrize(
    ("prefix", "response", "reason"),
    [
        ("anthropic", whole({"content": [A_CALL], **DECLINED}), "is bio. Not this."),
        (
            "anthropic",
            sse(
                {"type": "content_block_start", "index": 0, "content_block": A_CALL},
                {"type": "message_delta", "delta": DECLINED},
            ),
            "is bio. Not this.",
        ),
        ("openai-chat", sse(chunk(content="Half"), chunk("refusal")), "The reason: refusal."),
        (
            "openai-chat",
            sse(
                {
                    "choices": [
                        {"finish_reason": "content_filter", "content_filter_results": FILTERS}
                    ]
                }
            ),
            "content_filter, violence.",
        ),
        ("openai-chat", error(403, "Not this.", code="cyber_policy"), "(cyber_policy)"),
        (
            "openai",
            sse({"type": "response.failed", "response": {"error": {"code": "bio_policy"}}}),
            "(bio_policy)",
        ),
        (
            "gemini",
            sse({"candidates": [{"finishReason": "SAFETY", "finishMessage": "Not this."}]}),
            "SAFETY. Not this.",
        ),
    ],
)
async def test_a_refusal_shows_its_reason_and_is_not_retried(
    serve, agent, prefix, response, reason
):
    server = await serve(response)
    run = await agent(server, prefix).run("Well?")
    assert (run.outcome, len(server.requests)) == ("stopped", 1)
    assert "refused" in run.reason
    assert reason in run.reason
    assert not of_type(run, "call_finished")
    assert len(run.history) == 1


async def test_a_refusal_points_to_a_named_tool_that_asks_for_reasoning(serve, agent):
    server = await serve(whole({"content": [], **DECLINED}))
    run = await agent(server, "anthropic", tools=["think", add]).run("Well?")
    assert run.reason.endswith("Leave out: think.")


async def test_reasoning_that_the_provider_no_longer_takes_is_left_out(serve, agent):
    stale = error(400, "Invalid `signature`. The block is bound to a different conversation.")
    second = Turn("", (("q", {"a": 2}),), "Hm.")
    server = await serve(Turn("", ONE_CALL, "Hm."), stale, second, Turn("3"))
    run = await agent(server, "anthropic").run("Add.")
    assert [seen.raw.count(SIGNATURE.encode()) for seen in server.requests] == [0, 1, 0, 1]
    assert (run.answer, "without its earlier reasoning" in notices(run)) == ("3", True)
    server = await serve(Turn("", ONE_CALL, "Hm."), stale)
    assert "different conversation" in (await agent(server, "anthropic").run("Add.")).reason
