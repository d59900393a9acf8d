import asyncio
import json
import os
import sys

import pytest
import tree_sitter
from capped import capped

from tarloop import Toolbox


@pytest.fixture
def once(workspace, cache):
    """A call in a new Toolbox, which has only the index to go on."""

    async def once(query):
        box = Toolbox(workspace, tools=["cs"], cache_dir=cache, one_shot=True)
        return await box.call("cs", {"query": query, "mode": "def"})

    return once


def entries(cache):
    return [path for path in (cache / "cs").rglob("*") if path.is_file()]


def broken(*_):
    raise RuntimeError("the parser is broken")


@pytest.mark.parametrize("mode", ["text", "regex", "def", "refs", "ast"])
async def test_a_change_by_another_program_shows_at_once(cs, write, workspace, mode):
    write({"a.py": "def total(): ...\n"})
    assert (await cs("total", mode)).data["total"] == 1
    before = (workspace / "a.py").stat()
    write({"a.py": "def tally(): ...\n"})  # The same size, and then the same time.
    os.utime(workspace / "a.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (await cs("total", mode)).data["total"] == 0
    (workspace / "a.py").rename(workspace / "b.py")
    assert [match["path"] for match in (await cs("tally", mode)).data["matches"]] == ["b.py"]
    write({".gitignore": "b.py\n"})
    assert not (await cs("tally", mode)).data.get("total")


@pytest.mark.parametrize("path", ["a.py", "build/b.py", ".env", "none.py", "build"])
async def test_a_single_call_on_one_path_gives_the_same(cs, write, workspace, cache, path):
    write({".gitignore": "build/\n"} | dict.fromkeys(["a.py", "build/b.py", ".env"], "total = 1"))
    box = Toolbox(workspace, tools=["cs"], cache_dir=cache, one_shot=True)
    assert await box.call("cs", {"query": "total", "path": path}) == await cs("total", path=path)


async def test_a_failure_is_not_remembered(cs, once, write, monkeypatch):
    write({"a.py": "def total(): ...\n"})
    with monkeypatch.context() as patch:
        patch.setattr(tree_sitter, "Parser", broken)
        assert (await cs("total", "def")).status == "error"
    assert (await once("total")).data["total"] == 1
    assert (await cs("total", "def")).data["total"] == 1


async def test_the_index_outlives_a_restart_but_not_an_upgrade(once, write, cache, monkeypatch):
    write({"a.py": "def total(): ...\n", "b.py": "total()\n", "c.py": "def other(): ...\n"})
    first = await once("total")
    assert len(entries(cache)) == 1  # Only the file that the query needed was parsed.
    monkeypatch.setattr(tree_sitter, "Parser", broken)
    assert await once("total") == first
    monkeypatch.setattr("tar_toolkit.syntax.Syntax.version", property(lambda syntax: "newer"))
    assert "parser is broken" in (await once("total")).text


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-3], lambda data: data.replace(b",1,", b",7,")],
)
async def test_a_damaged_index_is_rebuilt(once, write, cache, damage):
    write({"a.py": "def total(): ...\n"})
    first = await once("total")
    [entry] = entries(cache)
    sound = entry.read_bytes()
    entry.write_bytes(damage(sound))
    assert await once("total") == first
    assert entry.read_bytes() == sound


async def test_a_cache_that_cannot_be_written_costs_no_answer(once, write, cache):
    write({"a.py": "def total(): ...\n"})
    cache.mkdir()
    (cache / "cs").write_text("not a folder")
    assert (await once("total")).data["total"] == 1


def test_a_full_disk_costs_no_answer_and_leaves_no_draft(write, workspace, cache):
    write({"a.py": "def total(): ...\n"})
    script = """
        import asyncio, sys, tarloop
        sys.dont_write_bytecode = True
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))
        box = tarloop.Toolbox(sys.argv[1], tools=["cs"], cache_dir=sys.argv[2])
        print(asyncio.run(box.call("cs", {"query": "total", "mode": "def"})).text)
    """
    assert "a.py:1:5" in capped(script, workspace, cache)
    assert not entries(cache)


async def test_processes_and_calls_share_one_index(cs, write, workspace, cache):
    write({f"m{n}.py": "def total(): ...\n" for n in range(200)})
    script = (
        "import asyncio, json, sys, tarloop\n"
        "box = tarloop.Toolbox(sys.argv[1], tools=['cs'], cache_dir=sys.argv[2])\n"
        "print(json.dumps(asyncio.run(box.call('cs', {'query': 'total', 'mode': 'def'})).data))"
    )

    async def in_process():
        command = sys.executable, "-c", script, workspace, cache
        process = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
        return json.loads((await process.communicate())[0])

    found = await asyncio.gather(*(in_process() for _ in range(3)))
    found += [each.data for each in await asyncio.gather(*(cs("total", "def") for _ in range(8)))]
    assert all(data == found[0] for data in found) and found[0]["total"] == 200
    assert len(entries(cache)) == 200
    assert len(list(workspace.iterdir())) == 200
