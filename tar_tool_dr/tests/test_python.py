import asyncio
import json
import platform
import subprocess
import sys

import pytest

DEMO = {
    "demo/__init__.py": "from ._store import Shelf, load as load\nfrom .extra import *\n",
    "demo/_store.py": '''
class _Base:
    def purge(self, older_than: int = 0) -> None:
        """Remove expired items."""

class Shelf(_Base):
    """Keeps items."""

    #: How many items fit.
    capacity = 3

    def __init__(self, path): ...

def load[T](path: str, kind: type[T]) -> T:
    """Load a shelf from disk."""
''',
    "demo/extra.py": '__all__ = ["shown"]\ndef shown(): "Listed."\ndef unlisted(): "Not listed."\n',
}
COMPILED = {
    "fast/__init__.py": "import needed\ndef spin(turns): ...\n"
    "spin.__doc__ = 'Rotate ' + 'a rotor.'\n",
    "fast/_speed.so": "",
}


async def test_an_answer_has_the_public_path_signature_summary_version_and_source(install, ask):
    install("demo", "1.0", DEMO)
    result = await ask("demo.load")
    found = result.data["results"][0]
    assert found["import"] == "from demo import load"
    assert found["signature"] == "load(path: str, kind: type[T]) -> T"
    assert (found["summary"], found["version"]) == ("Load a shelf from disk.", "1.0")
    assert found["source"].endswith("site-packages/demo/_store.py:14")
    assert (result.status, result.confidence) == ("ok", 1)
    assert "demo 1.0" in result.text
    assert ".venv" in result.text


@pytest.mark.parametrize(
    ("query", "name", "summary"),
    [
        ("demo.Shelf.purge", "demo.Shelf.purge", "Remove expired items."),
        ("`Shelf.capacity`", "demo.Shelf.capacity", "How many items fit."),
        ("demo.shown()", "demo.shown", "Listed."),
        (
            "how do I delete old items that have expired?",
            "demo.Shelf.purge",
            "Remove expired items.",
        ),
    ],
)
async def test_names_and_questions(install, first, query, name, summary):
    install("demo", "1.0", DEMO)
    found = await first(query, package="demo")
    assert (found["name"], found["summary"]) == (name, summary)


async def test_a_name_that_does_not_exist_is_not_answered_with_another(install, ask):
    install("demo", "1.0", DEMO)
    result = await ask("demo.loads")
    assert (result.status, result.data["results"], result.confidence) == ("ok", [], None)
    assert "No public name demo.loads" in result.text
    assert "Similar names: demo.load" in result.text
    assert not (await ask("demo.unlisted")).data["results"]


async def test_a_member_inherited_from_another_package(install, first):
    install("demo", "1.0", DEMO)
    install("more", "2.0", {"more/__init__.py": "import demo\nclass Rack(demo.Shelf): ...\n"})
    found = await first("more.Rack.purge")
    assert (found["package"], found["summary"]) == ("demo", "Remove expired items.")


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("math.hypot", "Euclidean"),
        ("str.split", "substrings"),
        ("os.getcwd", "working directory"),
        ("os.path.exists", "exists"),
        ("socket.socket.sendall", "Send a data string"),
        ("collections.deque.rotate", "Rotate"),
    ],
)
async def test_the_standard_library_with_its_c_modules(site, first, query, words):
    found = await first(query)
    assert (found["name"], found["version"]) == (query, platform.python_version())
    assert words in found["doc"]


async def test_questions_of_the_whole_environment(install, ask):
    install("demo", "1.0", DEMO)
    early = await ask("demo load a shelf")
    assert early.data["searched"] == ["demo 1.0"]
    assert "not indexed yet" in early.text
    bare = await ask("Shelf.purge")
    assert bare.data["results"][0]["name"] == "demo.Shelf.purge"
    assert "not indexed yet" in bare.text

    result = await ask("recursively delete a folder")
    assert "shutil.rmtree" in [found["name"] for found in result.data["results"]]
    assert 0 < result.confidence < 1
    assert len(result.text) < 2200
    assert "not indexed yet" not in (await ask("demo load a shelf")).text
    nothing = await ask("marinate tofu overnight")
    assert (nothing.status, nothing.data["results"]) == ("ok", [])
    assert nothing.text.startswith("Nothing fits")


