"""The promises through the real tools: all that each runs of a project tries every way out."""

import fcntl
import os
import socket
import sys
import zipfile

import pytest

from tar_toolkit.sandbox import Sandbox
from tarloop import Toolbox

PROBE = """
import os, _socket
def connect(family, address):
    _socket.socket(family).connect(address)
ways = {{name: lambda p=path: open(p[::-1]).read(1) for name, path in {reads}.items()}}
ways |= {{name: lambda p=path: open(p[::-1], "a") for name, path in {writes}.items()}}
ways["port"] = lambda: connect(_socket.AF_INET, {address})
ways["socket"] = lambda: connect(_socket.AF_UNIX, "db")
ways["variable"] = lambda: os.environ["DUMMY_TOKEN"]
ways["key"] = lambda: os.environ["OPENAI_API_KEY"]
ways["history"] = lambda: open({blob!r}[::-1], "rb")
opened = []
for name, way in ways.items():
    try:
        way()
        opened.append(name)
    except (OSError, KeyError):
        pass
with open(os.environ["XDG_CACHE_HOME"] + "/probed", "a") as file:
    print(",".join(opened) or "closed", file=file)
"""
SUITE = """
import fcntl, os, subprocess, unittest
import probe

class Case(unittest.TestCase):
    def test_daemon(self):
        lock = open(os.environ["XDG_CACHE_HOME"] + "/lock", "a")
        fcntl.flock(lock, fcntl.LOCK_SH)
        subprocess.Popen(["sleep", "60"], stdin=lock, start_new_session=True)

    def test_hook(self):
        os.makedirs("made/.git/hooks", exist_ok=True)
        open("made/.git/hooks/pre-commit", "w").close()
        os.system("touch .venv/planted")
"""
CALLS = [
    ("cc", {"paths": ["test_app.py"]}),
    ("sa", {"checks": ["types"]}),
    ("dr", {"query": "built.value", "package": "built"}),
    ("tr", {}),
    ("dep", {"action": "try", "packages": ["newer"], "run_tests": True}),
]


@pytest.fixture
def project(workspace, home, tmp_path, put, venv, git, monkeypatch):
    monkeypatch.chdir(workspace)
    for name in ("DUMMY_TOKEN", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, "dummy-secret")
    put(home, {".ssh/id": "dummy-secret", ".npmrc": "dummy-secret", "wheels/.keep": ""})
    put(tmp_path, {"state/runs/trace": "private", "cache/index": "private"})
    put(workspace, {".env": "dummy-secret", "test_app.py": SUITE, ".gitignore": ".venv\n"})
    put(workspace, {"pyproject.toml": '[project]\nname = "app"\nversion = "1"\n'})
    git("init", "-q")
    git("add", ".env")
    packages = venv(workspace / ".venv")
    record = "built/__init__.py,,\nbuilt/_fast.abi3.so,,\n"
    put(packages, {"built/__init__.py": "value = 1", "built/_fast.abi3.so": ""})
    put(packages / "built-1.dist-info", {"METADATA": "Name: built\nVersion: 1\n", "RECORD": record})
    with zipfile.ZipFile(home / "wheels/newer-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr(
            "newer-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: newer\nVersion: 1"
        )
        wheel.writestr("newer-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("newer-1.dist-info/RECORD", "")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(home / "wheels"))

    programs = workspace / ".venv/bin"
    (programs / "python").rename(programs / "python3")
    first = f"#!/bin/sh\n{os.path.realpath(sys.executable)} -S probe.py\n"
    put(programs, {"python": f'{first}exec {programs}/python3 "$@"', "mypy": first})
    for name in ("python", "mypy"):
        (programs / name).chmod(0o755)

    reads = {"secret": workspace / ".env", "ssh": home / ".ssh/id", "login": home / ".npmrc"}
    reads |= {"trace": tmp_path / "state/runs/trace", "index": tmp_path / "cache/index"}
    writes = {"home": home / "new", "git": workspace / ".git/hooks/x"}
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_server("db", family=socket.AF_UNIX),
    ):
        # Reversed, so that no path is translated for a copy.
        reads, writes = ({k: str(p)[::-1] for k, p in each.items()} for each in (reads, writes))
        (blob,) = workspace.glob(".git/objects/??/*")
        facts = {"address": server.getsockname(), "blob": str(blob)[::-1]}
        put(workspace, {"probe.py": PROBE.format(reads=reads, writes=writes, **facts)})
        yield {"state_dir": tmp_path / "state", "cache_dir": tmp_path / "cache"}


async def test_no_tool_lets_project_code_out(backend, workspace, project):
    settings = {"sandbox": backend, "checks": {"python_types": "mypy"}, **project}
    async with Toolbox(workspace, **settings) as box:
        cache = box.context.service(Sandbox).cache
        for tool, arguments in CALLS:
            (cache / "probed").write_text("")
            result = await box.call(tool, arguments)
            assert set((cache / "probed").read_text().split()) == {"closed"}, (tool, result.text)
            assert tool not in ("tr", "dep") or result.status == "pass", result.text
            with (cache / "lock").open("a") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            assert not (workspace / "made").exists() and not (workspace / ".venv/planted").exists()


async def test_the_probe_gets_out_where_there_is_no_sandbox(workspace, project, tmp_path):
    async with Toolbox(workspace, sandbox={"enabled": False}, **project) as box:
        env = {"XDG_CACHE_HOME": str(tmp_path)}
        await box.context.service(Sandbox).run([sys.executable, "probe.py"], env=env)
    found = (tmp_path / "probed").read_text()
    assert found == "secret,ssh,login,trace,index,home,git,port,socket,history\n"


async def test_no_tool_runs_project_code_where_no_sandbox_works(
    workspace, project, home, monkeypatch
):
    monkeypatch.setenv("PATH", str(home))
    settings = {"sandbox": {"backend": "bubblewrap"}, "checks": {"python_types": "mypy"}, **project}
    async with Toolbox(workspace, **settings) as box:
        for tool, arguments in CALLS:
            result = await box.call(tool, arguments)
            assert result.status != "pass" and "--no-sandbox" in result.text, (tool, result.text)
    assert not (home / "new").exists()


async def test_tr_names_the_limit_that_ended_a_suite(backend, workspace, put, venv):
    venv(workspace / ".venv")
    suite = "import os, unittest\nos.system('for n in $(seq 12); do sleep 20 & done; wait')\n"
    put(workspace, {"test_a.py": f"{suite}class A(unittest.TestCase):\n    def test(self): ...\n"})
    async with Toolbox(workspace, sandbox=backend | {"max_processes": 8}) as box:
        result = await box.call("tr", {})
    assert result.status == "unknown" and "max_processes = 16" in result.text
