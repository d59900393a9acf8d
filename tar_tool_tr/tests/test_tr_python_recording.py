"""What Python's tests are seen to run and read. Set PYTHON_TO_RECORD to try another Python."""

import asyncio
import os
from pathlib import Path

import pytest

from tar_toolkit.runners import RunRequest, Watch
from tar_toolkit.sandbox import Sandbox

SHOP = {
    "shop/__init__.py": "",
    "shop/prices.py": """
        def total(items):
            if not items:
                return 0
            return sum(items)

        def unused():
            return 1
    """,
    "shop/parts.py": """
        import functools

        def plain():
            return 'plain'

        def outer():
            def inner():
                return 'inner'
            return 'outer'

        def for_import():
            return 'for_import'

        def for_module():
            return 'for_module'

        def after_module():
            return 'after_module'

        def for_thread():
            return 'for_thread'

        def for_child():
            return 'for_child'

        def for_cache():
            return 'for_cache'

        def for_memo():
            return 'for_memo'

        @functools.lru_cache(None)
        def cached():
            return for_cache()

        _kept = {}

        def memo():
            if not _kept:
                _kept[0] = for_memo()
            return _kept[0]
    """,
    "shop/late.py": "from shop import parts\nVALUE = parts.for_import()\n",
    "data/a.txt": "a",
}
TESTS = """
    import multiprocessing, os, subprocess, sys, threading
    from unittest import mock
    import pytest
    from shop import parts, prices

    CHILD = 'import os; from shop import parts; parts.for_child(); os._exit(0)'

    @pytest.fixture(scope='module')
    def wide():
        yield parts.for_module()
        parts.after_module()

    @pytest.fixture
    def narrow():
        return parts.plain()

    def test_total(wide): assert prices.total([1]) == 1
    def test_empty(narrow): assert prices.total([]) == 0
    def test_outer(): parts.outer()
    def test_import():
        parts.for_import()
        import shop.late
    def test_thread():
        thread = threading.Thread(target=parts.for_thread)
        thread.start()
        thread.join()
    def test_child(): subprocess.run([sys.executable, '-c', CHILD], check=True)
    @pytest.mark.parametrize('way', ['fork', 'spawn'])
    def test_pool(way):
        with multiprocessing.get_context(way).Pool(1) as pool:
            pool.apply(parts.for_child)
    def test_program(): subprocess.run(['true'])
    def test_files():
        open('data/a.txt').close()
        os.listdir('data')
        with pytest.raises(OSError):
            open('data/none.txt')
    def test_fills():
        parts.for_cache(), parts.for_memo(), parts.cached(), parts.memo()
    def test_reuses(): parts.cached(), parts.memo()
    def test_mocks():
        with mock.patch('os.write') as write, mock.patch('os.open'), mock.patch('os.getcwd'):
            with mock.patch('builtins.open') as opened, mock.patch('time.perf_counter'):
                parts.plain()
        assert not write.called and not opened.called
    def test_traces():
        import bdb
        seen = []
        class Steps(bdb.Bdb):
            def user_line(self, frame): seen.append((frame.f_code.co_name, frame.f_lineno))
        Steps().runcall(prices.total, [1])
        assert seen == [('total', 2), ('total', 4)]
"""


@pytest.fixture
def shop(project):
    if other := os.environ.get("PYTHON_TO_RECORD"):
        project.python = Path(other)
    project.write(SHOP)
    return project


async def record(project, arguments=None, watched=("shop/prices.py",), **settings):
    request = RunRequest(Watch(frozenset(watched)))
    with request.applied():
        result = await project.once(arguments, **settings)
    assert set(project.outcomes(result).values()) == {"passed"}, result.text
    return Seen(project, request.recording)


class Seen:
    """A recording, in which each function of parts.py is known by the word that it returns."""

    def __init__(self, project, recording):
        self.recording = recording
        lines = (project.root / "shop/parts.py").read_text().splitlines()
        self.words = {n: text.split("'")[1] for n, text in enumerate(lines, 1) if "'" in text}

    def of(self, name):
        own = (one for one in self.recording.footprints if not one.is_shared)
        [footprint] = [one for one in own if one.tests[0].endswith(f"::{name}")]
        return footprint

    def entered(self, footprint):
        return {self.words[n] for n in footprint.lines.get("shop/parts.py", ()) if n in self.words}

    def served_by(self, word):
        shared = (one for one in self.recording.footprints if one.is_shared)
        return {test for one in shared if word in self.entered(one) for test in one.tests}


