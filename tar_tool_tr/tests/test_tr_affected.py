"""`only: affected`, and the record behind it."""

import textwrap

import pytest
from environments import make_pytest_environment

from tar_toolkit.runners import Dependencies, RunRequest, Watch
from tar_toolkit.snapshots import Snapshots
from tar_toolkit.views import open_view
from tarloop import Toolbox

SHOP = {
    "shop/__init__.py": "",
    "shop/prices.py": '''
        import math

        RATE = 2


        def taxed(price, rate=RATE):
            return math.floor(price * rate)  # Rounded down.


        def free():
            """Nothing."""
            return len([])


        def unused():
            return 1
        ''',
    "shop/tables.py": """
        import functools

        _kept = {}
        MODES = []


        def squares():
            return [0, 1, 4]


        @functools.cache
        def table():
            return squares()


        def cubes():
            return [0, 1, 8]


        def by_hand():
            if not _kept:
                _kept["cubes"] = cubes()
            return _kept["cubes"]


        def quietly():
            MODES.append("quiet")
            MODES.pop()


        def at_start():
            return 3


        START = at_start()
        """,
    "shop/shapes.py": """
        class Shape:
            def sides(self):
                return 0


        class Ring(Shape):
            pass


        class Other:
            def size(self):
                return 1
        """,
    "shop/rates.csv": "7",
    "shop/unread.db": "",
    "README.md": "A shop.",
    "pyproject.toml": "",
    "uv.lock": "",
    ".gitignore": "*.local",
    "rate.local": "1",
    "tests/test_prices.py": """
        from pathlib import Path

        from shop import prices


        def test_taxed(): assert prices.taxed(2) == 4
        def test_free(): assert prices.free() == 0
        def test_rate(): assert prices.RATE == 2
        def test_data(): assert Path("shop/rates.csv").read_text() == "7"
        def test_local(): assert Path("rate.local").read_text() == "1"
        """,
    "tests/test_tables.py": """
        from shop import tables


        def test_first(): assert tables.table()[0] == 0
        def test_second(): assert tables.table()[2] == 4
        def test_third(): assert tables.by_hand()[0] == 0
        def test_fourth(): assert tables.by_hand()[2] == 8
        def test_quietly(): tables.quietly()
        def test_modes(): assert not tables.MODES
        """,
    "tests/test_shapes.py": """
        from shop.shapes import Other, Ring


        class TestRing:
            kind = 1

            def test_sides(self): assert Ring().sides() == 0


        def test_other(): assert Other().size() == 1
        """,
    "tests/test_more.py": """
        from test_shapes import TestRing


        class TestMore(TestRing):
            pass
        """,
}
PRICES, TABLES, SHAPES = "shop/prices.py", "shop/tables.py", "shop/shapes.py"
RINGS = {"test_sides"}
ALL = None
EDITS = {
    "a body": (PRICES, "price * rate", "price + rate", {"test_taxed"}),
    "a comment": (PRICES, "# Rounded down.", "\n\n", set()),
    "prose": ("README.md", "shop", "store", set()),
    "a default": (PRICES, "rate=RATE", "rate=3", {"test_taxed"}),
    "a docstring": (PRICES, "Nothing.", "Zero.", {"test_free"}),
    "a constant": (PRICES, "RATE = 2", "RATE = 3", ALL),
    "a decorator": (PRICES, "def unused", "@print\ndef unused", ALL),
    "a shadowed name": (PRICES, "def unused", "def len(_): ...\ndef unused", {"test_free"}),
    "a lost import": (PRICES, "import math", "", {"test_taxed"}),
    "an import for its effect": (PRICES, "import math", "import math, this", ALL),
    "an import made lazy": (PRICES, "import math", "lazy import math", ALL),
    "a lost function": (PRICES, "def free", "def gratis", {"test_free"}),
    "a lost class that is imported": (SHAPES, "class Other", "class Another", ALL),
    "a module's hook": (PRICES, "def unused", "def __getattr__(_): ...\ndef unused", ALL),
    "a syntax error": (PRICES, "return 1", "return (", ALL),
    "a cached result": (TABLES, "1, 4", "1, 5", ALL),
    "a result kept by hand": (TABLES, "1, 8", "1, 9", {"test_third", "test_fourth"}),
    "what a test leaves behind": (TABLES, "MODES.pop()", "pass", ALL),
    "what ran on import": (TABLES, "return 3", "return 4", ALL),
    "an override": (SHAPES, "pass", "pass\n    def sides(self): return 1", RINGS),
    "an implicit method": (SHAPES, "return 0", "return 0\n    def __bool__(self): ...", RINGS),
    "data": ("shop/rates.csv", "7", "8", {"test_data"}),
    "data that no test was seen to read": ("shop/unread.db", "", "8", ALL),
    "the runner's settings": ("pyproject.toml", "", "[tool.pytest.ini_options]", ALL),
    "an unknown tool's settings": ("pyproject.toml", "", "[tool.other]", ALL),
    "a manifest that is not valid": ("pyproject.toml", "", "[", ALL),
    "a linter's settings": ("pyproject.toml", "", "[tool.ruff]\n[project]\nversion = '2'", set()),
    "a lock file": ("uv.lock", "", "#", set()),
    "a new module": ("shop/extra.py", "", "", ALL),
    "an inherited test": ("tests/test_shapes.py", "kind = 1", "kind = 2", {*RINGS, "test_other"}),
}


