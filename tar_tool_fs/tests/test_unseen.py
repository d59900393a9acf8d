"""Nothing is overwritten that the model has not seen."""

import json
import os
import random
import re

import pytest

from tar_toolkit.changes import rewind
from tarloop import Agent, Context, Toolbox, tool
from tarloop.events import Compacted
from tarloop.testing import ScriptedModel, call

TOOLS = ["read", "edit", "write"]
SHOP = "".join(f"PRICE_{n} = {n}\n" for n in range(1, 21))
MINE = "def mine():\n    return PRICE_1\n"
READ = {"path": "shop.py"}
WRITE = {"path": "shop.py", "content": "PRICE_1 = 0\n"}
DELETE = {"path": "shop.py", "delete": True}


@pytest.fixture
def shop(workspace):
    (file := workspace / "shop.py").write_text(SHOP)
    return file


@pytest.fixture
def box(workspace):
    """Never held open, as when another agent's framework calls it."""
    return Toolbox(workspace, tools=TOOLS, approve=True)


def agent(workspace, *steps):
    return Agent(ScriptedModel([*steps, "Done."]), workspace=workspace, tools=TOOLS, approve=True)


def statuses(run):
    return [event.result.status for event in run.events if event.type == "call_finished"]


def edit(old, new, **more):
    return {"edits": [{"path": "shop.py", "old": old, "new": new, **more}]}


def numbers(result):
    return [int(number) for number in re.findall(r"(?m)^(\d+)\|", result.text)]


@pytest.mark.parametrize("change", [WRITE, DELETE])
async def test_what_the_user_saved_after_the_read_is_shown_and_not_lost(workspace, shop, change):
    def user_saves(request):
        shop.write_text(SHOP + MINE)
        return call("write", **change)

    def try_again(request):
        assert shop.read_text() == SHOP + MINE
        assert "21|def mine():" in request.messages[-1].text
        assert "PRICE_5" not in request.messages[-1].text
        return call("write", **change)

    run = await agent(workspace, call("read", **READ), user_saves, try_again).run("Go")
    assert statuses(run) == ["ok", "error", "ok"]


@pytest.mark.parametrize("change", [WRITE, DELETE])
async def test_a_file_that_was_never_read_costs_one_more_call(box, shop, change):
    refused = await box.call("write", change)
    assert (refused.status, numbers(refused), shop.read_text()) == ("error", [*range(1, 21)], SHOP)
    assert (await box.call("write", change)).status == "ok"


async def test_only_the_part_that_was_not_read_is_shown(box, shop):
    await box.call("read", READ | {"lines": "1-10"})
    await box.call("read", READ | {"lines": "11-15"})
    assert numbers(await box.call("write", WRITE)) == [*range(14, 21)]


async def test_a_long_file_is_replaced_only_once_all_of_it_was_shown(box, shop):
    shop.write_text("".join(f"PRICE_{n} = {n}\n" for n in range(4_000)))
    shown = numbers(await box.call("read", READ))
    while (result := await box.call("write", WRITE)).status == "error":
        assert not result.truncated
        assert set(numbers(result)) - set(shown)
        shown += numbers(result)
    assert set(shown) == set(range(1, 4_001))


async def test_a_line_that_was_cut_is_not_seen(box, shop):
    shop.write_text(f"A = '{'a' * 3_000}'  # The end.\nB = 1\n")
    await box.call("read", READ)
    assert "The end." in (await box.call("write", WRITE)).text
    assert (await box.call("write", WRITE)).status == "ok"


@pytest.mark.parametrize("content", [b"\0\1", b"x = 1\n" * 50_000], ids=["binary", "huge"])
async def test_what_cannot_be_shown_is_deleted_after_a_warning_for_that_version(box, shop, content):
    for version in (content, content + b"y"):
        shop.write_bytes(version)
        assert (await box.call("write", DELETE)).status == "error"
    assert (await box.call("write", DELETE)).status == "ok"


async def test_the_model_knows_what_it_wrote_and_edited(box):
    await box.call("write", READ | {"content": SHOP})
    await box.call("edit", edit("PRICE_3 = 3\n", ""))
    await box.call("edit", edit("PRICE_", "COST_", all=True))
    assert (await box.call("write", WRITE)).status == "ok"


async def test_an_edit_does_not_vouch_for_the_rest_of_the_file(box, shop):
    await box.call("read", READ)
    shop.write_text(SHOP + MINE)
    assert (await box.call("edit", edit("PRICE_3 = 3", "PRICE_3 = 4"))).status == "ok"
    assert "def mine" in (await box.call("write", WRITE)).text


