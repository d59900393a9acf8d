"""What happens when the context is full."""

from itertools import count

import pytest

from tarloop import Agent, ContextOverflow, Reply, Result, Run, tool
from tarloop.testing import ScriptedModel, call

from .dialects import PREFIXES, SIGNATURE, Turn
from .server import error, of_type, results, whole


def too_long(needed, window):
    return error(
        400, "Too long", type="exceed_context_size_error", n_prompt_tokens=needed, n_ctx=window
    )


@pytest.mark.parametrize(
    "response",
    [
        too_long(900, 500),
        error(500, "Too long", type="exceed_context_size_error", n_prompt_tokens=900, n_ctx=500),
        error(429, "Request too large for m on tokens per min (TPM): Limit 500, Requested 900."),
        error(400, "prompt is too long: 900 tokens > 500 maximum"),
        error(400, "maximum context length is 500 tokens. However, your messages resulted in 900"),
        error(400, "maximum context length is 500 tokens. However, you requested about 900 tokens"),
        error(
            400, "The input token count (900) exceeds the maximum number of tokens allowed (500)"
        ),
        whole(
            {"error": "request (900 tokens) exceeds the available context size (500 tokens)"}, 413
        ),
    ],
)
async def test_a_prompt_that_can_never_fit_stops_the_run_with_both_sizes(serve, agent, response):
    server = await serve(response)
    run = await agent(server).run("Well?")
    assert (run.outcome, len(server.requests)) == ("stopped", 1)
    assert "needs 900 tokens, and the model's window is 500" in run.reason


async def test_an_overflow_without_sizes_states_those_that_we_know(serve, agent):
    server = await serve(whole({"error": "the input length exceeds the context length"}, 400))
    run = await agent(server, "ollama").run("Well?")
    assert "tokens, and models.context_window is 32,768" in run.reason


async def test_compaction_ends_once_it_gains_nothing(serve, agent):
    turns = [Turn(f"{n} " * 400, ((f"c{n}", {"a": n}),)) for n in range(6)]
    server = await serve(*turns, too_long(900, 500))
    run = await agent(server).run("Add.")
    assert "cannot be shortened" in run.reason
    assert 1 <= len(of_type(run, "compacted")) <= 4


@pytest.mark.parametrize("prefix", PREFIXES)
async def test_a_long_run_goes_on_and_every_kept_call_has_its_result(serve, agent, prefix):
    steps = count()

    def small(seen):
        if len(seen.raw) > 8000:
            return too_long(len(seen.raw) // 4, 2000)
        n = next(steps)
        calls = tuple((f"c{n}{side}", {"a": n, "b": 100 * b}) for b, side in enumerate("pq"))
        return Turn("Done.") if n == 20 else Turn(f"{'Filler. ' * 60}Step {n} holds.", calls)

    server = await serve(small)
    run = await agent(server, prefix).run("The task.")
    assert (run.answer, len(results(run))) == ("Done.", 40)
    assert 2 <= len(of_type(run, "compacted")) <= 10
    for seen in server.requests:
        assert b"The task." in seen.raw
        for n in range(20):
            assert seen.raw.count(b'"c%dp"' % n) == seen.raw.count(b'"c%dq"' % n) in (0, 2)
    assert b'"c19p"' in server.requests[-1].raw
    assert [m.text for m in Run.load(run.trace).history] == [m.text for m in run.history]


async def test_a_set_window_is_kept_though_the_server_never_complains(serve, agent):
    steps = count()

    def silent(seen):
        n, tokens = next(steps), len(seen.raw) // 4
        return Turn("word " * 200, ((f"c{n}", {"a": n}),) * (n < 20), tokens=tokens)

    server = await serve(silent)
    run = await agent(server, models={"context_window": 2000}).run("The task.")
    assert run.outcome == "answered"
    assert max(len(seen.raw) for seen in server.requests) // 4 <= 2000


async def test_anthropics_thinking_is_not_sent_back_after_a_compaction(serve, agent):
    turns = [Turn("word " * 300, ((f"c{n}", {"a": n}),), "Hm.") for n in range(4)]
    server = await serve(*turns[:3], too_long(900, 800), turns[3], Turn("Done."))
    await agent(server, "anthropic").run("Add.")
    assert [seen.raw.count(SIGNATURE.encode()) for seen in server.requests] == [0, 1, 2, 3, 0, 1]


@tool(effects="read")
def check(round: int) -> Result:
    """Check."""
    return Result(status="fail", text=f"fail: {round} tests\n" + "detail " * 300)


@tool(effects="read")
def dump(size: int) -> str:
    """Dump."""
    return "x" * size


async def test_the_notes_keep_follow_ups_conclusions_and_the_latest_verdict(workspace):
    thought = "A long way round. " * 50 + "So the cache is to blame."
    first = ScriptedModel([Reply(text=thought, calls=(call("check", round=9),)), "It is slow."])
    options = {"workspace": workspace, "tools": [check, dump]}
    run = await Agent(first, **options).run("Find the fault.")
    full = ContextOverflow("Full.")
    dumps = [call("dump", size=3000 + n) for n in range(4)]
    model = ScriptedModel([call("check", round=2), *dumps[:3], full, dumps[3], full, "Done."])
    run = await Agent(model, **options).resume(run, "Do not touch setup.py.")
    notes, *kept = model.requests[-1].messages
    assert (run.answer, len(of_type(run, "compacted"))) == ("Done.", 2)
    assert notes.text.startswith("Find the fault.")
    for part in ("Do not touch setup.py.", "So the cache is to blame.", "It is slow.", "2 tests"):
        assert part in notes.text
    assert "9 tests" not in notes.text
    assert [message.role for message in kept] == ["assistant", "tool"]


@pytest.mark.parametrize("own_turns", [0, 1, 3])
async def test_a_conversation_is_compacted_across_its_runs(workspace, own_turns):
    options, run = {"workspace": workspace, "tools": [dump]}, None
    for task in ("Never touch setup.py.", "Look.", "Look again."):
        model = ScriptedModel([call("dump", size=3000), "Seen."])
        run = await Agent(model, **options).run(task, after=run)
    dumps = [call("dump", size=3001 + n) for n in range(own_turns)]
    model = ScriptedModel([*dumps, ContextOverflow("Full."), "Done."])
    run = await Agent(model, **options).run("Now fix it.", after=run)
    notes, *kept = model.requests[-1].messages
    assert run.answer == "Done."
    assert notes.text.startswith("Now fix it.") and "Never touch setup.py." in notes.text
    assert kept[0].role == "assistant" and len(kept) < len(model.requests[-2].messages) - 2


async def test_the_notes_list_calls_and_never_quote_a_models_own_reasoning(workspace):
    turns = [Reply(reasoning="In private.", calls=(call("dump", size=n),)) for n in (3000, 3001)]
    model = ScriptedModel([*turns, ContextOverflow("Full."), "Done."])
    await Agent(model, workspace=workspace, tools=[dump]).run("Look.")
    notes = model.requests[-1].messages[0].text
    assert ('dump {"size":3000}: ok' in notes, "In private." in notes) == (True, False)


async def test_a_turn_too_large_by_itself_is_removed_and_the_model_is_told(workspace):
    model = ScriptedModel([call("dump", size=20_000), ContextOverflow("Full.", 6000, 2000), "Ok."])
    run = await Agent(model, workspace=workspace, tools=[dump]).run("Look.")
    (notes,) = model.requests[-1].messages
    assert run.answer == "Ok."
    assert "Ask for less" in notes.text
