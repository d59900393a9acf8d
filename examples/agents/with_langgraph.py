"""tarloop's tools in LangGraph: python with_langgraph.py MODEL TASK"""

import asyncio
import sys
from typing import Any

from langchain.agents import create_agent
from langchain_core.tools import StructuredTool

from tarloop import Toolbox


def tools_of(box: Toolbox) -> list[StructuredTool]:
    """They also fit a `ToolNode` in a graph of your own."""

    def adapt(name: str, description: str, input_schema: dict[str, Any]) -> StructuredTool:
        async def call(**arguments: Any) -> str:
            return (await box.call(name, arguments)).text

        return StructuredTool(
            name=name, description=description, args_schema=input_schema, coroutine=call
        )

    return [adapt(**schema) for schema in box.schemas()]


async def main(model: str, task: str) -> None:
    async with Toolbox(".", model_reasons=True) as box:
        graph = create_agent(f"openai:{model}", tools_of(box))
        state = await graph.ainvoke({"messages": [{"role": "user", "content": task}]})
    print(state["messages"][-1].text)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
