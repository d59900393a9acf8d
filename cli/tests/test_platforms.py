"""The command needs nothing that is Linux's alone. On Linux, these tests take that away."""

import shutil
import sys
from pathlib import Path

import pytest

REPAIR = Path(__file__).resolve().parents[2] / "examples/repair"
WITHOUT_LINUX = """
import sys, os, fcntl, resource, select, socket
# These look for parts of the real system, once.
import asyncio, ctypes.util, multiprocessing, sysconfig, urllib.request, uuid
sysconfig.get_config_vars()

for module, names in {
    os: "O_PATH O_TMPFILE O_NOATIME memfd_create eventfd pidfd_open pipe2 unshare setns getrandom "
    "getxattr setxattr listxattr removexattr copy_file_range splice fdatasync posix_fadvise "
    "posix_fallocate sched_getaffinity sched_setaffinity",
    fcntl: "F_SETLEASE F_SETSIG F_SETPIPE_SZ F_OFD_SETLK FICLONE",
    resource: "prlimit",
    select: "epoll",
    socket: "AF_NETLINK SOCK_CLOEXEC SOCK_NONBLOCK SO_PEERCRED",
}.items():
    for name in names.split():
        vars(module).pop(name, None)
sys.modules["inotify_simple"] = None
sys.platform = "darwin"

def hide_proc(event, details):
    if event in ("open", "os.listdir", "os.scandir") and str(details[0]).startswith("/proc/"):
        raise FileNotFoundError(2, "No such file or directory", details[0])

sys.addaudithook(hide_proc)
"""


@pytest.fixture(autouse=True)
def _without_linux(tmp_path, workspace, monkeypatch):
    shutil.copytree(REPAIR / "project", workspace, dirs_exist_ok=True)
    if sys.platform == "linux":
        (site := tmp_path / "site").mkdir()
        (site / "sitecustomize.py").write_text(WITHOUT_LINUX)
        monkeypatch.setenv("PYTHONPATH", str(site))


def test_a_repair_is_verified_and_undone(tarloop, workspace):
    before = (workspace / "shop.py").read_text()
    code, run = tarloop.json("replay", REPAIR / "trace.jsonl", "--yes", "--no-sandbox")
    assert (code, run["outcome"], run["changed"]) == (0, "verified", ["shop.py"]), run["reason"]
    assert tarloop("undo", "last").stdout == "Restored shop.py.\n"
    assert (workspace / "shop.py").read_text() == before


def test_with_no_sandbox_to_be_had_no_project_code_runs_unasked(tarloop):
    code, result = tarloop.json("call", "tr")
    assert (code, result["status"]) == (3, "unknown")
    assert "--no-sandbox" in result["text"]
    assert "it needs Linux" in tarloop("doctor").stdout