@pytest.mark.parametrize("command", [None, "python -m pytest"])
async def test_pytest(shop, command):
    shop.write({"test_shop.py": TESTS, "test_other.py": "def test_nothing(): pass"})
    seen = await record(shop, **({"tr": {"command": command}} if command else {}))
    recording, everything = seen.recording, {"test_shop.py", "test_other.py"}
    assert recording.languages == {"python"} and not recording.unmeasured
    assert recording.code_lines == {"shop/prices.py": {1, 2, 3, 4, 6, 7}}
    assert seen.of("test_total").lines["shop/prices.py"] == {2, 4}
    assert seen.of("test_empty").lines["shop/prices.py"] == {2, 3}
    assert not any(7 in one.lines.get("shop/prices.py", ()) for one in recording.footprints)
    for test, words in {
        "test_total": set(),
        "test_empty": {"plain"},
        "test_outer": {"outer"},
        "test_thread": {"for_thread"},
        "test_child": {"for_child"},
        "test_pool[fork]": {"for_child"},
        "test_pool[spawn]": {"for_child"},
        "test_mocks": {"plain"},
        "test_reuses": set(),
    }.items():
        assert seen.entered(seen.of(test)) == words, test
    assert seen.served_by("for_module") == seen.served_by("after_module") == {"test_shop.py"}
    assert seen.served_by("for_import") == seen.served_by("for_cache") == everything
    assert seen.served_by("for_memo") == {"test_shop.py::test_reuses"}
    assert not seen.served_by("for_child")
    loads = (one.lines.get("shop/late.py", ()) for one in recording.footprints if one.is_shared)
    assert any(len(lines) == 1 for lines in loads)
    assert seen.of("test_files").read == {"data/a.txt", "data/", "data/none.txt"}
    read = {path for one in recording.footprints for path in one.read}
    assert not {path for path in read if path.endswith((".py", "/"))} - {"data/"}
    partial = [one.tests for one in recording.footprints if one.is_partial]
    assert partial == [["test_shop.py::test_program"]]
    assert len(recording.seconds) == 15
    assert recording.seconds["test_shop.py::test_child"] > 0


@pytest.mark.parametrize("how", ["'-I', '-c', '']", "'-c', ''], env={}"])
async def test_a_child_that_cannot_be_recorded(shop, how):
    test = f"import subprocess, sys\ndef test_it(): subprocess.run([sys.executable, {how})"
    shop.write({"test_it.py": test})
    seen = await record(shop)
    assert seen.of("test_it").is_partial
    assert set(seen.recording.unmeasured) == {"shop/prices.py"}


async def test_unittest(shop):
    case = """
        import unittest
        from shop import parts

        class Case(unittest.TestCase):
            @classmethod
            def setUpClass(cls): parts.for_module()
            def setUp(self): parts.plain()
            def test_a(self): parts.outer()
            def test_b(self): pass
    """
    other = "import unittest\nclass Other(unittest.TestCase):\n  def test_c(self): pass"
    shop.write({"test_a.py": case, "test_b.py": other})
    seen = await record(shop, tr={"command": "python -m unittest"})
    assert seen.of("test_a").tests == ["test_a.py::Case::test_a"]
    assert seen.entered(seen.of("test_a")) == {"plain", "outer"}
    assert seen.entered(seen.of("test_b")) == {"plain"}
    assert seen.served_by("for_module") == {"test_a.py"}
    assert not seen.recording.code_lines and not seen.recording.unmeasured


@pytest.mark.parametrize("command", ["python -m pytest", "python -m unittest"])
async def test_fail_fast(shop, command):
    tests = "".join(f"\n  def test_{name}(self): self.fail()" for name in "ab")
    shop.write({"test_a.py": f"import unittest\nclass Case(unittest.TestCase):{tests}"})
    with RunRequest(fail_fast=True).applied():
        result = await shop.once(tr={"command": command})
    assert list(shop.outcomes(result).values()).count("failed") == 1


async def test_what_outlives_a_test_counts_for_later_ones(shop):
    server = "def serve(asked):\n    while asked.get():\n        asked.task_done()\n"
    tests = """
        import queue, subprocess, sys, threading, server
        ASKED, CHILDREN = queue.Queue(), []
        def ask():
            ASKED.put(1)
            ASKED.join()
        def test_starts():
            threading.Thread(target=server.serve, args=[ASKED], daemon=True).start()
            ask()
            code = 'from shop import parts; print(parts.for_child(), flush=True); input()'
            CHILDREN.append(subprocess.Popen([sys.executable, '-c', code], stdin=-1, stdout=-1))
            CHILDREN[0].stdout.readline()
        def test_asks():
            ask()
            CHILDREN[0].communicate(b'\\n')
    """
    shop.write({"server.py": server, "test_it.py": tests})
    seen = await record(shop)
    assert "server.py" in seen.of("test_asks").lines
    assert seen.served_by("for_child") == {"test_it.py"}


async def test_jobs_with_replaced_files_leave_each_others_bytecode_alone(shop):
    test = "import rate\ndef test_it(): assert rate.RATE == %d\n"
    shop.write({"rate.py": "RATE = 0\n", "test_it.py": test % 0})
    async with shop.box() as box:
        cache = box.context.service(Sandbox).cache

        def compiled():
            found = (p for name in ("rate", "test_it") for p in cache.rglob(f"{name}.*.pyc"))
            return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in found}

        async def status(**files):
            content = {f"{name}.py": text.encode() for name, text in files.items()}
            with RunRequest(files=content, is_aside=True).applied():
                return (await box.call("tr")).status

        await asyncio.sleep(0.05)  # Bytecode is kept only of sources that are older than the run.
        assert await status() == "pass"
        before = compiled()
        assert len(before) >= 2
        assert await asyncio.gather(
            status(rate="RATE = 1\n"),
            status(rate="RATE = 2\n", test_it=test % 2),
            status(test_it=test % 3),
            status(),
        ) == ["fail", "pass", "fail", "pass"]
        assert compiled() == before
