"""Project code works on a private layer: it acts as in place, and the user's files stay."""

import asyncio
import os
import random
import shutil
import subprocess
import sys

import pytest

from tar_changes.undo import undo
from tar_toolkit.sandbox import Sandbox
from tarloop import CannotCheck, Context, Toolbox, tool

WAITS = """
    import time
    flags = os.environ["XDG_CACHE_HOME"]
    write(flags + "/started")
    while not os.path.exists(flags + "/go"):
        time.sleep(0.005)
"""
STIR = """
import os, random, shutil, sys
chance = random.Random(int(sys.argv[1]))
def somewhere():
    return "/".join(chance.choices("abc", k=chance.randint(1, 3)))
def write(path):
    with open(path, chance.choice("wa")) as file:
        file.write(str(chance.random()))
actions = [write, os.mkdir] * 3 + [os.unlink, shutil.rmtree, os.rmdir]
actions += [lambda path: os.rename(path, somewhere())] * 4
actions += [lambda path: os.symlink(chance.choice("ab"), path)]
actions += [lambda path: os.path.isfile(path) and os.chmod(path, 0o700)]
for action in chance.choices(actions, k=int(sys.argv[2])):
    try:
        action(somewhere())
        print("done")
    except OSError as error:
        print(error.errno)
"""


def state(root):
    def content(path):
        return os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()

    return {str(p.relative_to(root)): (p.lstat().st_mode, content(p)) for p in root.rglob("*")}


async def meanwhile(sandbox, running, action):
    """Do something while a command that begins with WAITS is running."""
    task = asyncio.ensure_future(running)
    while not (sandbox.cache / "started").exists() and not task.done():
        await asyncio.sleep(0.005)
    action()
    (sandbox.cache / "go").touch()
    return await task


@pytest.fixture
def flags():
    """Lets WAITS work with no sandbox too."""
    return lambda sandbox: {"XDG_CACHE_HOME": str(sandbox.cache)}


async def test_nothing_that_a_command_writes_reaches_the_workspace(
    opened, any_backend, workspace, put
):
    put(workspace, dict.fromkeys(["dev.db", "a.py", "d/b.py", "build/x", ".env"], "mine"))
    put(workspace, {".gitignore": "*.db\nbuild/\n"})
    before = state(workspace)
    script = """
        : > dev.db; echo x > a.py; rm -r d build; echo x > .env; echo x > new.py; mkdir -p e/build
        mkdir -p .venv/bin node_modules/x; touch .venv/pyvenv.cfg node_modules/x/a e/build/a e/a.db
        git init -q; cat a.py
    """
    box = await opened(any_backend)
    for _ in range(2):
        done = await box.sandbox.run(["sh", "-ec", script])
        assert (done.output, done.written) == ("x\n", ("a.py", "d/b.py", "new.py"))
    assert state(workspace) == before


async def test_a_layer_acts_like_the_real_files_and_can_be_kept(any_backend, tmp_path, workspace):
    @tool(effects=("execute", "write"))
    async def stir(ctx: Context, seed: int) -> str:
        argv = [sys.executable, "-S", "-c", STIR, str(seed), "25"]
        return (await ctx.service(Sandbox).run(argv)).output

    def stir_in_place(root, seed, count):
        argv = [sys.executable, "-S", "-c", STIR, str(seed), str(count)]
        return subprocess.check_output(argv, cwd=root, text=True)

    chance, twin, changed = random.Random(3), tmp_path / "twin", 0
    async with Toolbox(workspace, tools=[stir], approve=True, sandbox=any_backend) as box:
        for _ in range(8):
            stir_in_place(workspace, chance.randrange(1000), 60)
            shutil.rmtree(twin, ignore_errors=True)
            shutil.copytree(workspace, twin, symlinks=True)
            before, seed = state(workspace), chance.randrange(1000)
            async with box.record("Go.") as ctx:
                result = await box.call("stir", {"seed": seed}, within=ctx)
            assert result.text.split() == stir_in_place(twin, seed, 25).split()
            assert state(workspace) == state(twin)
            changed += len(ctx.run.changed)
            undo(ctx.run, box.settings)
            assert state(workspace) == before
    assert changed > 15


@pytest.mark.parametrize("name", ["plain", "with, odd: characters"])
async def test_a_folder_can_be_renamed_by_any_route(opened, any_backend, tmp_path, put, name):
    root = tmp_path / name
    put(root, {f"{top}/in/a": "text" for top in "abcd"} | {"a/in/.env": "dummy-secret"})
    (root / "b/in").chmod(0o555)
    said = await (await opened(any_backend, root)).says("""
        mode = os.stat("b/in").st_mode
        os.rename("a/", "a2")
        os.replace(os.path.abspath("b"), os.path.abspath("a2/b"))
        os.rename("in", "c2", src_dir_fd=os.open("c", os.O_RDONLY))
        os.symlink(os.path.abspath("d"), link := os.environ["TMPDIR"] + "/link")
        os.rename(link + "/in", "d2")
        print(*map(read, ["a2/in/a", "a2/b/in/a", "c2/a", "d2/a"]), *sorted(os.listdir()))
        print(os.stat("a2/b/in").st_mode == mode)
    """)
    assert " ".join(said) == "text text text text a2 c c2 d d2 True"


async def test_a_layer_has_the_files_times_and_empty_folders(opened, any_backend, workspace, put):
    put(workspace, {".gitignore": "/out/\n/tmp/\n", "a": "", "out/b": "", "keys/.env": ""})
    (workspace / "tmp").mkdir()
    for number, name in enumerate(("a", "out/b")):
        os.utime(workspace / name, (number, number))
    code = (
        "print(os.path.getmtime('a'), os.path.getmtime('out/b'), *map(write, ['tmp/a', 'keys/a']))"
    )
    assert await (await opened(any_backend)).says(code) == ["0.0", "1.0", "written", "written"]


