"""tarloop's tools in the OpenAI Agents SDK: python with_openai_agents.py MODEL TASK"""

import asyncio
import sys
from typing import Any

from agents import Agent, FunctionTool, OpenAIChatCompletionsModel, Runner, Tool
from openai import AsyncOpenAI

from tarloop import Toolbox


def tools_of(box: Toolbox) -> list[Tool]:
    def adapt(name: str, description: str, input_schema: dict[str, Any]) -> Tool:
        async def call(_: object, arguments: str) -> str:
            return (await box.call(name, arguments)).text

        # A strict schema would make every optional argument required.
        return FunctionTool(name, description, input_schema, call, strict_json_schema=False)

    return [adapt(**schema) for schema in box.schemas()]


async def main(model: str, task: str) -> None:
    async with Toolbox(".", model_reasons=True) as box, AsyncOpenAI() as client:
        chat = OpenAIChatCompletionsModel(model, client)
        result = await Runner.run(Agent("coder", model=chat, tools=tools_of(box)), task)
    print(result.final_output)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
