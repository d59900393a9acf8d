import asyncio
import os
import random
import shutil

import pytest

from tar_toolkit.sandbox import Sandbox
from tar_toolkit.snapshots import Snapshots
from tar_toolkit.toolchains import Toolchains
from tar_toolkit.views import open_view
from tarloop import CannotCheck, ToolError

FINDER = """
import sys
from importlib.machinery import PathFinder
{name} = {{'demo': '{folder}/demo'}}
class Finder:
    def find_spec(name, *_):
        return PathFinder.find_spec(name, ['{folder}']) if name == 'demo' else None
sys.meta_path.{place}Finder)
"""


def view_of(box, files=None, **options):
    return open_view(box.ctx, box.ctx.service(Snapshots).take(), files, **options)


async def python_in(ctx, code):
    python = await ctx.service(Toolchains).python()
    return (await ctx.service(Sandbox).run([python.executable, "-c", code])).output.split()


def listing(root):
    return {
        str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*") if path.is_file()
    }


@pytest.mark.parametrize("style", ["path", "setuptools"])
async def test_an_editable_install_loads_the_view(opened, any_backend, workspace, put, venv, style):
    put(workspace, {"src/demo/__init__.py": "value = 'real'"})
    finder = FINDER.format(name="MAPPING", folder=workspace / "src", place="append(")
    hook = {"demo.pth": "import __editable___demo_finder", "__editable___demo_finder.py": finder}
    put(venv(workspace / ".venv"), {"demo.pth": f"{workspace}/src"} if style == "path" else hook)
    box = await opened(any_backend)
    code = "import demo; print(demo.value, demo.__file__)"
    async with view_of(box, {"src/demo/__init__.py": b"value = 'view'"}) as view:
        said = await python_in(view.toolbox.context, code)
        assert said == ["view", f"{view.root}/src/demo/__init__.py"]
        assert await python_in(box.ctx, code) == ["real", f"{workspace}/src/demo/__init__.py"]


async def test_a_granted_module_path_leads_into_the_view(opened, workspace, put, monkeypatch):
    put(workspace, {"src/demo.py": "print('real')"})
    monkeypatch.setenv("PYTHONPATH", f"{workspace}/src")
    box = await opened()
    output = " ".join(await python_in(box.ctx, "import demo"))
    assert 'variables = ["PYTHONPATH"]' in box.sandbox.blame(output)
    box = await opened({"enabled": False, "variables": ["PYTHONPATH"]})
    async with view_of(box, {"src/demo.py": b"print('view')"}) as view:
        assert await python_in(view.toolbox.context, "import demo") == ["view"]


async def test_an_unknown_import_hook_loads_the_view_or_gives_unknown(
    opened, any_backend, workspace, put, venv
):
    put(workspace, {"src/demo/__init__.py": "value = 'real'"})
    finder = FINDER.format(name="_", folder=workspace / "src", place="insert(0, ")
    put(venv(workspace / ".venv"), {"demo.pth": "import loader", "loader.py": finder})
    box = await opened(any_backend)
    async with view_of(box, {"src/demo/__init__.py": b"value = 'view'"}) as view:
        running = python_in(view.toolbox.context, "import demo; print(demo.value)")
        if box.sandbox.backend.mounts:
            assert await running == ["view"]
        else:
            with pytest.raises(CannotCheck, match=r"demo\.pth loads the project from the real"):
                await running


@pytest.mark.needs("node")
async def test_workspace_links_lead_into_the_view(opened, any_backend, workspace, put, tmp_path):
    put(workspace, {"package.json": "{}", "lib/index.js": "exports.value = 'real'"})
    for root, text in ((workspace, "installed"), (tmp_path / "trial", "trial")):
        put(root, {"node_modules/dep/index.js": f"exports.value = '{text}'"})
        (root / "node_modules/@own").mkdir()
        (root / "node_modules/@own/lib").symlink_to("../../lib")
    box = await opened(any_backend)
    script = "require('@own/lib').value + ' ' + require('dep').value"
    for modules, expected in (
        (None, "installed"),
        ({".": tmp_path / "trial/node_modules"}, "trial"),
    ):
        files = {"lib/index.js": b"exports.value = 'view'"}
        async with view_of(box, files, node_modules=modules) as view:
            done = await view.toolbox.context.service(Sandbox).run(["node", "-p", script])
            assert done.output == f"view {expected}\n"


async def test_a_view_runs_in_another_python_and_spares_the_workspace(
    opened, backend, workspace, put, venv
):
    put(workspace, {"a.txt": "real", ".env": "dummy-secret"})
    venv(workspace / ".venv")
    box = await opened(backend)
    trial = box.ctx.settings.cache_dir / f"trial-{backend['backend']}"
    put(venv(trial), {"newer.py": ""})
    code = box.argv(f"import newer; print(write('a.txt'), read('{workspace}/.env'))")[-1]
    async with view_of(box, python=trial / "bin/python") as view:
        said = await python_in(view.toolbox.context, f"{code}; write('{workspace}/a.txt')")
    assert said[0] == "written" and said[1] in ("ENOENT", "EACCES")
    assert (workspace / "a.txt").read_text() == "real"


async def test_ignored_files_are_borrowed_but_no_secret_or_newer_file(opened, workspace, put):
    ignored = ["pkg/_version.py", "dist/a.js", "dist/.env", "pkg/__pycache__/a.pyc", "dropped.so"]
    put(workspace, dict.fromkeys([*ignored, "pkg/a.py", "gone.py"], ""))
    put(workspace, {".gitignore": "_version.py\ndist/\n*.so\n"})
    box = await opened()
    snapshot = box.ctx.service(Snapshots).take()
    put(workspace, {"pkg/newer.py": ""})
    async with open_view(box.ctx, snapshot, {"gone.py": None, "dropped.so": None}) as view:
        assert set(listing(view.root)) == {".gitignore", "pkg/a.py", "dist/a.js", "pkg/_version.py"}


