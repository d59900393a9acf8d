import asyncio

from tarloop import Agent, Toolbox
from tarloop.testing import ScriptedModel, call, check_tool

NAME = "check_json"


def test_it_keeps_the_contract():
    check_tool(NAME)


def test_valid_text_passes(tmp_path):
    result = asyncio.run(Toolbox(tmp_path).call(NAME, {"text": "[1, 2]"}))
    assert result.status == "pass"


def test_invalid_text_fails_with_its_place(tmp_path):
    result = asyncio.run(Toolbox(tmp_path).call(NAME, {"text": "[1,\n 2 3]"}))
    assert (result.status, result.data) == ("fail", {"line": 2, "column": 4})


def test_a_model_reads_the_result(tmp_path):
    model = ScriptedModel([call(NAME, text="{}"), lambda request: request.messages[-1].text])
    agent = Agent(model, workspace=tmp_path, tools=[NAME], state_dir=tmp_path / "state")
    assert agent.run_sync("Is {} valid?").answer == "Valid JSON: a dict."
