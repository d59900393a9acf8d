"""A host may send a turn's calls together."""

import asyncio


async def test_a_check_sees_every_change_that_was_sent_before_it(host):
    async with host.client("stdio", "--tools", "write,cc") as client:
        await client.call_tool("cc", {})
        sources = {f"fine{number}.py": "x = 1\n" for number in range(8)}
        sources["last.py"] = "from shop import missing\n"
        writes = [client.call_tool("write", {"path": p, "content": s}) for p, s in sources.items()]
        *_, checked = await asyncio.gather(*writes, client.call_tool("cc", {}))
    assert checked.structured_content["status"] == "fail"
    assert "last.py" in checked.structured_content["text"]
