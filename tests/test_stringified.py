"""A list or an object that a model sends as a string of JSON."""

import json
import os

import pytest
from command import Command
from pydantic import BaseModel

from tarloop import Agent, Tool, Toolbox, hookimpl, tool
from tarloop.testing import ScriptedModel, call


class Place(BaseModel):
    lines: list[int]


@tool(effects="read")
def echo(
    paths: list[str] | None = None,
    place: Place | None = None,
    places: list[Place] | None = None,
    text: str = "",
    either: str | list[str] = "",
) -> dict:
    """Give back the one argument that was sent."""
    found = place.model_dump() if place else places and [one.model_dump() for one in places]
    return {"got": paths or found or text or either}


@pytest.mark.parametrize(
    ("arguments", "got"),
    [
        ({"paths": ' ["a.py"]'}, ["a.py"]),
        ({"paths": ['["a.py"]']}, ['["a.py"]']),
        ({"place": '{"lines": [1]}'}, {"lines": [1]}),
        ({"place": {"lines": "[1]"}}, {"lines": [1]}),
        ({"places": ['{"lines": [1]}']}, [{"lines": [1]}]),
        ({"text": '["a.py"]'}, '["a.py"]'),
        ({"either": '["a.py"]'}, '["a.py"]'),
        ({"paths": json.dumps('["a.py"]')}, None),
        ({"place": '{"lines": "[1]"}'}, None),
        ({"paths": '{"a": 1}'}, None),
        ({"paths": "[a.py]"}, None),
        ({"paths": "[" * 100_000}, None),
    ],
    ids=lambda value: repr(value)[:40],
)
async def test_it_is_decoded_once_and_only_where_no_string_fits(workspace, arguments, got):
    result = await Toolbox(workspace, tools=[echo]).call("echo", arguments)
    assert result.data.get("got") == got
    assert got or result.text.startswith("Wrong arguments")


async def test_a_tool_with_a_schema_of_its_own_gets_it_too(workspace):
    schema = {"type": "object", "properties": {"ids": {"type": ["array", "null"]}}}
    count = Tool(lambda ids: len(ids), name="count", input_schema=schema, effects="read")
    assert (await Toolbox(workspace, tools=[count]).call("count", {"ids": "[1, 2]"})).text == "2"


async def test_in_a_run_the_hooks_judge_what_the_tool_gets(workspace):
    seen = []

    class Watcher:
        @hookimpl
        def before_tool_call(self, call):
            seen.append(call.arguments)

    model = ScriptedModel([call("echo", paths='["a.py"]'), "Done."])
    run = await Agent(model, workspace=workspace, tools=[echo], plugins=[Watcher()]).run("Go.")
    assert seen == [{"paths": ["a.py"]}]
    assert [e.result.data for e in run.events if e.type == "call_finished"] == [{"got": ["a.py"]}]


async def test_cc_takes_it_over_mcp(workspace):
    from mcp import Client, StdioServerParameters

    (workspace / "a.py").write_text("fine = 1\n")
    (workspace / "b.py").write_text("def broken(:\n")
    words = ["mcp", "-C", str(workspace)]
    server = StdioServerParameters(command=Command.path, args=words, env=dict(os.environ))
    async with Client(server) as client:
        result = await client.call_tool("cc", {"paths": '["a.py"]'})
    assert result.content[0].text.startswith("No errors.")
