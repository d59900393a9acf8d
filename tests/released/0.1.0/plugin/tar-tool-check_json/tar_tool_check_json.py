"""The `check_json` tool for tarloop."""

import json

from tarloop import Example, Result, Tool, hookimpl, tool

TARLOOP_API = 1
DESCRIPTION = "Check whether a text is valid JSON."
# Models that write their calls as text learn the tool from this.
EXAMPLE = Example(
    task="Is [1, 2] valid JSON?",
    thought="I can check that.",
    arguments={"text": "[1, 2]"},
    observation="Valid JSON: a list.",
    answer="Yes.",
)


# Effects are read, execute, write and network. A tool that writes needs the user's approval.
@tool(name="check_json", description=DESCRIPTION, effects="read", examples=[EXAMPLE])
def check(text: str) -> Result:
    """The parameters' types and the lines below are the schema that the model reads.

    Args:
        text: The text to check.
    """
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        return Result(
            status="fail",
            text=f"Not valid JSON at {error.lineno}:{error.colno}: {error.msg}.",
            data={"line": error.lineno, "column": error.colno},
        )
    return Result(status="pass", text=f"Valid JSON: a {type(value).__name__}.")


@hookimpl
def register_tools() -> list[Tool]:
    return [check]
