"""What tests may do to the process that runs them, and what they may see of ours."""

import asyncio
import fcntl
import os
import sys
import time

import pytest

from tar_toolkit.sandbox import Sandbox

HOLDS_A_LOCK = """
    import os, subprocess, sys, time

    def test_child():
        os.chdir(os.environ["XDG_CACHE_HOME"])  # What is written there is kept.
        open("lock", "w").close()
        hold = "import fcntl, time; fcntl.flock(f := open('lock'), 2); print(); time.sleep(600)"
        child = subprocess.Popen([sys.executable, "-uc", hold], stdout=-1, start_new_session=True)
        child.stdout.readline()
        print("child started")
        open("started", "w").close()
        time.sleep({seconds})
    """


def cache_of(box):
    return box.context.service(Sandbox).cache


def assert_child_ended(box):
    assert (cache_of(box) / "started").exists()
    with open(cache_of(box) / "lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # A child that lives on holds it past the suite's limit.


async def test_a_huge_output_keeps_its_ends_and_the_verdict(project):
    project.write({"test_a.py": """
        def test_loud():
            print("FIRST" + "x" * 20_000_000)
            print("line\\n" * 2_000_000 + "LAST\\x1b[2J")
            assert 1 == 2
        """})  # fmt: skip
    for options in ("", "-s"):
        project.write({"pytest.ini": f"[pytest]\naddopts = {options}\n"})
        result = await project.once()
        assert result.status == "fail" and "assert 1 == 2" in result.text
        assert len(result.text) < 2000 and "\x1b" not in result.text
        if not options:
            assert result.truncated and "FIRST" in result.text and "LAST" in result.text
            assert "[29,99" in result.text


async def test_a_time_out_ends_the_children_and_says_where_it_was(project):
    project.write(
        {
            "test_a.py": HOLDS_A_LOCK.format(seconds=600),
            "test_0.py": "def test_a(): pass",
        }
    )
    async with project.box() as box:
        await box.call("tr", {"select": ["test_0.py"]})
        started = time.monotonic()
        result = await box.call("tr", {"timeout_s": 3})
        assert time.monotonic() - started < 30
        assert_child_ended(box)
        assert result.status == "unknown" and not result.data["complete"]
        for part in (
            "Timed out in test_a.py::test_child",
            "test_a.py:11: time.sleep",
            "child started",
        ):
            assert part in result.text
        assert (await box.call("tr", {"select": ["test_0.py"]})).status == "pass"


async def test_children_end_with_a_call_and_with_a_cancelled_one(project):
    project.write({"test_a.py": HOLDS_A_LOCK.format(seconds=0)})
    async with project.box() as box:
        assert (await box.call("tr")).status == "pass"
        assert_child_ended(box)
        (cache_of(box) / "started").unlink()
        project.write({"test_a.py": HOLDS_A_LOCK.format(seconds=600)})
        call = asyncio.create_task(box.call("tr"))
        while not (cache_of(box) / "started").exists():
            await asyncio.sleep(0.02)
        call.cancel()
        with pytest.raises(asyncio.CancelledError):
            await call
        assert_child_ended(box)


async def test_nothing_waits_for_a_key(project):
    project.write({"pytest.ini": "[pytest]\naddopts = -s\n", "test_a.py": """
        import os, sys

        def test_no_terminal():
            assert not sys.stdout.isatty() and os.environ["GIT_PAGER"] == "cat"

        def test_asks():
            input()
        """})  # fmt: skip
    result = await project.once({"timeout_s": 60})
    assert result.data["counts"] == {"passed": 1, "failed": 1}
    assert "EOFError" in result.text


async def test_children_see_neither_our_environment_nor_our_keys(project, monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-123")
    monkeypatch.setenv("MY_GATEWAY_0", "dummy-456")
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    monkeypatch.setenv("PATH", f"{sys.prefix}/bin:{tmp_path}:{os.environ['PATH']}")
    project.write({"test_a.py": """
        import os, sys

        def test_a():
            open(os.environ["XDG_CACHE_HOME"] + "/seen", "w").write(repr((sys.prefix, os.environ)))
        """})  # fmt: skip
    async with project.box() as box:
        await box.call("tr")
        seen = (file := cache_of(box) / "seen").read_text()
    assert seen.startswith(f"('{project.environment}'") and str(tmp_path) in seen
    assert "dummy-" not in seen and f"{sys.prefix}/bin" not in seen
    await project.once(sandbox={"variables": ["MY_GATEWAY_0"]})
    seen = file.read_text()
    assert "dummy-456" in seen and "dummy-123" not in seen


async def test_a_failure_that_the_sandbox_caused_is_unknown(project, monkeypatch, tmp_path):
    (tmp_path / "data.txt").write_text("")
    monkeypatch.setenv("SHOP_DATABASE", "x")
    project.write({".env": "A=1", "test_a.py": f"""
        import os

        def test_sibling():
            open("{tmp_path}/data.txt")
        def test_variable():
            os.environ["SHOP_DATABASE"]
        def test_secret():
            assert os.path.getsize(".env")
        """})  # fmt: skip
    result = await project.once()
    assert result.status == "unknown", result.text
    for grant in ("data.txt", 'variables = ["SHOP_DATABASE"]', 'readable = [".env"]'):
        assert any(grant in sentence for sentence in result.data["grants"])
    grants = {"readable": [str(tmp_path / "data.txt"), ".env"], "variables": ["SHOP_DATABASE"]}
    assert (await project.once(sandbox=grants)).status == "pass"
    project.write({"test_b.py": "def test_real():\n    assert 0\n"})
    assert (await project.once()).status == "fail"
