"""Runs that follow one another, as the turns of a conversation."""

from dataclasses import astuple

from tarloop import Agent, Reply, Run
from tarloop.testing import ScriptedModel, call


def agent(workspace, *steps, **options):
    model = ScriptedModel(steps)
    return Agent(model, workspace=workspace, tools=["write"], approve=True, **options)


async def test_a_later_run_remembers_the_earlier_and_has_its_own_outcome(workspace):
    signed = Reply(calls=(call("write", path="a.md", content="é\n"),), provider={"sign": ["x"]})
    first = await agent(workspace, signed, "Written.").run("Write.")
    second = await (asked := agent(workspace, "a.md")).run("What did you write?", after=first)
    sent = [astuple(message) for message in asked.model.requests[0].messages]
    assert sent[:-1] == [astuple(message) for message in first.history]
    assert sent[-1][:2] == ("user", "What did you write?")
    assert (first.changed, second.changed, second.outcome) == (["a.md"], [], "answered")
    first.trace.unlink()
    assert [astuple(message) for message in Run.load(second.trace).history[:-1]] == sent


async def test_a_call_that_a_kill_left_open_is_answered_in_the_later_run(workspace):
    first = await agent(workspace, call("write", path="a.md", content=""), "Ok.").run("Write.")
    text = first.trace.read_text()
    first.trace.write_text(text[: text.index('{"type":"call_started"')])
    second = await agent(workspace, "Ok.").run("Well?", after=Run.load(first.trace))
    assert [m.role for m in second.history] == ["user", "assistant", "tool", "user", "assistant"]
    assert second.history[2].text.startswith("Cancelled")


async def test_a_question_goes_straight_to_a_person_who_can_reply(workspace):
    run = await agent(workspace, "Which database?", interactive=True).run("Connect.")
    assert (run.outcome, run.answer, run.steps) == ("answered", "Which database?", 1)
