"""tarloop's tools in a bare OpenAI client loop: python with_openai.py MODEL TASK"""

import asyncio
import sys
from typing import Any

from openai import AsyncOpenAI

from tarloop import Toolbox


def function(name: str, description: str, input_schema: dict[str, Any]) -> Any:
    described = {"name": name, "description": description, "parameters": input_schema}
    return {"type": "function", "function": described}


async def main(model: str, task: str) -> None:
    messages: list[Any] = [{"role": "user", "content": task}]
    async with Toolbox(".", model_reasons=True) as box, AsyncOpenAI() as client:
        tools = [function(**schema) for schema in box.schemas()]
        for _ in range(50):
            reply = await client.chat.completions.create(
                model=model, messages=messages, tools=tools
            )
            messages.append(message := reply.choices[0].message)
            if not message.tool_calls:
                print(message.content)
                return
            for call in message.tool_calls:
                assert call.type == "function"
                result = await box.call(call.function.name, call.function.arguments)
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result.text})
    sys.exit("No answer after 50 turns.")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
