"""Which tools a model is told of, and the turns that it is spared."""

import asyncio
import json

import pytest

from tarloop import Rating, hookimpl, tool
from tarloop.testing import call

FIX = call("edit", edits=[{"path": "calc.py", "old": "a - b", "new": "a + b"}])


@tool(effects="read", on_demand=True)
def tides(port: str) -> str:
    """Give the times of high water: today's, in local time."""
    return f"{port}: noon"


def described(agent, request=0):
    return {one.name: one for one in agent.model.requests[request].tools}


def results(run):
    return [event for event in run.events if event.type == "call_finished"]


@pytest.fixture
def play(project):
    async def play(*steps, **options):
        options = {"tools": ["read", "edit", tides], "route": True} | options
        agent = project.agent(steps, **options)
        return agent, await agent.run("Go.")

    return play


async def test_the_first_request_is_small_and_the_next_has_the_same_tools(play):
    agent, _ = await play(call("read", path="."), "Done.", tools=None, route=None)
    first, second = agent.model.requests
    assert {"cs", "read", "edit", "sh", "tr", "use", "done"} <= described(agent).keys()
    assert not {"cc", "sa", "dr", "dep", "verify"} & described(agent).keys()
    schemas = [one.schema() for one in first.tools if one.name != "think"]
    assert len(first.system + json.dumps(schemas)) <= 900 * 4
    assert [one.schema() for one in first.tools] == [one.schema() for one in second.tools]


async def test_named_tools_are_all_described_and_none_is_added(play):
    agent, _ = await play("Done.", route=None)
    assert described(agent).keys() == {"read", "edit", "tides"}


async def test_a_tool_on_demand_is_reached_through_use_or_by_name(play):
    agent, run = await play(
        call("use", name="tides"),
        call("use", name="tides", arguments={"port": "Hull"}),
        call("tides", port="Leith"),
        call("use", name="tide", arguments={}),
        call("use", arguments={}),
        "Done.",
    )
    assert described(agent)["use"].description.endswith("tides(port) Give the times of high water.")
    schema, through, direct, unknown, nameless = results(run)
    assert schema.result.text.startswith("Nothing ran.") and '"port"' in schema.result.text
    assert (through.call.name, through.result.text) == ("tides", "Hull: noon")
    assert direct.result.text == "Leith: noon"
    assert unknown.result.status == nameless.result.status == "error"


async def test_use_does_not_get_round_approval(calc, play):
    _, run = await play(call("use", name="edit", arguments=FIX.arguments), "Done.", approve=False)
    assert run.changed == [] and "a - b" in (calc.root / "calc.py").read_text()


async def test_an_answer_comes_with_the_last_edit(calc, play):
    _, run = await play([FIX, call("done", answer="Fixed add.")])
    assert (run.outcome, run.answer, run.steps) == ("verified", "Fixed add.", 1)


async def test_an_answer_beside_a_failed_call_is_not_taken(calc, play):
    stale = call("edit", edits=[{"path": "calc.py", "old": "a / b", "new": "a + b"}])
    _, run = await play([stale, call("done", answer="Early.")], [FIX, call("done", answer="Late.")])
    assert results(run)[1].result.text.startswith("Not taken")
    assert (run.outcome, run.answer) == ("verified", "Late.")


async def test_an_answer_with_a_wrong_edit_is_sent_back(calc, play):
    wrong = call("edit", edits=[{"path": "calc.py", "old": "a * 2", "new": "a * 3"}])
    _, run = await play([wrong, call("done", answer="Fixed.")], "Fixed.", verify={"retries": 1})
    assert run.outcome == "failed" and "test_double" in calc.told(run)[-1]


@pytest.mark.parametrize("wait_seconds", [120, 0])
async def test_the_last_change_of_a_turn_shows_its_check(calc, play, wait_seconds):
    wrong = call("edit", edits=[{"path": "calc.py", "old": "a * 2", "new": "a * 3"}])
    _, run = await play([FIX, wrong], "Done.", verify={"wait_seconds": wait_seconds, "retries": 0})
    first, last = (one.shown or one.result.text for one in results(run))
    assert "So far" not in first
    assert ("So far failed" in last and "test_double" in last) == bool(wait_seconds)


async def test_the_router_learns_which_tools_are_used(play):
    for _ in range(6):
        await play(call("tides", port="Hull"), "Done.")
    await asyncio.sleep(1.1)  # A trace that may still be growing is left for later.
    agent, _ = await play(call("tides", port="Hull"), "Done.")
    assert "tides" in described(agent)
    async with agent.toolbox as box:
        rating = (await box.ratings(box.context))["tides"]
    assert rating.up_front and rating.reason.startswith("used in 100% of")
    agent, _ = await play("Done.", verify={"learn": False})
    assert "tides" not in described(agent)


async def test_a_plugin_rates_a_tool(play):
    class Coastal:
        @hookimpl
        def rate_tools(self):
            return {"tides": Rating(True), "read": Rating(False), "absent": Rating(True)}

    agent, _ = await play("Done.", plugins=[Coastal()])
    assert described(agent).keys() == {"edit", "tides", "use", "done"}