async def test_commands_can_share_a_layer_whose_changes_are_then_read(
    opened, any_backend, workspace, put
):
    put(workspace, {".gitignore": "out\n", "old/a": ""})
    sandbox = (await opened(any_backend)).sandbox
    async with sandbox.layer() as layer:
        await sandbox.run(["sh", "-c", "echo built > out; rm -r old"], layer=layer)
        await sandbox.run(["cp", "out", "copy"], layer=layer)
        changes = layer.changes(ignored=True)
        assert changes.folders == {"old": False}
        texts = {name: path and path.read_text() for name, path in changes.files.items()}
        assert texts == {"out": "built\n", "copy": "built\n", "old/a": None}
    assert sorted(os.listdir(workspace)) == [".gitignore", "old"]
    assert not list(sandbox.cache.parent.with_name("layers").glob("*/upper/copy"))


@pytest.mark.parametrize("effects", ["execute", ("execute", "write")])
async def test_undo_never_takes_an_edit_saved_during_a_command(
    opened, any_backend, workspace, put, flags, effects
):
    argv = (await opened()).argv(WAITS + "    write('made')")

    @tool(effects=effects)
    async def check(ctx: Context) -> None:
        await ctx.service(Sandbox).run(argv, env=flags(ctx.service(Sandbox)))

    put(workspace, {"notes.md": "old"})
    async with Toolbox(workspace, tools=[check, "write"], approve=True, sandbox=any_backend) as box:
        async with box.record("Go.") as ctx:
            await box.call("write", {"path": "a", "content": ""}, within=ctx)
            running = box.call("check", within=ctx)
            mine = {"notes.md": "mine", "new.md": "mine"}
            await meanwhile(ctx.service(Sandbox), running, lambda: put(workspace, mine))
        assert ctx.run.changed == (["a", "made"] if "write" in effects else ["a"])
        undo(ctx.run, box.settings)
    assert {path.name: path.read_text() for path in workspace.iterdir()} == mine


async def test_a_kept_layer_never_overwrites_an_edit_saved_meanwhile(
    opened, any_backend, workspace, put, flags
):
    argv = (await opened()).argv(WAITS + "    write('a'), write('notes.md')")

    @tool(effects="write")
    async def reformat(ctx: Context) -> None:
        await ctx.service(Sandbox).run(argv, env=flags(ctx.service(Sandbox)))

    put(workspace, {"notes.md": "old"})
    async with Toolbox(workspace, tools=[reformat], approve=True, sandbox=any_backend) as box:
        result = await meanwhile(
            box.context.service(Sandbox),
            box.call("reformat"),
            lambda: put(workspace, {"notes.md": "mine"}),
        )
    assert result.status == "error" and "notes.md was saved" in result.text
    assert {path.name: path.read_text() for path in workspace.iterdir()} == {"notes.md": "mine"}


@pytest.mark.parametrize("read_only", [False, True])
@pytest.mark.parametrize("name", [".env", "src/.env.local", "ignored/key.pem"])
async def test_a_secret_saved_during_a_command_never_comes_out(
    opened, backend, workspace, put, name, read_only
):
    put(workspace, {".env": "old", ".gitignore": "ignored/\n", "src/a": "", "ignored/a": ""})
    box = await opened(backend)

    def save():
        for _ in range(2):  # By rename, as editors do.
            put(workspace, {"saved": "dummy-secret"})
            (workspace / "saved").replace(workspace / name)

    code = f"{WAITS}    print(read({name!r})); open(flags + '/kept', 'w').write(read({name!r}))"
    try:
        said = (await meanwhile(box.sandbox, box.run(code, read_only=read_only), save)).output
    except CannotCheck as error:
        said = str(error)
        assert name in said and (read_only or name != ".env")
    kept = box.sandbox.cache / "kept"
    assert "dummy-secret" not in said + (kept.read_text() if kept.exists() else "")
    assert await box.says(f"print(read({name!r}))") == ["ENOENT"]


async def test_a_server_that_may_write_is_replaced_rather_than_stale(
    opened, any_backend, workspace, put
):
    box = await opened(any_backend)
    async with await box.sandbox.spawn(["cat"]) as server:
        assert not await server.stale()
        put(workspace, {"a": ""})
        assert await server.stale()
    async with await box.sandbox.spawn(["sh", "-c", "touch b; cat"]) as server:
        async with server.working():
            server.write(b"ready\n")
            await server.stdout.readline()
        assert await server.stale()
    assert os.listdir(workspace) == ["a"]


async def test_a_copy_stands_in_where_no_overlay_can(opened, backend, workspace, put):
    put(workspace, {"d/a": "mine"})
    box = await opened(backend, cache_dir=workspace / "cache")
    done = await box.run("print(write('d/a'), os.rename('d', 'e'), os.getcwd())")
    assert (done.output, done.written) == (f"written None {workspace}\n", ("d/a", "e/a"))
    assert (workspace / "d/a").read_text() == "mine"


if os.getuid() == 0:

    async def test_files_of_another_group_can_be_changed_as_in_place(
        opened, backend, workspace, put
    ):
        put(workspace, {"d/a": "mine"})
        for path in (workspace, *workspace.rglob("*")):
            os.chown(path, -1, 65534)
        assert await (await opened(backend)).says("print(write('d/a'))") == ["written"]
        assert (workspace / "d/a").read_text() == "mine"
