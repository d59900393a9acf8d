"""The cache folder evicts by itself, and never what is in use or is not ours."""

import fcntl
import os
import shutil
import sys
import time
from pathlib import Path

import pytest

from tar_changes.caches.eviction import evict
from tar_toolkit.sandbox import Sandbox
from tarloop import Toolbox

HOUR, DAY = 3600, 86_400


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TARLOOP_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def age(folder, seconds):
    then = time.time() - seconds
    for path in [*folder.rglob("*"), folder]:
        os.utime(path, (then, then), follow_symlinks=False)


def entry(cache, name, idle_s):
    """A folder of 1 MB."""
    (folder := cache / name).mkdir(parents=True)
    (folder / "data").write_bytes(os.urandom(1_000_000))
    age(folder, idle_s)
    return folder


def files(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def use_tools(tarloop, workspace, monkeypatch):
    """Fills the caches of a project, as a user's calls do."""
    monkeypatch.setenv("TARLOOP_TOOLCHAINS__PYTHON", sys.executable)

    def use(folder):
        folder.mkdir(exist_ok=True)
        for number in range(25):
            (folder / f"test_{number}.py").write_text("def test_it():\n    assert len('a') == 1\n")
        for words in [("tr",), ("cc",), ("cs", '{"query": "test_it", "mode": "def"}')]:
            assert tarloop("call", *words, "-C", folder).returncode == 0

    return use


def test_the_least_recently_used_go_until_the_rest_fit(cache):
    areas = ["sandbox", "eval/environments", "cs", "copies-v1", "dep/go"]
    made = [entry(cache, f"{area}/{'a' * 16}", (9 - n) * DAY) for n, area in enumerate(areas)]
    os.utime(made[0] / "data", (time.time() - DAY, 0))  # It was read, and not written.
    freed, kept = evict(cache, limit_mb=3.5)
    assert [folder.exists() for folder in made] == [True, False, False, True, True]
    assert (round(freed / 1e6), round(kept / 1e6), len(files(cache))) == (2, 3, 3)


def test_below_the_limit_only_what_is_long_unused_goes(cache):
    old, young = entry(cache, "dep/uv", 31 * DAY), entry(cache, f"cs/{'b' * 32}", 29 * DAY)
    evict(cache, limit_mb=100)
    assert (old.exists(), young.exists()) == (False, True)


def test_what_was_just_used_stays_above_the_limit(cache):
    recent = entry(cache, f"cs/{'b' * 32}", HOUR / 2)
    evict(cache, limit_mb=0.1)
    assert recent.exists()


@pytest.mark.parametrize(
    ("name", "locked"),
    [
        (f"copies-v1/{'c' * 12}-0", f"copies-v1/{'c' * 12}-0"),
        ("layers/k3x_09ab", "layers/k3x_09ab"),
        (f"eval/repositories/{'c' * 16}.git", "eval"),
    ],
)
def test_a_locked_entry_stays_until_it_is_released(cache, name, locked):
    folder = entry(cache, name, 90 * DAY)
    fcntl.flock(handle := os.open(cache / locked, os.O_RDONLY), fcntl.LOCK_SH)
    evict(cache, limit_mb=0.1)
    assert (folder / "data").exists()
    os.close(handle)
    evict(cache, limit_mb=0.1)
    assert not files(cache)


async def test_an_open_toolbox_keeps_its_sandboxs_cache(cache, workspace):
    async with Toolbox(workspace, tools=[]) as box:
        folder = box.context.service(Sandbox).cache
        (beside := folder.with_suffix(".git")).mkdir()
        age(cache, 90 * DAY)
        evict(cache, limit_mb=0.1)
        assert folder.exists() and beside.exists()
    age(cache, 90 * DAY)
    evict(cache, limit_mb=0.1)
    assert not folder.exists() and not beside.exists()


def test_nothing_of_the_users_is_deleted_nor_reached_through_a_link(cache, tmp_path):
    theirs = [entry(cache, name, 90 * DAY) for name in ("photos/2020", "sandbox/experiment")]
    theirs.append(entry(tmp_path, "outside", 90 * DAY))
    ours = entry(cache, f"sandbox/{'d' * 16}", 90 * DAY)
    (ours / "link").symlink_to(tmp_path / "outside")
    age(ours, 90 * DAY)
    evict(cache, limit_mb=0.1)
    assert not ours.exists()
    assert all((folder / "data").exists() for folder in theirs)


def test_clean_frees_a_deleted_workspaces_caches_and_no_others(
    tarloop, cache, workspace, tmp_path, use_tools
):
    use_tools(workspace)
    kept = files(cache)
    use_tools(other := tmp_path / "other")
    assert {"cc", "cs"} <= {path.relative_to(cache).parts[0] for path in files(cache) - kept}
    shutil.rmtree(other)
    assert "MB of caches" in tarloop("clean").stdout
    assert files(cache) == kept

    # Whatever a tool keeps must be an entry. A new area has to be listed in eviction.py.
    age(cache, 90 * DAY)
    tarloop("clean")
    left = {path.relative_to(cache).parent for path in files(cache)}
    assert left <= {Path(), Path("sandbox/backends")}


def test_a_call_starts_the_eviction_once_an_hour(tarloop, cache, monkeypatch):
    monkeypatch.setenv("TARLOOP_MAX_CACHE_MB", "1.5")
    older, newer = (entry(cache, f"cs/{str(days) * 32}", days * DAY) for days in (2, 1))
    think = ["call", "think", '{"thought_process": "Hm."}']
    tarloop(*think)
    assert older.exists()
    age(cache / "last-eviction", 2 * HOUR)
    tarloop(*think)
    deadline = time.monotonic() + 120
    while os.listdir(cache / "cs") != [newer.name]:
        assert time.monotonic() < deadline
        time.sleep(0.05)