def chosen(affected):
    """The names of the known tests that a selection runs."""
    assert affected.everything is None
    tests = [t for t in affected.seconds if any(t.startswith(s) for s in affected.select)]
    assert len(tests) + affected.left_out == len(affected.seconds)
    return {test.rpartition("::")[2] for test in tests}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """Makes Toolboxes on a shop. Whoever first uses one records its tests."""
    home = tmp_path_factory.mktemp("affected")
    make_pytest_environment(home / "environment")
    for name, text in SHOP.items():
        (path := home / "shop" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
    own = {"state_dir": home / "state", "cache_dir": home / "cache"}
    toolchains = {"python": str(home / "environment/bin/python")}
    return lambda: Toolbox(home / "shop", tools=["tr"], toolchains=toolchains, **own)


async def after(box, path, old, new, as_since=False):
    """What an edit would reach."""
    snapshots, dependencies = box.context.service(Snapshots), box.context.service(Dependencies)
    now = snapshots.take()
    if not (await dependencies.affected(now)).seconds:
        with RunRequest(watch=Watch(frozenset([PRICES]))).applied():
            assert (await box.call("tr")).status == "pass"
    text = snapshots.read(now.files[path]).decode() if path in now.files else ""
    assert old in text
    edited = now.with_files({path: snapshots.keep(0o100644, text.replace(old, new, 1).encode())})
    return await (dependencies.affected(now, edited) if as_since else dependencies.affected(edited))


@pytest.mark.parametrize(("path", "old", "new", "expected"), EDITS.values(), ids=EDITS)
async def test_what_an_edit_reaches(recorded, path, old, new, expected):
    async with recorded() as box:
        affected = await after(box, path, old, new)
    assert affected.everything if expected is ALL else chosen(affected) == expected


async def test_some_test_loads_a_file_whose_edit_none_enters(recorded):
    async with recorded() as box:
        for new in ("break", "return 1\ndef fresh(): ..."):
            names = chosen(await after(box, PRICES, "return 1", new))
            assert len(names) == 1 and names < {"test_taxed", "test_free"}


async def test_a_change_that_the_record_already_has_is_tested_on_request(recorded):
    async with recorded() as box:
        affected = await after(box, PRICES, "price * rate", "price", as_since=True)
    assert affected.select == affected.likely == ["tests/test_prices.py::test_taxed"]


async def test_likely_tests_are_known_when_everything_must_run(recorded):
    async with recorded() as box:
        affected = await after(box, PRICES, "RATE = 2", "RATE = 3")
    assert affected.everything and affected.whole_seconds
    assert affected.likely == [
        "tests/test_prices.py::test_taxed",
        "tests/test_prices.py::test_free",
    ]


def edit(project, path, old, new):
    file = project.root / path
    file.write_text(file.read_text().replace(old, new))


async def ran(project, box):
    result = await box.call("tr", {"only": "affected"})
    return {test.rpartition("::")[2] for test in project.outcomes(result)}, result


async def test_narrow_runs_keep_the_record_up_to_date(project, tmp_path):
    project.write(SHOP)
    async with project.box(cache_dir=tmp_path / "cache") as box:
        _, result = await ran(project, box)
        assert "since no complete run" in result.text and result.data["left_out"] == 0
        total = len(result.data["tests"])

        names, result = await ran(project, box)
        assert (names, result.status, result.data["left_out"]) == (set(), "unknown", total)
        assert f"none ran: {total} tests left out" in result.text

        edit(project, PRICES, "return len([])", "# Moved.\n\n\n\n\n\n    return unused()")
        edit(project, PRICES, "import math", "#\n" * 7 + "import math")
        names, result = await ran(project, box)
        assert (names, result.status) == ({"test_free"}, "fail")
        assert f"{total - 1} tests left out" in result.text and result.data["left_out"] == total - 1
        assert (await ran(project, box))[0] == {"test_free"}

        edit(project, PRICES, "return 1", "return 0")
        assert (await ran(project, box))[1].status == "pass"
        edit(project, PRICES, "price * rate", "rate * price")
        project.write({"tests/test_new.py": "def test_new(): pass"})
        await box.call("tr", {"select": ["tests/test_tables.py"]})
        assert (await ran(project, box))[0] == {"test_taxed", "test_new"}

        edit(project, PRICES, "return 0", "return 1 - 1")
        (project.root / "tests/test_new.py").unlink()
        async with open_view(box.context, box.context.service(Snapshots).take()) as view:
            result = await view.call("tr", {"only": "affected"})
        assert project.outcomes(result) == {"tests/test_prices.py::test_free": "passed"}
        assert (await ran(project, box))[1].data["left_out"] == total

        project.write({"rate.local": "2"})
        names, result = await ran(project, box)
        assert (names, result.status) == ({"test_local"}, "fail")

        (stored,) = (tmp_path / "cache/tr").glob("*-v1")
        stored.write_bytes(stored.read_bytes()[:-9])
        assert "since no complete run" in (await ran(project, box))[1].text


async def test_other_processes_and_granted_variables(project, tmp_path, monkeypatch):
    project.write({
        "tool.py": "def main():\n    return 0\nif __name__ == '__main__':\n    exit(main())",
        "test_a.py": """
            import subprocess, sys
            def test_child(): subprocess.run([sys.executable, "tool.py"], check=True)
            def test_shell(): subprocess.run(["grep", "return 0", "tool.py"], check=True)
            def test_neither(): pass
            """,
    })  # fmt: skip
    settings = {"cache_dir": tmp_path / "cache", "sandbox": {"variables": ["SHOP_MODE"]}}
    await project.once({"only": "affected"}, **settings)
    edit(project, "tool.py", "return 0", "return 1")
    result = await project.once({"only": "affected"}, **settings)
    failed = {"test_a.py::test_child": "failed", "test_a.py::test_shell": "failed"}
    assert project.outcomes(result) == failed
    monkeypatch.setenv("SHOP_MODE", "1")
    assert "environment has changed" in (await project.once({"only": "affected"}, **settings)).text


@pytest.mark.parametrize("leak", ["os.chdir('..')", "os.environ['MODE'] = '1'"])
async def test_a_test_that_leaves_its_process_changed_runs_with_the_others(project, tmp_path, leak):
    project.write({
        "place.py": "import os\nHOME = os.getcwd()\ndef is_usual():\n    return True",
        "test_a.py": f"""
            import os, place
            def test_leaks(): {leak}
            def test_tidy(monkeypatch): monkeypatch.setenv("OTHER", "1")
            def test_usual(): assert place.is_usual()
            """,
    })  # fmt: skip
    await project.once({"only": "affected"}, cache_dir=tmp_path / "cache")
    edit(project, "place.py", "True", "os.getcwd() == HOME and 'MODE' not in os.environ")
    result = await project.once({"only": "affected"}, cache_dir=tmp_path / "cache")
    expected = {"test_a.py::test_leaks": "passed", "test_a.py::test_usual": "failed"}
    assert project.outcomes(result) == expected


async def test_a_manifest_reaches_its_readers_and_a_new_link_reaches_none(project, tmp_path):
    project.write({
        "pyproject.toml": "[project]\nversion = '1'",
        "test_a.py": """
            from pathlib import Path
            def test_version(): assert "'1'" in Path("pyproject.toml").read_text()
            def test_other(): pass
            """,
    })  # fmt: skip
    project.make_environment(tmp_path / "environment")
    [site] = (tmp_path / "environment").glob("lib/*/site-packages")
    (site / "more.pth").write_text(f"import site; site.addsitedir({str(project.site)!r})")
    (tmp_path / "first.pth").hardlink_to(site / "more.pth")
    settings = {
        "cache_dir": tmp_path / "cache",
        "toolchains": {"python": str(tmp_path / "environment")},
        "sandbox": {"readable": [str(project.environment)]},
    }
    await project.once({"only": "affected"}, **settings)
    (tmp_path / "second.pth").hardlink_to(site / "more.pth")  # As uv does for another project.
    edit(project, "pyproject.toml", "1", "2")
    result = await project.once({"only": "affected"}, **settings)
    assert project.outcomes(result) == {"test_a.py::test_version": "failed"}, result.text


async def test_a_runner_that_records_nothing_always_runs(project, tmp_path):
    project.write({"tarloop.toml": "[tr]\ncommand = 'true'"})
    await project.once(cache_dir=tmp_path / "cache")
    result = await project.once({"only": "affected"}, cache_dir=tmp_path / "cache")
    assert result.status == "pass" and "was not recorded" in result.text
