"""What counts as a run's change, the lock, and undo."""

import asyncio
import contextlib
import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tar_changes.undo import undo
from tar_toolkit.changes import Version, Write, exact, rewind, start_snapshot, write_files
from tar_toolkit.snapshots import Snapshots
from tarloop import Agent, Context, Run, Settings, Toolbox, ToolError, tool
from tarloop.testing import ScriptedModel, call

pytestmark = pytest.mark.usefixtures("all_files_seen")


@tool(effects="execute")
def sh(ctx: Context, script: str) -> None:
    subprocess.run(script, shell=True, cwd=ctx.workspace, check=True)


def own(ctx: Context, script: str) -> None:
    sh(ctx, script)


def write(path, content="new\n"):
    return call("write", path=path, content=content)


def agent(root, *steps, approve=True, **options):
    model = ScriptedModel([*steps, *["Done."] * 5])
    return Agent(model, workspace=root, tools=["write", sh, own], approve=approve, **options)


def shell(root, script):
    subprocess.run(script, shell=True, cwd=root, check=True)


def user(root, script, then):
    """A step before which the user changes something."""
    return lambda _: shell(root, script) or then


def state(root):
    def content(path):
        return os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()

    return {path: (path.lstat().st_mode, content(path)) for path in root.rglob("*")}


def undone(run):
    return undo(Run.load(run.trace), Settings.load(run.trace.parent))


def results(run):
    return [event.result for event in run.events if event.type == "call_finished"]


async def test_undo_restores_exactly_and_is_clear_when_repeated(workspace):
    shell(workspace, "echo 'out*' > .gitignore; mkdir d empty dir; ln -s a link")
    shell(workspace, "for f in a b d/c out.txt mode file dir/f; do echo $f > $f; done")
    before = state(workspace)
    script = (
        "rm -r d link file dir; rmdir empty; chmod +x mode; ln -s b link; mkdir file new/empty;"
        "touch file/x dir \"$(printf 'caf\\351')\"; mkdir new/deep/__pycache__; echo >> out.txt"
    )
    steps = [write("a"), write("out.txt"), write("out/x"), write("new/deep/m.py", "x = 1\n")]
    steps += [call("write", path="b", delete=True), call("sh", script=script)]
    run = await agent(workspace, *steps).run("Go.")
    assert [result.status for result in results(run)] == ["ok"] * 6
    assert {"a", "b", "d/c", "mode", "link", "out.txt", "out/x", "caf\\xe9"} < set(run.changed)
    assert "Restored a, b" in undone(run)
    assert state(workspace) == before
    assert "Already undone" in undone(run)


async def test_undo_reverses_random_changes(workspace):
    rng = random.Random(5)

    def somewhere():
        return workspace.joinpath(*rng.choices("ab", k=rng.randint(1, 3)))

    @tool(effects="write")
    def stir(count: int = 6) -> None:
        actions = [lambda path: path.write_text(str(rng.random())), os.mkdir] * 3
        actions += [os.unlink, shutil.rmtree, lambda path: path.rename(somewhere())]
        actions += [lambda path: path.symlink_to(rng.choice(["a", "b"]))]
        actions += [lambda path: path.is_file() and path.chmod(0o700)]
        for action in rng.choices(actions, k=count):
            with contextlib.suppress(OSError):
                action(somewhere())

    changed = 0
    async with Toolbox(workspace, tools=[stir]) as box:
        for _ in range(50):
            shell(workspace, "rm -rf a b")
            stir(20)
            before = state(workspace)
            async with box.record("Go.") as ctx:
                for _ in range(3):
                    assert (await box.call("stir", within=ctx)).status == "ok"
            changed += len(ctx.run.changed)
            undo(ctx.run, box.settings)
            assert state(workspace) == before
    assert changed > 30


async def test_undo_does_not_delete_an_ignored_file_that_was_moved(workspace):
    shell(workspace, "echo '*.db' > .gitignore; echo 1 > my.db; touch -t 202001010000 my.db")
    run = await agent(workspace, call("sh", script="mv my.db backup")).run("Go.")
    with pytest.raises(ToolError, match="backup"):
        undone(run)
    assert (workspace / "backup").read_text() == "1\n"


