"""The official clients drive every tool, over both transports and both kinds of handshake."""

import asyncio
import json
import os
import shutil
import subprocess
from contextlib import nullcontext
from pathlib import Path

import pytest

from tarloop import Result, Toolbox

NODE_MODULES = Path(__file__).parents[3] / ".tools/node/node_modules"
# A call, its status, and something that its text must hold.
TOUR = [
    ("cs", {"query": "postage", "mode": "def"}, "ok", "shop.py:1"),
    ("read", {"path": "shop.py"}, "ok", "else 490"),
    ("dr", {"query": "json.dumps"}, "ok", "sort_keys"),
    ("dep", {"action": "why", "packages": ["pluggy"]}, "ok", "pytest"),
    ("sh", {"command": "grep -c 490 shop.py"}, "ok", "1"),
    ("cc", {}, "pass", ""),
    ("write", {"path": "näme.py", "content": "count: int = 'é\u2028'\n"}, "ok", "näme.py"),
    ("sa", {"checks": ["types"]}, "fail", "näme.py:1"),
    ("edit", {"edits": [{"path": "shop.py", "old": "490", "new": "500"}]}, "ok", "shop.py"),
    ("tr", {}, "fail", "500 == 490"),
    ("verify", {}, "fail", "test_postage"),
    ("rewind", {}, "ok", "shop.py"),
    ("write", {"path": "notes.txt", "content": "Later.\n"}, "ok", "notes.txt"),
    ("read", {"path": "../outside"}, "error", "outside"),
    ("cs", {"mode": "def"}, "error", "query"),
]


def check(host, transport, tools, answers):
    listed = [
        {"name": t["name"], "description": t["description"], "input_schema": t["inputSchema"]}
        for t in tools
    ]
    left_out = {"rewind"} if transport == "http" else set()
    known = Toolbox(host.root, model_reasons=True).tools
    assert listed == [tool.schema() for name, tool in known.items() if name not in left_out]
    assert {tool["name"] for tool in tools} == {name for name, *_ in TOUR} - left_out
    hints = {tool["name"]: tool["annotations"] for tool in tools}
    assert {name for name in hints if hints[name]["readOnlyHint"]} == {"cs", "read"}
    destructive = {name for name in hints if hints[name].get("destructiveHint")}
    assert destructive == {"edit", "write", "rewind", "sh", "dep"} - left_out
    results = [Result(**answer["structuredContent"]) for answer in answers]
    for (name, _, status, part), answer, result in zip(TOUR, answers, results, strict=True):
        if (name, transport) == ("rewind", "http"):
            status, part = "error", "other clients"
        assert (name, result.status) == (name, status), result.text
        assert part in result.text
        assert [block["text"] for block in answer["content"]] == [result.text]
        assert answer["isError"] == (status == "error")
    (run,) = host.runs()
    assert [event.result for event in run.events if event.type == "call_finished"] == results
    kept = ["näme.py", "shop.py"] if transport == "http" else []
    assert (run.outcome, run.changed) == ("unverified", ["notes.txt", *kept])


@pytest.mark.parametrize(("transport", "mode"), [("stdio", "auto"), ("http", "legacy")])
async def test_the_python_client_drives_every_tool(host, transport, mode):
    async with host.client(transport, mode=mode) as client:
        tools = (await client.list_tools()).tools
        answers = [await client.call_tool(name, arguments) for name, arguments, *_ in TOUR]
    check(
        host,
        transport,
        *([each.model_dump(by_alias=True) for each in part] for part in (tools, answers)),
    )
    assert host.errors.read_text() == ""
    assert host.command("undo", "last").returncode == 0
    assert "490" in (host.root / "shop.py").read_text() and not (host.root / "notes.txt").exists()


@pytest.mark.needs("node")
@pytest.mark.parametrize(("transport", "mode"), [("stdio", "legacy"), ("http", "auto")])
def test_the_typescript_client_drives_every_tool(host, tmp_path, transport, mode):
    if not (NODE_MODULES / "@modelcontextprotocol/client").is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("run scripts/toolchains")
    (folder := tmp_path / "client").mkdir()
    (folder / "node_modules").symlink_to(NODE_MODULES)
    script = shutil.copy(Path(__file__).with_name("drive.mjs"), folder)
    with host.http() if transport == "http" else nullcontext() as server:
        plan = {
            "command": [host.command.path, "mcp", "-C", str(host.root)],
            "url": server and server.url,
            "token": host.token,
            "mode": mode,
            "calls": [step[:2] for step in TOUR],
        }
        done = subprocess.run(["node", script, json.dumps(plan)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    check(host, transport, **json.loads(done.stdout))


async def test_a_client_cannot_overwrite_what_only_another_has_seen(host):
    async def write(client, text):
        return await client.call_tool("write", {"path": "notes.txt", "content": text})

    with host.http("--tools", "write") as server:
        async with (
            host.connect(server.url, mode="legacy") as one,
            host.connect(server.url, mode="legacy") as other,
        ):
            assert not (await write(one, "first")).is_error
            assert not (await write(one, "second")).is_error
            assert "1|second" in (await write(other, "third")).content[0].text
    assert (host.root / "notes.txt").read_text() == "second"


async def test_twenty_clients_at_once_get_right_answers(host):
    (host.root / "shared.txt").write_text("".join(f"slot {n}: empty\n" for n in range(20)))
    together = asyncio.Barrier(20)

    async def work(url, n):
        async with host.connect(url, mode="legacy" if n % 2 else "auto") as client:

            async def call(name, **arguments):
                return Result(**(await client.call_tool(name, arguments)).structured_content)

            await together.wait()
            code = "\n" * n + f"def only_{n}():\n    return {n}\n" + "return\n" * (n % 2)
            assert (await call("write", path=f"m{n}.py", content=code)).status == "ok"
            edit = {"path": "shared.txt", "old": f"slot {n}: empty", "new": f"slot {n}: mine"}
            edited, found, compiled = await asyncio.gather(
                call("edit", edits=[edit]),
                call("cs", query=f"only_{n}", mode="def"),
                call("cc", paths=[f"m{n}.py"]),
            )
            assert edited.status == "ok", edited.text
            assert [(m["path"], m["line"]) for m in found.data["matches"]] == [(f"m{n}.py", n + 1)]
            assert compiled.status == ("fail" if n % 2 else "pass"), compiled.text

    with host.http() as server:
        await asyncio.gather(*(work(server.url, n) for n in range(20)))
    assert (host.root / "shared.txt").read_text() == "".join(f"slot {n}: mine\n" for n in range(20))
    assert host.errors.read_text() == ""
    assert host.command("undo", "last").returncode == 0
    assert "mine" not in (host.root / "shared.txt").read_text()
    assert not list(host.root.glob("m*.py"))
