"""Calls that a host starts together give what they would give one after another."""

import asyncio

from tarloop import Toolbox, tool


def checker(workspace):
    @tool(effects="execute")
    def check() -> str:
        """List the files."""
        return f"Files: {sorted(path.name for path in workspace.iterdir())}"

    return check


async def test_a_check_waits_for_the_changes_that_were_called_before_it(workspace):
    async def approve_slowly(approval):
        await asyncio.sleep(0.1)
        return approval.call.arguments["path"] != "denied"

    async with Toolbox(
        workspace, tools=["write", checker(workspace)], approve=approve_slowly
    ) as box:
        writes = [box.call("write", {"path": p, "content": "x"}) for p in ("a", "denied")]
        *_, checked = await asyncio.gather(*writes, box.call("check"))
    assert checked.text == "Files: ['a']"


async def test_an_approver_may_run_a_check_first(workspace):
    async def approve(_):
        return (await box.call("check")).text == "Files: []"

    async with Toolbox(workspace, tools=["write", checker(workspace)], approve=approve) as box:
        assert (await box.call("write", {"path": "a", "content": "x"})).status == "ok"


async def test_a_cancelled_change_holds_up_no_check(workspace):
    asked = asyncio.Event()

    async def never_answer(_):
        asked.set()
        await asyncio.Event().wait()

    async with Toolbox(workspace, tools=["write", checker(workspace)], approve=never_answer) as box:
        write = asyncio.create_task(box.call("write", {"path": "a", "content": "x"}))
        await asked.wait()
        check = asyncio.create_task(box.call("check"))
        await asyncio.sleep(0)
        write.cancel()
        assert (await check).text == "Files: []"