async def test_each_call_has_its_own_event_with_a_diff(workspace):
    shell(workspace, "seq 100 > a")
    run = await agent(workspace, call("sh", script="sed -i.b s/^50/x/ a; rm a.b")).run("Go.")
    (event,) = [event for event in run.events if event.type == "files_changed"]
    assert event.call_id == next(e.call.id for e in run.events if e.type == "call_started")
    assert "@@ -47,7 +47,7 @@\n 47\n 48\n 49\n-50\n+x\n" in event.changes[0].diff


async def test_the_users_edits_and_the_trace_are_not_the_runs(workspace):
    def approve(_):
        shell(workspace, "echo 1 >> during")
        return True

    steps = [write("a"), user(workspace, "touch between", call("sh", script="true"))]
    steps += [user(workspace, "touch later", call("own", script="true")), write("b")]
    run = await agent(workspace, *steps, approve=approve).run("Go.", trace=workspace / "t.jsonl")
    assert run.changed == ["a", "b"]
    undone(run)
    assert sorted(os.listdir(workspace)) == ["between", "during", "later", "t.jsonl"]


async def test_a_write_claims_only_what_it_wrote(workspace):
    @exact
    @tool(effects="write")
    async def slow(ctx: Context) -> None:
        shell(workspace, "echo mine > before")
        await write_files(ctx, [Write("a", None, Version(0o100644, b"new"))])
        shell(workspace, "echo mine > after; echo mine >> a")

    async with Toolbox(workspace, tools=[slow]) as box, box.record("Go.") as ctx:
        await box.call("slow", within=ctx)
    assert ctx.run.changed == ["a"]
    with pytest.raises(ToolError, match=r"Changed by someone else.*: a\."):
        undone(ctx.run)


@pytest.mark.parametrize("how", ["undo", "rewind"])
async def test_an_edit_saved_during_a_command_is_never_lost(workspace, how):
    shell(workspace, "echo 0 > a; echo 0 > b")
    before = state(workspace)
    async with Toolbox(workspace, tools=["write", sh], approve=True) as box:
        async with box.record("Go.") as ctx:
            script = "echo mine | tee a b > new; truncate -s 33M huge"
            await box.call("sh", {"script": script}, within=ctx)
            await box.call("write", {"path": "b", "content": "the model's"}, within=ctx)
            if how == "rewind":
                await rewind(ctx, 0)
        notices = [event.text for event in ctx.run.events if event.type == "notice"]
        said = undone(ctx.run) if how == "undo" else notices[-1]
    kept = Path(said.rpartition("kept in ")[2].rstrip("."))
    assert state(workspace) == before
    assert [(kept / name).read_text() for name in ("a", "b", "new")] == ["mine\n"] * 3
    assert (kept / "huge").stat().st_size == 33 << 20


KILLED_IN_A_COMMAND = """
import os, subprocess, sys
from tarloop import Agent, tool
from tarloop.testing import ScriptedModel, call
@tool(effects="execute")
def sh(script: str):
    subprocess.run(script, shell=True)
script = "echo 2 | tee a ignored > b; rm c; mkdir -p d/e; touch d/e/f; sleep 0.3; kill -9 $PPID"
steps = [call("read", path=name) for name in ("a", "ignored")]
steps += [call("write", path=name, content="1") for name in ("a", "ignored")]
model = ScriptedModel([*steps, call("sh", script=script)])
Agent(model, tools=["read", "write", sh], approve=True).run_sync("Go.", trace=sys.argv[1])
"""


@pytest.mark.parametrize("resumed", [False, True])
async def test_what_a_command_changed_before_a_kill_is_undone(workspace, tmp_path, resumed):
    shell(workspace, "echo ignored > .gitignore; echo 0 | tee a b c ignored > later")
    before = state(workspace)
    command = [sys.executable, "-c", KILLED_IN_A_COMMAND, tmp_path / "t"]
    assert subprocess.run(command, cwd=workspace).returncode == -9
    shell(workspace, "sleep 0.8; echo mine > later")
    if resumed:
        run = await agent(workspace).resume(tmp_path / "t")
        assert run.changed == ["a", "b", "c", "d/e/f", "ignored"]
    said = undone(Run.load(tmp_path / "t"))
    assert resumed or "left as they are: later." in said
    assert (workspace / "later").read_text() == "mine\n"
    shell(workspace, "echo 0 > later")
    assert state(workspace) == before


