"""tarloop's tools in pydantic-ai: python with_pydantic_ai.py MODEL TASK"""

import asyncio
import sys
from typing import Any

from pydantic_ai import Agent, Tool

from tarloop import Toolbox


def tools_of(box: Toolbox) -> list[Tool[Any]]:
    def adapt(name: str, description: str, input_schema: dict[str, Any]) -> Tool[Any]:
        async def call(**arguments: Any) -> str:
            return (await box.call(name, arguments)).text

        return Tool.from_schema(call, name, description, input_schema, sequential=True)

    return [adapt(**schema) for schema in box.schemas()]


async def main(model: str, task: str) -> None:
    async with Toolbox(".", model_reasons=True) as box:
        result = await Agent(f"openai-chat:{model}", tools=tools_of(box)).run(task)
    print(result.output)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
