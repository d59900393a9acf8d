"""Without this plugin, nothing is written that could not be undone, and no write is dropped."""

import os

import pytest

from tar_toolkit.sandbox import Sandbox
from tarloop import Catalog, Context, Toolbox, tool


@pytest.fixture(autouse=True)
def uninstalled(monkeypatch):
    find = Catalog.__init__

    def find_the_others(self):
        find(self)
        self.entries = [entry for entry in self.entries if entry.dist.name != "tar-changes"]

    monkeypatch.setattr(Catalog, "__init__", find_the_others)


async def touch(ctx: Context) -> int:
    return (await ctx.service(Sandbox).run(["touch", "made"])).returncode


async def test_an_edit_is_refused_with_the_remedy(workspace):
    box = Toolbox(workspace, tools=["write"], approve=True)
    result = await box.call("write", {"path": "a.txt", "content": "a"})
    assert (result.status, os.listdir(workspace)) == ("error", [])
    assert "Install tar-changes" in result.text


async def test_an_edit_still_needs_approval(workspace):
    result = await Toolbox(workspace, tools=["write"]).call("write", {"path": "a", "content": "a"})
    assert result.text.startswith("Denied")


@pytest.mark.parametrize("effect, says", [("write", "Install tar-changes"), ("execute", "0")])
async def test_a_command_runs_unless_its_writes_would_be_dropped(workspace, effect, says):
    result = await Toolbox(workspace, tools=[tool(effects=effect)(touch)]).call("touch")
    assert says in result.text
    assert not os.listdir(workspace)
