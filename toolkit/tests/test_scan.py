"""A scan is never stale, with a watcher or without."""

import asyncio
import contextlib
import errno
import mmap
import os
import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tar_toolkit.workspace import Workspace
from tarloop import Context, Toolbox, tool

linux = pytest.mark.skipif(sys.platform != "linux", reason="inotify is Linux's")


@pytest.fixture(params=[True, False], ids=["watched", "listed"])
def ws(request, workspace):
    found = Toolbox(workspace, tools=[], files={"watch": request.param}).context.service(Workspace)
    yield found
    found.close()


def test_edits_of_one_size_in_one_clock_tick_are_seen(ws):
    file = ws.root / "a.py"
    for number in range(200):
        before = ws.scan()
        file.write_text(f"n = {number:03}")
        os.utime(file, (1, 1))
        assert ws.scan().changes_since(before).paths == ["a.py"]
        assert ws.scan() is ws.scan()


def test_random_changes_are_all_seen(ws):
    rng, root = random.Random(2), ws.root

    def somewhere():
        return root.joinpath(*rng.choices("abc", k=rng.randint(1, 3)))

    def write(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(str(rng.randrange(10)))

    actions = [write] * 3 + [os.unlink, shutil.rmtree, os.mkdir]
    actions += [lambda path: path.rename(somewhere())] * 3
    actions += [lambda path: path.rename(root.parent / "away")]
    actions += [lambda path: (root.parent / "away").rename(path)]
    tree, contents = ws.scan(), {}
    for _ in range(300):
        for action in rng.choices(actions, k=rng.randint(1, 6)):
            with contextlib.suppress(OSError):
                action(somewhere())
        now = {ws.relative(p): p.read_text() for p in root.rglob("*") if p.is_file()}
        changes = ws.scan().changes_since(tree)
        assert set(ws.scan().files) == set(now)
        assert ws.scan().folders == {ws.relative(p) for p in root.rglob("*") if p.is_dir()}
        assert {p for p in {*now, *contents} if now.get(p) != contents.get(p)} <= {*changes.paths}
        tree, contents = ws.scan(), now


def test_a_replaced_root_and_a_write_through_a_hard_link_are_seen(ws):
    ws.scan()
    ws.root.rename(ws.root.with_name("old"))
    ws.root.mkdir()
    (outside := ws.root.with_name("outside")).write_text("1")
    os.link(outside, ws.root / "a")
    before = ws.scan()
    outside.write_text("2")
    assert ws.scan().changes_since(before).modified == ["a"]


@pytest.mark.parametrize("watch", [True, False])
async def test_a_call_sees_writes_that_have_no_event(workspace, watch):
    @tool(effects="read")
    def look(ctx: Context) -> None:
        trees.append(ctx.service(Workspace).scan())

    async def changed():
        await box.call("look")
        return trees[-1].changes_since(trees[-2]).paths

    trees = []
    for name in ("mapped", "linked", *map(str, range(300))):
        (workspace / name).write_text("0")
    async with Toolbox(workspace, tools=[look], files={"watch": watch}) as box:
        await box.call("look")
        os.link(workspace / "linked", outside := workspace.with_name("outside"))
        with (workspace / "mapped").open("r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
            for digit in "123":
                await asyncio.sleep(0.04)  # So that a new stamp has no checksum for being recent.
                memory[0] = ord(digit)
                outside.write_text(digit)
                await asyncio.sleep(0.04)
                assert await changed() == ["linked", "mapped"]
            assert await changed() == []


def test_a_folder_that_becomes_an_environment_is_left_out(ws):
    (ws.root / "e/lib").mkdir(parents=True)
    (ws.root / "e/lib/m.py").touch()
    assert set(ws.scan().files) == {"e/lib/m.py"}
    (ws.root / "e/pyvenv.cfg").touch()
    assert not ws.scan().files
    (ws.root / "e/pyvenv.cfg").unlink()
    assert set(ws.scan().files) == {"e/lib/m.py"}


@pytest.mark.needs("git")
def test_a_checkout_is_seen(ws):
    def shell(script):
        git = "git -c user.name=t -c user.email=t@example.com"
        subprocess.run(script.replace("git", git), shell=True, cwd=ws.root, check=True)

    shell("git init -q; mkdir d; echo 1 > d/a; echo 1 > b; git add .; git commit -qm 1")
    shell("git mv d e; echo 2 > b; git commit -qam 2")
    before = ws.scan()
    shell("git checkout -q HEAD~")
    changes = ws.scan().changes_since(before)
    assert (changes.added, changes.modified, changes.removed) == (["d/a"], ["b"], ["e/a"])


def test_threads_each_see_their_own_change(ws):
    def work(number):
        (ws.root / str(number)).mkdir()
        (ws.root / f"{number}/f").touch()
        return f"{number}/f" in ws.scan().files

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(60)))


@linux
def test_a_watcher_that_starts_late_covers_every_folder(workspace):
    for number in range(250):
        (workspace / str(number)).mkdir()
    ws = Toolbox(workspace, tools=[], one_shot=True).context.service(Workspace)
    ws.scan()
    for number in range(250):
        (workspace / f"{number}/a").touch()
    assert (ws.is_watched, len(ws.scan().files)) == (True, 250)


@linux
def test_lost_events_cost_nothing_but_time(workspace):
    ws = Toolbox(workspace, tools=[]).context.service(Workspace)
    for name in ("a", "b"):
        (workspace / name).touch()
    (workspace / "d").mkdir()
    ws.scan()
    names = [str(workspace / "a"), str(workspace / "b")]
    for number in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) + 10):
        os.utime(names[number % 2])
    (workspace / "d/late").touch()
    assert "d/late" in ws.scan().files


@linux
def test_running_out_of_watches_falls_back_to_listing(workspace, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    ws = Toolbox(workspace, tools=[]).context.service(Workspace)
    ws.scan()
    monkeypatch.setattr("inotify_simple.INotify.add_watch", refuse)
    (workspace / "d").mkdir()
    ws.scan()
    (workspace / "d/a").touch()
    assert set(ws.scan().files) == {"d/a"}
    assert not ws.is_watched
