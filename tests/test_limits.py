"""What is past one of the core's limits is refused cheaply, and what is below them works."""

import json

import pytest
from capped import capped, capped_call

from tarloop import Agent, Call, Reply, Run, Toolbox
from tarloop.testing import ScriptedModel

PLAY = """
    import sys
    from tarloop import Agent, Call, Reply, UsageError
    from tarloop.testing import ScriptedModel

    model = ScriptedModel([{step}, "Answer: ok"])
    try:
        Agent(model, workspace=sys.argv[1], tools=["think"], grammar={grammar!r}).run_sync({task})
        print(model.requests[-1].messages[-1].text)
    except UsageError as error:
        print(error)
"""


def play(workspace, step, task="'Go'", grammar="text"):
    return capped(PLAY.format(step=step, task=task, grammar=grammar), workspace)


def test_a_vast_task_is_refused(workspace):
    assert "limit of 4,000,000 characters" in play(workspace, "'Hm'", task="'x' * 50_000_000")


def test_vast_arguments_are_refused(workspace):
    status, text = capped_call(workspace, "think", "{'thought_process': 'x' * 40_000_000}")
    assert status == "error" and "limit of 32,000,000 characters" in text


def test_endless_standard_input_is_refused(workspace):
    code = """
        import sys, tar_cli
        sys.stdin = open("/dev/zero")
        sys.argv = ["tarloop", "call", "think", "-", "-C", sys.argv[1]]
        try:
            tar_cli.main()
        except SystemExit as ending:
            assert ending.code == 2
    """
    assert "past the limit" in capped(code, workspace)


@pytest.mark.parametrize(
    ("grammar", "step"),
    [("text", "'Call: think\\n' * 100_000"), ("native", "[Call(name='think')] * 100_000")],
)
def test_a_flood_of_calls_runs_none(workspace, grammar, step):
    assert "at most 100 calls" in play(workspace, step, grammar=grammar)


def test_no_reply_takes_the_grammar_longer_than_its_length(workspace):
    code = """
        import sys
        from tarloop import Agent
        from tarloop.testing import ScriptedModel

        for grammar in ("text", "native"):
            for piece in ["Thought:\\n", "```\\n", " ", "*", "`", "</tool_call> ", '{"a":', "1"]:
                for head in ("", "Call: think "):
                    model = ScriptedModel([head + piece * 100_000 + "!", "Answer: ok"])
                    agent = Agent(model, workspace=sys.argv[1], tools=["think"], grammar=grammar)
                    print(agent.run_sync("Go").outcome)
    """
    assert capped(code, workspace).split() == ["answered"] * 32


@pytest.mark.parametrize("grammar", ["native", "text"])
@pytest.mark.parametrize("depth", [90, 150, 199, 201, 500, 100_000])
def test_nested_arguments_never_spoil_the_trace(workspace, grammar, depth):
    text = '{"thought_process": ' + "[" * depth + "]" * depth + "}"
    step = (
        Reply(calls=(Call.parse("think", text),)) if grammar == "native" else f"Call: think {text}"
    )
    model = ScriptedModel([step, "Answer: ok"])
    run = Agent(model, workspace=workspace, tools=["think"], grammar=grammar).run_sync("Go")
    assert model.requests[-1].messages[-1].text.count("Nothing ran") == 1
    assert Run.load(run.trace).events == run.events


async def test_arguments_that_are_no_json_get_a_result(workspace):
    circle = {}
    circle["thought_process"] = circle
    for arguments in (circle, {"thought_process": object()}, {(1, 2): 3}):
        result = await Toolbox(workspace, tools=["think"]).call("think", arguments)
        assert result.status == "error" and "no JSON" in result.text


@pytest.mark.parametrize(
    ("content", "says"), [(None, "limit of 128 MiB"), (b"[" * 1_000_000 + b"\n", "overflow")]
)
def test_a_vast_or_deep_trace_is_refused(tmp_path, content, says):
    with (path := tmp_path / "t.jsonl").open("wb") as file:
        file.write(content) if content else file.truncate(20 << 30)
    code = """
        import sys
        from tarloop import Run, UsageError
        try:
            Run.load(sys.argv[1])
        except UsageError as error:
            print(error)
    """
    assert says in capped(code, path)


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (None, "larger than 1 MiB"),
        ("a = " + "[" * 100_000, "nested"),
        ("a." * 400_000 + "a=1", "parts"),
    ],
    ids=["vast", "deep", "dotted"],
)
def test_vast_or_deep_settings_are_refused(workspace, content, says):
    with (workspace / "tarloop.toml").open("w") as file:
        file.write(content) if content else file.truncate(20 << 30)
    assert says in play(workspace, json.dumps("Hm"))