@pytest.mark.parametrize("when", ["after", "between"])
async def test_undo_refuses_to_lose_the_users_work(workspace, when):
    shell(workspace, "echo 0 > a; echo 0 > b")
    script = "echo mine >> b"
    last = user(workspace, script if when == "between" else "", call("sh", script="echo 2 >> b"))
    run = await agent(workspace, write("a"), write("b"), last).run("Go.")
    shell(workspace, script if when == "after" else "")
    before = state(workspace)
    with pytest.raises(ToolError, match=r"Nothing was put back.*: b\."):
        undone(run)
    assert state(workspace) == before


async def test_files_that_only_come_into_view_or_leave_it_are_not_changes(workspace):
    shell(workspace, "echo data > .gitignore; mkdir data src; echo 1 > data/mine; echo 1 > src/a")
    before = state(workspace)
    run = await agent(workspace, write(".gitignore", "src\n")).run("Go.")
    assert run.changed == [".gitignore"]
    undone(run)
    assert state(workspace) == before


async def test_undo_does_not_write_through_a_folder_that_became_a_link(workspace, tmp_path):
    shell(workspace, "mkdir d ../other; echo 1 > d/a; echo 1 > b")
    run = await agent(workspace, write("b"), call("write", path="d/a", delete=True)).run("Go.")
    shell(workspace, "rmdir d; ln -s ../other d")
    before = state(tmp_path)
    with pytest.raises(ToolError, match="Nothing was changed"):
        undone(run)
    assert state(tmp_path) == before


KILLED = """
import os, sys
from tarloop import Agent
from tarloop.testing import ScriptedModel, call
replace = os.replace
os.replace = lambda *paths: (replace(*paths), os._exit(9))
edits = [{"path": path, "old": "old", "new": "new"} for path in ("ignored", "b")]
Agent(ScriptedModel([call("edit", edits=edits)]), tools=["edit"], approve=True).run_sync(
    "Go.", trace=sys.argv[1]
)
"""


async def test_a_run_killed_between_two_writes_can_be_resumed_and_undone(workspace, tmp_path):
    shell(workspace, "echo ignored > .gitignore; echo old > ignored; echo old > b")
    before = state(workspace)
    killed = subprocess.run([sys.executable, "-c", KILLED, tmp_path / "t"], cwd=workspace)
    assert (killed.returncode, (workspace / "ignored").read_text()) == (9, "new\n")
    run = await agent(workspace, write("c")).resume(tmp_path / "t")
    assert (run.changed, (workspace / "ignored").read_text()) == (["c"], "old\n")
    assert sorted(path.name for path in workspace.iterdir()) == [".gitignore", "b", "c", "ignored"]
    undone(run)
    assert state(workspace) == before


async def test_the_start_survives_a_resume_and_a_run_can_go_back(workspace):
    shell(workspace, "echo 0 > a")
    async with Toolbox(workspace, tools=["write"], approve=True) as box:
        async with box.record("Go.") as ctx:
            assert start_snapshot(ctx) is None
            await box.call("write", {"path": "a", "content": "1"}, within=ctx)
            point, then = len(ctx.run.events), state(workspace)
        async with box.record(Run.load(ctx.run.trace)) as ctx:
            for path in ("a", "d/b"):
                await box.call("write", {"path": path, "content": "2"}, within=ctx)
            assert ctx.service(Snapshots).read(start_snapshot(ctx).files["a"]) == b"0\n"
            assert await rewind(ctx, point) == ["a", "d/b"]
            assert (state(workspace), ctx.run.changed) == (then, ["a"])
    undone(ctx.run)
    assert (workspace / "a").read_text() == "0\n"


async def test_a_second_writer_is_refused_by_name_until_the_first_ends(workspace):
    other = (
        "import asyncio; from tarloop import Toolbox; box = Toolbox(tools=['write'], approve=True);"
        "print(asyncio.run(box.call('write', {'path': 'b', 'content': ''})).text)"
    )
    async with Toolbox(workspace, tools=["write", sh], approve=True) as box:
        async with box.record("First.") as first:
            await box.call("sh", {"script": "true"}, within=first)
            await box.call("write", {"path": "gone", "delete": True}, within=first)
            assert (await agent(workspace, write("free")).run("Go.")).changed == ["free"]
            await box.call("sh", {"script": "touch a"}, within=first)
            second = await agent(workspace, write("b"), call("sh", script="true")).run("Go.")
            assert [result.status for result in results(second)] == ["error", "ok"]
            assert first.run.id in results(second)[0].text
            assert first.run.id in subprocess.check_output(
                [sys.executable, "-c", other], cwd=workspace, text=True
            )
            with pytest.raises(ToolError, match=first.run.id):
                undone(first.run)
            assert not (workspace / "b").exists()
        calls = [box.call("write", {"path": f"n{n}", "content": ""}) for n in range(8)]
        assert {result.status for result in await asyncio.gather(*calls)} == {"ok"}


