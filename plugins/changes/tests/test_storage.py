"""The state folder: what is freed, and what a full disk or damage to it costs."""

import os
import random
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from capped import capped

from tar_changes.cleaning import clean_state
from tar_changes.undo import undo
from tar_toolkit.snapshots import Snapshots
from tarloop import Agent, Run, Settings, Toolbox, ToolError
from tarloop.testing import ScriptedModel, call

pytestmark = pytest.mark.usefixtures("all_files_seen")


@pytest.fixture
def settings(workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("TARLOOP_STATE_DIR", str(tmp_path / "state"))
    return Settings.load(workspace)


def rewrite(workspace, **options):
    model = ScriptedModel([call("write", path="a", content="new"), "Done."])
    return Agent(model, workspace=workspace, tools=["write"], approve=True).run_sync(
        "Go", **options
    )


def take(workspace):
    with closing(Toolbox(workspace, tools=[]).context.service(Snapshots)) as snapshots:
        return {path: snapshots.find(content) for path, content in snapshots.take().files.items()}


def store_of(settings):
    (store,) = settings.state_dir.glob("snapshots/*.sqlite")
    return store


def stored(settings):
    with closing(sqlite3.connect(store_of(settings))) as database:
        return {data for (data,) in database.execute("SELECT data FROM contents")}


def test_cleaning_frees_only_what_nothing_refers_to(workspace, settings, tmp_path):
    (workspace / "a").write_text("for undo")
    (workspace / "b").write_text("for resume")
    run = rewrite(workspace, trace=tmp_path / "named")
    for text in ("passing", "present"):
        (workspace / "b").write_text(text)
        take(workspace)
    run.trace.rename(tmp_path / "moved")
    assert "with 1 run." in clean_state(settings, older_than_days=1)
    assert {b"for undo", b"for resume", b"present", b"passing"} - stored(settings) == {b"passing"}
    (tmp_path / "moved").rename(run.trace)
    undo(run, settings)
    assert (workspace / "a").read_text() == "for undo"
    command = [sys.executable, "-m", "tar_cli", "clean", "--older-than", "0"]
    assert "Deleted 1 run." in subprocess.check_output(command, text=True)
    assert (stored(settings), run.trace.exists()) == ({b"present"}, True)
    (workspace / "b").unlink()
    clean_state(settings)
    assert not os.listdir(settings.state_dir / "snapshots")


async def test_cleaning_leaves_alone_what_is_in_use(workspace, settings):
    (workspace / "a").write_text("found")
    async with Toolbox(workspace, tools=[]) as box, box.record("Go.") as ctx:
        snapshots = ctx.service(Snapshots)
        found = snapshots.take()
        (workspace / "a").write_text("later")
        said = clean_state(settings, older_than_days=0)
        assert "Deleted 0 runs" in said and "Left alone" in said
        assert snapshots.read(found.files["a"]) == b"found"


def test_the_store_does_not_grow_with_edits_that_no_run_made(workspace, settings):
    for number in range(16):
        (workspace / "a").write_bytes(data := bytes([number]) * (3 << 20))
        assert take(workspace) == {"a": data}
    assert store_of(settings).stat().st_size < 20 << 20


@pytest.mark.parametrize("damage", ["garbage", "cut", "pages"])
def test_a_damaged_store_is_set_aside_and_rebuilt(workspace, settings, damage):
    (workspace / "a").write_text("old")
    run, store = rewrite(workspace), store_of(settings)
    data, noise = store.read_bytes(), random.Random(1).randbytes
    kept = {"garbage": 0, "cut": 20_000, "pages": 32_768}[damage]
    store.write_bytes(data[:kept] + noise(len(data) - kept) * (damage != "cut"))
    assert take(workspace) == {"a": b"new"}
    assert list(store.parent.glob("*.damaged"))
    with pytest.raises(ToolError, match="no copy of the earlier a"):
        undo(run, settings)


def test_a_copy_that_changed_on_the_disk_is_never_put_back(workspace, settings):
    (workspace / "a").write_text("the old text")
    run, store = rewrite(workspace), store_of(settings)
    store.write_bytes(store.read_bytes().replace(b"the old text", b"the odd text"))
    with pytest.raises(ToolError, match="no copy of the earlier a"):
        undo(run, settings)


FULL = """
    import asyncio, os, resource, signal, sys
    from tarloop import Toolbox, tool

    def limit(size):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    @tool(effects="execute")
    def fill():
        with open("a", "wb") as file:
            file.write(os.urandom(900_000))
        limit(600_000)

    async def main():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        os.chdir(sys.argv[1])
        edits = [{"path": p, "old": "old", "new": "x" * n} for p, n in [("a", 1), ("b", 9000)]]
        async with Toolbox(tools=["edit", fill], approve=True) as box:
            limit(5000)
            print((await box.call("edit", {"edits": edits})).text)
            limit(resource.RLIM_INFINITY)
            print(open("a").read(), open("b").read(), *sorted(os.listdir()))
            async with box.record("Go.", trace=sys.argv[2]) as ctx:
                print((await box.call("fill", within=ctx)).text)

    asyncio.run(main())
"""


def test_a_full_disk_loses_nothing(workspace, settings, tmp_path):
    for name in "ab":
        (workspace / name).write_text("old")
    edit, after, command = capped(FULL, workspace, tmp_path / "t").splitlines()
    assert edit.startswith("Nothing was changed. Cannot write b")
    assert after == "old old a b"
    assert command.startswith("Cannot use the snapshots")
    assert "Restored a." in undo(Run.load(tmp_path / "t"), settings)
    assert (workspace / "a").read_text() == "old"