async def test_replacing_all_stops_only_at_matches_that_someone_else_added(box, shop):
    assert (await box.call("edit", edit("_2", "_two", all=True))).status == "ok"
    await box.call("read", READ)
    shop.write_text(shop.read_text() + MINE)
    assert (await box.call("edit", edit(" = ", "=", all=True))).status == "ok"
    refused = await box.call("edit", rename := edit("PRICE_", "COST_", all=True))
    assert (refused.status, "22|    return PRICE_1" in refused.text) == ("error", True)
    assert (await box.call("edit", rename)).status == "ok"


async def test_any_change_by_someone_else_is_noticed(box, shop):
    rng = random.Random(1)
    for _ in range(60):
        rows = rng.choices(["a", "b", "c", ""], k=rng.randint(2, 9))
        shop.write_text(before := "\n".join(rows) + "\n")
        await box.call("read", READ)
        at = rng.randrange(len(rows))
        rows[at : at + rng.randint(0, 1)] = rng.choices("abc", k=rng.randint(0, 2))
        shop.write_text(after := "\n".join(rows) + "\n")
        assert (await box.call("write", WRITE)).status == ("ok" if before == after else "error")


async def test_a_read_in_the_same_reply_comes_too_late(workspace, shop):
    both = [call("read", **READ), call("write", **WRITE)]
    run = await agent(workspace, both, call("write", **WRITE)).run("Go")
    assert statuses(run) == ["ok", "error", "ok"]


@pytest.mark.parametrize(("saved", "status"), [("", "ok"), (MINE, "error")])
async def test_a_resumed_run_knows_what_it_saw_and_no_more(workspace, shop, saved, status):
    run = await agent(workspace, call("read", **READ)).run("Go")
    shop.write_text(SHOP + saved)
    run = await agent(workspace, call("write", **WRITE)).resume(run.trace, "Go on")
    assert statuses(run) == ["ok", status]


async def test_a_run_does_not_know_what_another_saw_or_what_a_summary_replaced(box, shop):
    async with box.record("One") as first, box.record("Two") as second:
        await box.call("read", READ, within=first)
        assert (await box.call("write", WRITE, within=second)).status == "error"
        await first.emit(Compacted(summary="I read shop.py.", kept=0))
        assert (await box.call("write", WRITE, within=first)).status == "error"


async def test_a_version_that_was_seen_needs_no_new_look_after_a_rewind(box, shop):
    async with box.record("Try twice") as ctx:
        await box.call("read", READ, within=ctx)
        await box.call("write", WRITE, within=ctx)
        await rewind(ctx, 0)
        assert (await box.call("write", WRITE, within=ctx)).status == "ok"
        shop.write_text(SHOP)  # This time it is the user who wants it back.
        assert (await box.call("write", WRITE, within=ctx)).status == "error"


async def test_a_server_remembers_from_one_of_its_runs_to_the_next(box, shop):
    for name, arguments in ("read", READ), ("write", WRITE):
        async with box.record("Calls", settings={"served": True}) as ctx:
            assert (await box.call(name, arguments, within=ctx)).status == "ok"


async def test_what_a_plugin_reads_or_writes_is_not_seen_by_the_model(workspace, shop):
    @tool(effects="write")
    async def tidy(ctx: Context) -> str:
        await ctx.call("write", READ | {"content": MINE})
        return (await ctx.call("read", READ)).status

    box = Toolbox(workspace, tools=["write", tidy], approve=True)
    await box.call("tidy")
    assert ((await box.call("write", WRITE)).status, shop.read_text()) == ("error", MINE)


async def test_a_file_that_appears_while_approval_is_awaited_stays(workspace):
    def approve(approval):
        (workspace / "shop.py").write_text(MINE)
        return True

    result = await Toolbox(workspace, tools=TOOLS, approve=approve).call("write", WRITE)
    assert (result.status, (workspace / "shop.py").read_text()) == ("error", MINE)


def test_separate_commands_share_what_was_seen_for_an_hour(tarloop, shop, tmp_path, monkeypatch):
    def succeeds(name, arguments):
        return tarloop("call", name, json.dumps(arguments)).returncode == 0

    monkeypatch.setenv("TARLOOP_STATE_DIR", str(tmp_path / "state"))
    assert succeeds("read", READ)
    assert succeeds("write", WRITE)
    shop.write_text(MINE)
    assert not succeeds("write", WRITE)
    for record in (tmp_path / "state/seen").iterdir():
        os.utime(record, (0, 0))
    assert not succeeds("write", WRITE)
    assert succeeds("write", WRITE)
