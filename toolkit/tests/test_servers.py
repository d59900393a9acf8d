"""A server that dies or hangs costs a restart or an `unknown`, and an edit always reaches it."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tar_toolkit.checking import Servers
from tar_toolkit.checking.rpc import Connection
from tarloop import Toolbox

OPTIONS = {"strict": True, "lib": ["es5"], "types": [], "skipLibCheck": True}
TSCONFIG = {"tsconfig.json": json.dumps({"compilerOptions": OPTIONS, "include": ["*.ts"]})}
GO = "package a\ntype T int\ntype U int\nfunc (T) F() {}\nfunc (U) F() {}\nvar _ = T(1).F\n"
TYPES = ("sa", {"checks": ["types"]})
# Each has its files, a call, and an edit that puts this place into the call's answer.
SERVERS = {
    "ty": ({"a.py": "n: int = 1\n"}, TYPES, {"a.py": "\nn: int = ''\n"}, "a.py:2"),
    "tsc": (TSCONFIG | {"a.ts": "let n = 1;\n"}, TYPES, {"a.ts": "\nlet n: 1 = 2;\n"}, "a.ts:2"),
    "gopls": (
        {"go.mod": "module a\ngo 1.22\n", "a.go": GO},
        ("cs", {"query": "T.F", "mode": "refs"}),
        {"b.go": "package a\nfunc h() { new(T).F() }\n"},
        "b.go:2",
    ),
}


def send(connection, number):
    """Signal the processes of this server, which the test's own Toolbox started."""
    ids = [connection.process._tree.pid]
    for pid in ids:
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            ids += map(int, children.read_text().split())
    for pid in reversed(ids[1:]):  # The first is the supervisor, which ends a hung server.
        with suppress(ProcessLookupError):
            os.kill(pid, number)


@pytest.mark.parametrize(
    "name", ["ty", *(pytest.param(n, marks=pytest.mark.needs(n)) for n in ("tsc", "gopls"))]
)
async def test_a_server_that_is_killed_or_hangs(workspace, write_files, monkeypatch, name):
    files, call, edit, place = SERVERS[name]
    request, deaths = Connection.request, []

    async def dying(self, method, params=None):
        if deaths and method != "initialize":
            send(self, signal.SIGKILL)
            deaths.pop()
        return await request(self, method, params)

    monkeypatch.setattr(Connection, "request", dying)
    write_files(workspace, files)
    settings = {"toolchains": {"python": sys.executable}, "cs": {"exact_references": True}}
    async with Toolbox(workspace, tools=[call[0]], **settings) as box:
        for fault in ("killed before", "killed during", "killed again", "hangs"):
            for path in edit:
                (workspace / path).unlink(missing_ok=True)
            write_files(workspace, files)
            assert (await box.call(*call)).status in ("pass", "ok")
            (server,) = box.context.service(Servers)._idle.values()
            if fault == "killed before":
                send(server.connection, signal.SIGKILL)
                await server.connection.process.wait()
            elif fault == "hangs":
                send(server.connection, signal.SIGSTOP)
                server.connection.timeout_s = 0.05
            else:
                deaths += [1] if fault == "killed during" else [1, 1]
            write_files(workspace, edit)
            result = await box.call(*call)
            deaths.clear()
            if fault == "killed before" or (fault == "killed during" and call is TYPES):
                assert place in result.text and "crashed" not in result.text, fault
            else:
                assert ("no answer in" if fault == "hangs" else "crashed") in result.text, fault
                assert result.status == "unknown" or call is not TYPES  # cs still has the text.
        assert place in (await box.call(*call)).text


@pytest.mark.parametrize("watching", [True, False])
async def test_an_edit_to_an_installed_package_reaches_ty(
    workspace, tmp_path, write_files, monkeypatch, watching
):
    if not watching:
        monkeypatch.setattr("tar_toolkit.workspace.watcher.Watcher.watch", lambda *_: False)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", workspace / ".venv"], check=True)
    site, sibling = next(workspace.glob(".venv/lib/*/site-packages")), tmp_path / "sibling"
    sources = [site / "one/deep/lib.py", sibling / "two/lib.py", workspace / ".stubs/three.pyi"]
    write_files(tmp_path, dict.fromkeys(sources, "n: int = 1\n") | {site / "a.pth": str(sibling)})
    use = "import one.deep.lib, two.lib, three\nn: int = one.deep.lib.n + two.lib.n + three.n\n"
    write_files(workspace, {"a.py": use, "ty.toml": "environment.extra-paths = ['.stubs']"})
    async with Toolbox(workspace, tools=["sa"], sandbox={"readable": [str(sibling)]}) as box:
        for source in sources:
            result = await box.call(*TYPES)
            assert result.status == "pass", result.text
            source.write_text("m: int = 1\n")
            assert (await box.call(*TYPES)).status == "fail", source
            source.write_text("n: int = 1\n")


@pytest.mark.needs("tsc")
async def test_an_edit_to_an_installed_package_reaches_tsc(workspace, write_files):
    files = {
        "a.ts": 'import { n } from "one";\nexport const m: number = n;\n',
        "node_modules/one/package.json": "{}",
        "node_modules/one/index.d.ts": 'export * from "./deep";\n',
        "node_modules/one/deep/index.d.ts": "export const n: number;\n",
    }
    wrong = "export const n: string;\n"
    write_files(workspace, TSCONFIG | files)
    async with Toolbox(workspace, tools=["sa"]) as box:
        for path in ("deep/index.d.ts", "deep.d.ts"):
            assert (await box.call(*TYPES)).status == "pass"
            write_files(workspace / "node_modules/one", {path: wrong})
            assert (await box.call(*TYPES)).status == "fail"
            write_files(workspace / "node_modules/one", {path: wrong.replace("string", "number")})


@pytest.mark.parametrize(
    "files",
    [
        {"top/pkg/sub/a.py": "from ..lib import n"},
        {"top/pkg/__init__.py": "from .lib import *", "a.py": "from top.pkg import n"},
        {"a.py": "import importlib\nn = importlib.import_module('top.pkg.lib').n"},
        {"ty.toml": "environment.extra-paths = ['top/pkg']", "a.py": "from lib import n"},
        {
            "ty.toml": "environment.extra-paths = ['.more']",
            ".more/plugin.py": "from top.pkg.lib import n",
            "a.py": "from plugin import n",
        },
    ],
    ids=["relative", "star", "string", "module path", "through installed code"],
)
async def test_an_edit_reaches_every_importer(workspace, write_files, monkeypatch, files):
    monkeypatch.setattr("tar_lang_python.checkers.ty.WORTH_NARROWING", 0)
    *_, user = files
    package = dict.fromkeys(["top/__init__.py", "top/pkg/__init__.py", "apart.py"], "")
    write_files(workspace, package | files | {user: files[user] + "\nm: int = n\n"})
    async with Toolbox(workspace, tools=["sa"], toolchains={"python": sys.executable}) as box:
        for text, paths in (("n: int = 1", []), ("n: str = ''", [user]), ("n: int = 2", [])):
            write_files(workspace, {"top/pkg/lib.py": text})
            assert [d["path"] for d in (await box.call(*TYPES)).data["diagnostics"]] == paths
