"""A run whose task is not done never ends as `answered` or `verified`."""

import sys

import pytest

from tarloop import Agent, Retry, Verdict, hookimpl
from tarloop.testing import ScriptedModel, call

QUESTIONS = [
    "Which database do you use?",
    "I found two.\n\n**Which one do you mean?** Let me know.",
    "Which do you want?\n\n1. Postgres\n\n2. SQLite",
    "I need to know:\n- Which port?\n- The user's name",
    "Should I run this?\n\n```sh\nrm -r build\n```",
    "要使用哪个数据库\uff1f",
]


def look() -> str:
    """Look around."""
    return "Nothing here."


def play(workspace, *steps, **options):
    model = ScriptedModel(steps)
    return Agent(model, workspace=workspace, tools=[look], **options).run_sync("Do it"), model


@pytest.mark.parametrize("grammar", ["native", "text"])
@pytest.mark.parametrize(
    "answer",
    [
        "Task not done: I need the `port`.",
        "**Task not done:** I need the `port`.\n\nWhich is it?",
        "I looked.\n\n## task not done\n\nI need the `port`.",
        "Thought: I am stuck.\nTask not done: I need the `port`.",
        "Task not done:\nI need the `port`.",
    ],
)
def test_a_model_that_says_it_is_not_done_is_stopped_with_its_reason(workspace, grammar, answer):
    run, model = play(workspace, answer, grammar=grammar)
    assert '"Task not done:"' in model.requests[0].system
    assert (run.outcome, run.reason.endswith("done. I need the `port`.")) == ("stopped", True)


@pytest.mark.parametrize("question", QUESTIONS)
def test_a_question_that_the_model_does_not_take_back_stops_the_run(workspace, question):
    run, _ = play(workspace, question, "Please tell me.")
    assert (run.outcome, run.answer) == ("stopped", question)
    assert "question" in run.reason


@pytest.mark.parametrize(("grammar", "start"), [("native", ""), ("text", "Answer: ")])
def test_a_closing_offer_stands_once_the_model_confirms(workspace, grammar, start):
    answer = "It is in shop.py. Would you like more detail?"
    run, _ = play(workspace, start + answer, f"{start}Task done.", grammar=grammar)
    assert (run.outcome, run.answer) == ("answered", answer)


def test_a_model_may_go_back_to_work_in_place_of_asking(workspace):
    run, _ = play(workspace, "Where is it?", call("look"), "It is not here.")
    assert (run.outcome, run.answer) == ("answered", "It is not here.")


@pytest.mark.parametrize(
    "answer",
    [
        "Why did it fail?\n\nThe sign was wrong.",
        'It prints "Are you sure?" and exits.',
        "Use `a ? b : c`, as in https://example.com/?q=1.",
        "It prints:\n```\nTask not done: why?\n```",
        "A task not done: that is what the flag marks.",
    ],
)
def test_an_answer_that_asks_nothing_costs_no_further_turn(workspace, answer):
    run, _ = play(workspace, answer)
    assert (run.outcome, run.steps) == ("answered", 1)


class Judge:
    def __init__(self, *decisions):
        self._decisions = iter(decisions)

    @hookimpl
    def before_answer(self):
        return next(self._decisions, None)


def test_giving_up_does_not_hide_a_failure(workspace):
    judge = Judge(Verdict(outcome="failed", reason="A test broke."))
    assert play(workspace, "Task not done: too hard.", plugins=[judge])[0].outcome == "failed"


def test_rewording_does_not_finish_a_task_but_more_work_may(workspace):
    for rest, outcome in [(["Sorry."], "stopped"), ([call("look"), "Found."], "answered")]:
        judge = Judge(Retry(reason="Try again."))
        run, _ = play(workspace, "Task not done: too hard.", *rest, plugins=[judge])
        assert run.outcome == outcome


def test_a_script_sees_half_done_work_and_the_user_can_reply(
    tarloop, chat_server, workspace, monkeypatch
):
    monkeypatch.setenv("TARLOOP_TOOLCHAINS__PYTHON", sys.executable)
    (workspace / "shop.py").write_text("def rate():\n    return 1\n")
    test = "import shop\n\ndef test_rate():\n    assert shop.rate() == 2\n"
    (workspace / "test_shop.py").write_text(test)
    edit = ("edit", {"edits": [{"path": "shop.py", "old": "1", "new": "2"}]})
    server = chat_server(edit, "Task not done: which currency?", "Nothing more is needed.")
    done = tarloop("run", "Fix the rate and the currency", *server.flags, "--yes")
    assert (done.returncode, "\nthe work so far is verified" in done.stdout) == (3, True)
    code, run = tarloop.json("resume", "last", "Leave the currency")
    assert (code, run["outcome"]) == (0, "verified")