async def test_a_reused_folder_keeps_nothing_of_its_last_use(opened, workspace, put, home):
    names = ["a", "b", "d/a", "d/e/a", "f/a"]
    put(workspace, dict.fromkeys(names, "old"))
    box, chance, roots = await opened(), random.Random(2), set()
    for _ in range(25):
        files = {name: chance.choice([None, b"new"]) for name in chance.sample(names, 2)}
        async with view_of(box, files) as view:
            expected = {k: v for k, v in (listing(workspace) | files).items() if v}
            assert listing(view.root) == expected
            roots.add(view.root)
            victim = view.root / chance.choice(sorted(expected))
            times = victim.stat()
            victim.write_text("bad")
            os.utime(victim, ns=(times.st_atime_ns, times.st_mtime_ns))
            put(view.root, {"junk/file": ""})
            (view.root / "junk").chmod(0)
            if chance.random() < 0.5:
                shutil.rmtree(view.root / "d", ignore_errors=True)
                (view.root / "d").symlink_to(home)
    assert len(roots) == 1 and not listing(home)


async def test_views_that_are_open_together_are_apart(opened, workspace):
    box = await opened()

    async def text_in_view(text):
        async with view_of(box, {"a.txt": text}) as view:
            return (await view.call("read", {"path": "a.txt"})).text

    first, second = await asyncio.gather(text_in_view(b"first"), text_in_view(b"second"))
    assert "first" in first and "second" in second


async def test_a_view_works_with_our_cache_inside_the_workspace(opened, backend, workspace, venv):
    venv(workspace / ".venv")
    box = await opened(backend, cache_dir=workspace / "cache")
    async with view_of(box, {"demo.py": b"print('view')"}) as view:
        assert await python_in(view.toolbox.context, "import demo") == ["view"]


@pytest.mark.parametrize("path", ["../x", "/x", "a//b", ".git/config"])
async def test_a_bad_path_is_refused(opened, path):
    with pytest.raises(ToolError, match="plain relative path"):
        async with view_of(await opened(), {path: b""}):
            pass


async def test_what_a_command_nests_deeply_is_cleared_away(opened):
    box = await opened()
    nest = "for _ in range(1500): os.mkdir('d'); os.chdir('d')\nos.chmod('..', 0)"
    await box.says(nest, cwd=box.sandbox.temp)
    async with view_of(box) as view:
        assert not (await view.toolbox.context.service(Sandbox).run(box.argv(nest))).returncode
    (view.root.parents[1] / "files").write_bytes(b"i\1\0\0\0")  # A record that is corrupt.
    async with view_of(box) as view:
        assert not os.listdir(view.root)
    await box.sandbox.aclose()
    assert not box.sandbox.temp.parent.exists()


async def test_a_view_has_all_ignored_files_however_large(opened, any_backend, workspace, put):
    files = ["data/small", "data/gone", "logs/a.log", "many/7", "only/ignored.csv"]
    put(workspace, dict.fromkeys([*files, "data/.env", "big.csv"], "here"))
    put(workspace, {f"many/{number}": "here" for number in range(1001)})
    put(workspace, {".gitignore": "/data/\n/many/\n*.log\n*.csv\n", "data/large": ""})
    for name in ("data/large", "big.csv"):
        os.truncate(workspace / name, 21 << 20)
    (workspace / "empty").mkdir()
    box = await opened(any_backend)
    snapshot = box.ctx.service(Snapshots).take()
    put(workspace, {"newer.py": ""})
    code = f"""
        print(*map(read, {files}), os.path.getsize("big.csv") >> 20, os.path.isdir("empty"))
        print(read("newer.py"), read("data/.env"))
        write("data/small"), write("big.csv")
    """
    secret = "ENOENT" if any_backend.get("enabled", True) else "here"
    async with open_view(box.ctx, snapshot, {"data/gone": None}) as view:
        for read_only in (True, False)[secret == "here" :]:
            sandbox = view.toolbox.context.service(Sandbox)
            done = await sandbox.run(box.argv(code), read_only=read_only)
            expected = f"here ENOENT here here here 21 True\nENOENT {secret}\n"
            assert done.output == expected
    assert (workspace / "data/small").read_text() == "here"
    assert (workspace / "big.csv").stat().st_size == 21 << 20


@pytest.mark.needs("make")
async def test_an_ignored_build_never_passes_for_one_of_the_views_files(opened, workspace, put):
    put(workspace, {".gitignore": "out\n", "Makefile": "out: in\n\t@cp in out\n", "in": "new"})
    box = await opened()
    for _ in range(2):
        put(workspace, {"out": "new"})
        async with view_of(box, {"in": b"old"}) as view:
            sandbox = view.toolbox.context.service(Sandbox)
            assert (await sandbox.run(["sh", "-c", "make -s; cat out"])).stdout == "old"
        os.utime(workspace / "in", (1, 1))


async def test_commands_run_where_no_cache_can_be_made(opened, tmp_path, git):
    git("init", "-q")
    (tmp_path / "file").touch()
    box = await opened(cache_dir=tmp_path / "file/cache")
    assert await box.says("print(write(os.environ['XDG_CACHE_HOME'] + '/a'))") == ["written"]