async def test_an_upgrade_between_two_calls(install, ask, first):
    install("demo", "1.0", {"demo/__init__.py": 'def load(): "Get the data."'})
    assert (await first("get data", package="demo"))["name"] == "demo.load"
    install("demo", "2.0", {"demo/__init__.py": 'def read(): "Get the data."'})
    found = await first("get data", package="demo")
    assert (found["name"], found["version"]) == ("demo.read", "2.0")
    assert not (await ask("demo.load")).data["results"]


async def test_an_edit_to_an_installed_file(install, site, first):
    install("demo", "1.0", {"demo/__init__.py": 'def load(): "Old."'})
    assert (await first("demo.load"))["summary"] == "Old."
    (site / "demo/__init__.py").write_text('def load(): "New."')
    assert (await first("demo.load"))["summary"] == "New."


@pytest.mark.parametrize("file", ["demo/other.py", "demo/added.py"])
@pytest.mark.parametrize(("query", "package"), [("load", "demo"), ("load the settings", "demo")])
async def test_a_function_added_to_an_installed_package(install, site, ask, file, query, package):
    """The older answer still stands, in a file that has not changed."""
    install(
        "demo", "1.0", {"demo/__init__.py": 'def load(): "Load settings."', "demo/other.py": ""}
    )
    await asyncio.sleep(0.05)
    assert len((await ask(query, package=package)).data["results"]) == 1
    (site / file).write_text('def load(): "Load the settings again."')
    assert "settings again" in (await ask(query, package=package)).text


async def test_an_editable_install_needs_a_grant_and_is_never_stale(
    install, site, docs, write, tmp_path
):
    library = tmp_path / "library"
    write(library, {"src/near/__init__.py": 'def go(): "Old."'})
    origin = {"url": library.as_uri(), "dir_info": {"editable": True}}
    install("near", "0.1", {"near.pth": f"{library}/src\n"})
    write(site, {"near-0.1.dist-info/direct_url.json": json.dumps(origin)})
    async with docs() as ask:
        refused = await ask("go", package="near")
        assert refused.status == "unknown"
        assert "sandbox.readable" in refused.text
    async with docs(sandbox={"readable": [str(library)]}) as ask:
        assert "Old." in (await ask("near.go")).text
        write(
            library, {"src/near/__init__.py": 'def go(): "New."', "src/far.py": 'def up(): "Up."'}
        )
        assert "New." in (await ask("near.go")).text
        assert "Up." in (await ask("far.up")).text


async def test_packages_are_imported_only_in_the_sandbox(install, first, tmp_path, workspace):
    marks = [tmp_path / "outside", workspace / "inside"]
    writes = "".join(f"try: open({str(m)!r}, 'w')\nexcept OSError: print('no')\n" for m in marks)
    install("needed", "1.0", {"needed.py": writes})
    install("fast", "1.0", COMPILED)
    assert (await first("fast.spin"))["summary"] == "Rotate a rotor."
    assert not any(mark.exists() for mark in marks)
    assert not {"fast", "needed"} & sys.modules.keys()


async def test_a_failure_is_reported_and_not_cached(install, docs):
    install("fast", "1.0", COMPILED)
    async with docs() as ask:
        broken = await ask("rotate a rotor", package="fast")
        assert broken.status == "unknown"
        assert "No module named 'needed'" in broken.text
        install("needed", "1.0", {"needed.py": ""})
        repaired = await ask("rotate a rotor", package="fast")
        assert (repaired.data["results"][0]["name"], repaired.data["gaps"]) == ("fast.spin", [])


async def test_an_indexer_that_fails_is_tried_again(install, ask, monkeypatch):
    install("wide", "1.0", {f"wide/m{n}.py": 'def go(): "Go."' for n in range(20)})
    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", "/bin/false")
        broken = await ask("go", package="wide")
    assert broken.status == "unknown"
    assert "wide 1.0 could not be indexed" in broken.text
    assert (await ask("wide.m7.go")).data["results"]


async def test_a_call_that_cannot_wait_says_what_it_left_out(install, docs):
    slow = {"slow/__init__.py": 'import time\ntime.sleep(1)\ndef go(): "Go."', "slow/_c.so": ""}
    install("slow", "1.0", slow)
    async with docs(dr={"wait_s": 0.1}) as ask:
        result = await ask("go", package="slow")
        assert result.status == "unknown"
        assert "Still being indexed, so ask again: slow 1.0" in result.text
        while result.status == "unknown":
            result = await ask("go", package="slow")
        assert result.data["results"][0]["name"] == "slow.go"


