"""tarloop's tools in a bare Anthropic client loop: python with_anthropic.py MODEL TASK"""

import asyncio
import sys
from typing import Any

from anthropic import AsyncAnthropic

from tarloop import Toolbox


async def main(model: str, task: str) -> None:
    messages: list[Any] = [{"role": "user", "content": task}]
    async with Toolbox(".", model_reasons=True) as box, AsyncAnthropic() as client:
        tools: list[Any] = box.schemas()  # Already in Anthropic's form.
        for _ in range(50):
            reply = await client.messages.create(
                model=model, max_tokens=4096, messages=messages, tools=tools
            )
            results = []
            for use in (block for block in reply.content if block.type == "tool_use"):
                result = await box.call(use.name, use.input)
                answer = {"content": result.text, "is_error": result.status == "error"}
                results.append({"type": "tool_result", "tool_use_id": use.id, **answer})
            if not results:
                print("".join(block.text for block in reply.content if block.type == "text"))
                return
            messages.append({"role": "assistant", "content": reply.content})
            messages.append({"role": "user", "content": results})
    sys.exit("No answer after 50 turns.")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