@pytest.mark.parametrize("effects", [{"effects": "execute"}, {}])
async def test_another_runs_write_during_a_call_is_not_counted(workspace, effects):
    @tool(**effects)
    async def slow() -> None:
        assert (await agent(workspace, write("theirs")).run("Go.")).changed == ["theirs"]

    model = ScriptedModel([call("slow"), "Done."])
    run = await Agent(model, workspace=workspace, tools=[slow]).run("Go.")
    assert (results(run)[0].status, run.changed) == ("ok", [])


async def test_a_cancelled_calls_changes_are_recorded(workspace):
    @tool(effects="execute")
    async def hang() -> None:
        (workspace / "a").touch()
        await asyncio.Event().wait()

    async with Toolbox(workspace, tools=[hang]) as box, box.record("Go.") as ctx:
        task = asyncio.create_task(box.call("hang", within=ctx))
        while not (workspace / "a").exists():
            await asyncio.sleep(0.001)
        task.cancel()
        await asyncio.wait([task])
    assert ctx.run.changed == ["a"]


async def test_overlapping_calls_from_a_hook_are_all_recorded(workspace):
    outside = tool(name="outside", effects="execute")(sh.function)  # `ctx.call` prefers our `sh`.
    async with Toolbox(workspace, tools=[outside]) as box, box.record("Go.") as ctx:
        scripts = ("touch a", "sleep 0.1; touch b")
        await asyncio.gather(*(ctx.call("outside", {"script": script}) for script in scripts))
    assert ctx.run.changed == ["a", "b"]


async def test_a_hosts_function_locks_and_copies_nothing(workspace, tmp_path):
    shell(workspace, "echo 0 > a")
    host = agent(workspace, call("own", script="true"), state_dir=tmp_path / "state")
    runs = await asyncio.gather(*(host.run("Go.") for _ in range(10)))
    assert {(run.outcome, results(run)[0].status) for run in runs} == {("answered", "ok")}
    assert os.listdir(tmp_path / "state") == ["runs"]


def test_edits_between_an_agents_runs_belong_to_neither(workspace):
    host = agent(workspace, call("own", script="echo 1 >> d/log"))
    for _ in range(3):
        shell(workspace, "rm -rf d; mkdir d; echo 1 >> mine")
        assert host.run_sync("Go.").changed == ["d/log"]


@pytest.mark.parametrize("watch", [True, False])
async def test_what_a_hosts_function_changes_is_still_listed(workspace, watch):
    shell(workspace, "echo 0 > a; touch b $(seq 120)")

    def edit_by_hand(_):
        time.sleep(0.02)
        shell(workspace, "echo 1 > 7")
        return "Done."

    steps = call("own", script="echo 1 > a; rm b; touch c"), edit_by_hand
    run = await agent(workspace, *steps, files={"watch": watch}).run("Go.")
    assert run.changed == ["a", "b", "c"]
    assert run.outcome != "answered"
    with pytest.raises(ToolError, match="no copy of the earlier a, b"):
        undone(run)


@pytest.mark.usefixtures("default_settings")
def test_an_agent_loads_none_of_this_before_it_is_needed(workspace):
    script = (
        "import sys; from tarloop import Agent; from tarloop.testing import ScriptedModel;"
        "Agent(ScriptedModel(['Hello.']), tools=['read', 'edit', 'write']).run_sync('Go.');"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=workspace, text=True)
    ours = {name for name in loaded.split() if name.startswith(("tar_toolkit.", "tar_changes."))}
    assert ours == {
        *(f"tar_changes.{name}" for name in ("agents_md", "caches", "policy", "watching")),
        *(f"tar_toolkit.{name}" for name in ("changes", "changes.marks", "exports")),
    }


def test_a_write_that_cannot_be_copied_first_has_failed(workspace, tmp_path):
    (state_dir := tmp_path / "state").mkdir()
    (state_dir / "snapshots").write_text("in the way")
    run = agent(workspace, write("a.txt"), state_dir=state_dir).run_sync("Go")
    assert (run.outcome, results(run)[0].status, os.listdir(workspace)) == ("stopped", "error", [])
    assert "Cannot use the snapshots" in run.reason