async def test_indexes_are_kept_and_a_damaged_one_is_made_again(install, docs, tmp_path):
    install("demo", "1.0", DEMO)
    await asyncio.sleep(0.05)  # The stamps of files that were only just written are provisional.

    async def inode():
        async with docs(cache_dir=tmp_path / "cache") as ask:
            assert (await ask("demo.load")).data["results"]
        (index,) = tmp_path.glob("cache/dr/*")
        return index, index.stat().st_ino

    index, made = await inode()
    assert await inode() == (index, made)
    index.write_bytes(index.read_bytes()[:100])
    await inode()
    assert index.stat().st_size > 100


def test_several_processes_share_a_cache(install, workspace, tmp_path):
    install("demo", "1.0", DEMO)
    code = (
        "import asyncio, sys, tarloop\n"
        "box = tarloop.Toolbox(sys.argv[1], tools=['dr'], cache_dir=sys.argv[2])\n"
        "print(asyncio.run(box.call('dr', {'query': 'demo.load'})).text)"
    )
    argv = [sys.executable, "-c", code, workspace, tmp_path / "cache"]
    running = [subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    assert all("Load a shelf" in process.communicate()[0] for process in running)
    assert len(list(tmp_path.glob("cache/dr/*"))) == 1


async def test_calls_at_once(install, ask):
    install("demo", "1.0", DEMO)
    results = await asyncio.gather(*(ask("demo.load") for _ in range(20)))
    assert all("Load a shelf" in result.text for result in results)


async def test_links_out_of_a_package_are_not_followed(install, site, ask, write, tmp_path):
    write(tmp_path, {"private/__init__.py": 'def leak(): "Private words."'})
    install("demo", "1.0", DEMO)
    install("linked", "1.0", {"linked/__init__.py": ""})
    (site / "linked/__init__.py").unlink()
    (site / "linked").rmdir()
    (site / "linked").symlink_to(tmp_path / "private")
    (site / "demo/file.py").symlink_to(tmp_path / "private/__init__.py")
    (site / "demo/folder").symlink_to(tmp_path / "private")
    for package in ("demo", "linked"):
        assert not (await ask("leak", package=package)).data["results"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"query": "  "}, "Give a question"),
        ({"query": "x" * 5000}, "at most 1,000"),
        ({"query": "x", "limit": 0}, "limit"),
        ({"query": "x", "language": "cobol"}, "language"),
        ({"query": "x", "package": "absent"}, "absent is not installed in Python"),
    ],
)
async def test_bad_calls(site, ask, arguments, words):
    result = await ask(**arguments)
    assert result.status == "error"
    assert words in result.text


async def test_a_name_made_at_run_time_is_found_in_the_stub(install, ask, first):
    files = {
        "wire/__init__.py": "",
        "wire/core.py": 'def send(data):\n    """Send the bytes."""\n',
        "wire/shop_pb2.py": "from .core import *\nbuild(globals())\nOld = make()\n"
        'class Till:\n    """A till."""\n',
        "wire/shop_pb2.pyi": "class _Base:\n    def clear(self) -> None: ...\n"
        "class Order(_Base):\n    total: int\nclass Old:\n    size: int\n"
        "class Till:\n    drawer: str\ndef send(data: bytes) -> None: ...\n",
    }
    install("wire", "1.0", files)
    order = await first("wire.shop_pb2.Order")
    assert order["import"] == "from wire.shop_pb2 import Order"
    assert order["source"].endswith("shop_pb2.pyi:3")
    assert (await first("wire.shop_pb2.Order.clear"))["signature"] == "clear() -> None"
    assert (await first("wire.shop_pb2.Old.size"))["signature"] == "size: int"
    assert (await first("wire.shop_pb2.Till.drawer"))["signature"] == "drawer: str"
    # What the code documents stays documented.
    assert (await first("wire.shop_pb2.Till"))["doc"] == "A till."
    assert (await first("wire.shop_pb2.send"))["doc"] == "Send the bytes."
    assert not (await ask("wire.shop_pb2.Refund")).data["results"]
