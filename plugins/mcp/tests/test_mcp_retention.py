"""Servers' traces stay within their limit, and whatever changed a file can still be undone."""

from tarloop import Toolbox

READ = "read", {"path": "long.txt"}


async def session(host, *calls):
    async with host.client("stdio", "--tools", "read,write") as client:
        for name, arguments in calls:
            assert not (await client.call_tool(name, arguments)).is_error
    return host.runs()[-1]


async def test_old_traces_keep_only_their_changes(host, monkeypatch):
    monkeypatch.setenv("TARLOOP_MCP__JOURNAL_MB", "0.1")
    (host.root / "long.txt").write_text("A line that takes up some room.\n" * 500)
    async with Toolbox(host.root, tools=[]).record("An older release's", settings={"served": True}):
        pass
    (released,) = host.runs()
    write = "write", {"path": "new.txt", "content": "new\n"}
    changed = await session(host, *[READ] * 10, write)
    written_at = changed.trace.stat().st_mtime_ns
    await session(host, *[READ] * 10)
    newest = await session(host, *[READ] * 10)

    assert [run.id for run in host.runs()] == [released.id, changed.id, newest.id]
    assert sum(event.type == "call_finished" for event in newest.events) == 10
    assert changed.trace.stat().st_size < 5000
    assert changed.trace.stat().st_mtime_ns == written_at
    shown = host.command("show", changed.id, "--full").stdout
    assert "+new" in shown and "mcp.journal_mb" in shown
    host.command("clean")
    assert host.command("undo", changed.id).returncode == 0
    assert not (host.root / "new.txt").exists()


async def test_a_trace_that_another_server_is_writing_stays_whole(host, monkeypatch):
    monkeypatch.setenv("TARLOOP_MCP__JOURNAL_MB", "0.0001")
    (host.root / "long.txt").write_text("A line.\n")
    async with host.client("stdio", "--tools", "read") as client:
        await client.call_tool(*READ)
        await session(host, READ)
        assert [run.events[-1].type for run in host.runs()] == ["call_finished", "run_finished"]


async def test_rewind_stops_at_a_check_that_passed_in_a_reduced_trace(host, monkeypatch, until):
    monkeypatch.setenv("TARLOOP_MCP__JOURNAL_MB", "0.0001")
    monkeypatch.setenv("TARLOOP_MCP__IDLE_S", "1")
    async with host.client() as client:
        await client.call_tool("write", {"path": "good.py", "content": "x = 1\n"})
        await client.call_tool("cc", {})
        await client.call_tool("write", {"path": "bad.py", "content": "y = 1\n"})
        await until(lambda: all(run.finished for run in host.runs()))
        await client.call_tool("read", {"path": "shop.py"})
        await until(lambda: host.runs()[0].events[1].type == "notice")
        await client.call_tool("rewind", {})
    assert ((host.root / "good.py").exists(), (host.root / "bad.py").exists()) == (True, False)
    assert host.command("show", host.runs()[0].id, "--html", "page.html").returncode == 0
