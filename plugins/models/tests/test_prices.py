from dataclasses import replace

import genai_prices
import pytest

from tar_models.prices import cost_of
from tarloop import Agent, Run, Usage

from .dialects import Turn, chunk
from .server import of_type, sse, whole


async def test_the_users_prices_count_cached_tokens_apart_and_keep_the_budget(serve, agent):
    server = await serve(Turn("", (("p", {"a": 1}),)))
    prices = {"input": 1000, "cache_read": 100, "output": 2000}
    run = await agent(server, models={"prices": prices}, max_cost=1).run("Add.")
    assert run.usage.cost == pytest.approx(2 * (0.8 + 0.02 + 0.06))
    assert "money budget" in run.reason


@pytest.mark.parametrize(
    ("prefix", "provider"), [("openai", "openai"), ("anthropic", "anthropic"), ("gemini", "google")]
)
async def test_each_default_model_has_a_price(workspace, prefix, provider):
    model = Agent(f"{prefix}:", workspace=workspace, tools=[], api_key="dummy").model  # Never run.
    counts = {"input_tokens": 9000, "cache_read_tokens": 8000, "output_tokens": 100}
    listed = genai_prices.calc_price(genai_prices.Usage(**counts), model.name, provider_id=provider)
    assert await cost_of(model, Usage(**counts)) == float(listed.total_price) > 0


@pytest.mark.parametrize(
    ("name", "url"), [("openai:new", None), ("openai:gpt-5", "https://x.example")]
)
async def test_an_unknown_model_or_seller_has_no_price(workspace, name, url):
    model = Agent(name, workspace=workspace, tools=[], api_key="dummy", base_url=url).model
    assert await cost_of(model, Usage(input_tokens=9000)) is None


PRICES = {"input": 1000, "output": 1000}
FAILED = {"status": "failed", "error": {"code": "server_error"}, "usage": {"input_tokens": 400}}
MALFORMED = {
    "candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}],
    "usageMetadata": {"promptTokenCount": 300, "thoughtsTokenCount": 100},
}


@pytest.mark.parametrize(
    ("prefix", "response"),
    [
        ("gemini", sse(MALFORMED)),
        ("openai", whole(FAILED)),
        ("openai", sse({"type": "response.failed", "response": FAILED})),
        ("openai-chat", sse(chunk("error") | {"usage": {"prompt_tokens": 400}})),
        (
            "anthropic",
            sse(
                {"type": "message_start", "message": {"usage": {"input_tokens": 400}}},
                {"type": "error", "error": {"type": "overloaded_error"}},
            ),
        ),
    ],
)
async def test_failed_tries_are_counted_and_use_up_the_budget(serve, agent, prefix, response):
    server = await serve(response)
    run = await agent(server, prefix, models={"prices": PRICES}, max_cost=1).run("Well?")
    assert (len(server.requests), run.usage.cost) == (3, pytest.approx(1.2))
    assert "money budget of $1 is used up" in run.reason
    assert Run.load(run.trace).usage == run.finished.usage == run.usage


@pytest.mark.parametrize(("end", "limits"), [("hang up", {}), ("stall", {"max_seconds": 0.5})])
async def test_a_stream_that_never_reports_its_usage_is_estimated(serve, agent, end, limits):
    broken = replace(sse(*[chunk(content="word ")] * 50), end=end)
    run = await agent(await serve(broken, Turn("Yes.")), **limits).run("Well?")
    (failed,) = of_type(run, "try_failed")
    assert (failed.estimated, failed.usage.output_tokens) == (True, 50)
    assert run.usage.input_tokens - 1000 * run.steps == failed.usage.input_tokens > 100
