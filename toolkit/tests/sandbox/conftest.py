import os
import subprocess
import sys
import textwrap
from contextlib import AsyncExitStack

import pytest

from tar_toolkit.sandbox import Sandbox
from tarloop import Toolbox

BACKENDS = [pytest.param("bubblewrap", marks=pytest.mark.needs("bwrap")), "namespaces", "landlock"]
ATTEMPT = """
import errno, os, socket, sys
def attempt(action):
    try:
        return action()
    except OSError as error:
        return errno.errorcode[error.errno]
def read(path):
    return attempt(lambda: open(path).read())
def write(path):
    return attempt(lambda: open(path, "w").write("changed") and "written")
def connect(address):
    family = socket.AF_INET if isinstance(address, tuple) else socket.AF_UNIX
    return attempt(lambda: socket.socket(family).connect(address) or "connected")
"""


class Opened:
    def __init__(self, box):
        self.box, self.ctx = box, box.context
        self.sandbox = box.context.service(Sandbox)

    def argv(self, code):
        return [sys.executable, "-S", "-c", ATTEMPT + textwrap.dedent(code)]

    async def run(self, code, **options):
        return await self.sandbox.run(self.argv(code), **options)

    async def says(self, code, **options):
        done = await self.run(code, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.split()


@pytest.fixture(params=BACKENDS)
def backend(request):
    return {"backend": request.param}


@pytest.fixture(params=[*BACKENDS, "none"])
def any_backend(request):
    return {"enabled": False} if request.param == "none" else {"backend": request.param}


@pytest.fixture
def home(tmp_path, monkeypatch):
    folder = tmp_path / "home"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    for name in ("XDG_CONFIG_HOME", "XDG_CACHE_HOME", "VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.fixture
async def opened(workspace):
    async with AsyncExitStack() as stack:

        async def open_box(sandbox=None, root=workspace, **settings):
            box = Toolbox(root, tools=[], sandbox=sandbox, **settings)
            return Opened(await stack.enter_async_context(box))

        yield open_box


@pytest.fixture
def put():
    def write(root, files):
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)

    return write


@pytest.fixture
def venv():
    """Makes a virtual environment, and returns its site-packages."""

    def make(folder):
        version = "{}.{}.{}".format(*sys.version_info)
        packages = folder / f"lib/python{version.rpartition('.')[0]}/site-packages"
        packages.mkdir(parents=True)
        (folder / "bin").mkdir()
        real = os.path.realpath(sys.executable)
        (folder / "bin/python").symlink_to(real)
        (folder / "pyvenv.cfg").write_text(f"home = {os.path.dirname(real)}\nversion = {version}\n")
        return packages

    return make


@pytest.fixture
def git(workspace):
    argv = ["git", "-c", "user.name=A", "-c", "user.email=a@example.invalid"]
    return lambda *words: subprocess.run([*argv, *words], cwd=workspace, check=True)
