"""What all tests share. None sees the settings, keys or stored runs of whoever runs them."""

import gc
import os
import shutil
import signal
import subprocess
import tempfile
from functools import cache
from importlib import import_module
from pathlib import Path

import pytest

pytest_plugins = ["chat_server", "checked_projects", "command"]

# A tool's folder has its package's name, and pytest would import the folder in its place.
for _folder in Path(__file__).parent.glob("tar_tool_*"):
    import_module(_folder.name)


def pytest_configure(config):
    # A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    config.addinivalue_line("markers", "needs(*programs): skipped without them, except in CI")


def pytest_collection_finish():
    gc.freeze()  # Or each collection would visit every test and all that the tests import.


def pytest_runtest_setup(item):
    needed = {program for mark in item.iter_markers("needs") for program in mark.args}
    if missing := sorted(program for program in needed if not shutil.which(program)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"not on PATH: {', '.join(missing)}")
    if "go" in needed:
        _fill_go_cache()


@cache
def _fill_go_cache():
    """A workspace's build cache starts from the user's, so the standard library is built once."""
    imports = "".join(f'import _ "{name}"\n' for name in ("testing", "runtime/coverage", "os/exec"))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "go.mod").write_text("module warm\n")
        Path(folder, "warm_test.go").write_text(f"package warm\n{imports}")
        subprocess.run(["go", "test"], cwd=folder, check=True, capture_output=True)


@pytest.fixture(autouse=True, scope="session")
def _own_folders(tmp_path_factory):
    home = tmp_path_factory.mktemp("tarloop-home")
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("TARLOOP_", "OTEL_")) or name.endswith("_API_KEY"):
                patch.delenv(name)
        patch.setenv("TARLOOP_CONFIG", str(home / "config.toml"))
        patch.setenv("TARLOOP_STATE_DIR", str(home / "state"))
        patch.setenv("TARLOOP_CACHE_DIR", str(home / "cache"))
        # Whether a check ends within the wait depends on the machine's speed. Its own tests set it.
        patch.setenv("TARLOOP_VERIFY__WAIT_SECONDS", "0")
        yield


@pytest.fixture
def workspace(tmp_path):
    root = tmp_path / "project"
    root.mkdir()
    return root


@pytest.fixture
def default_settings(monkeypatch):
    """For tests that depend on there being no setting at all."""
    monkeypatch.delenv("TARLOOP_VERIFY__WAIT_SECONDS")


@pytest.fixture
def all_files_seen(monkeypatch):
    """For tests of other things than `write`: a scripted model need not read a file first."""
    monkeypatch.setattr("tar_tool_fs.changing.refuse_unseen_write", lambda *_: None)
