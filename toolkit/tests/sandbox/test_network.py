"""What a command can connect to. Every server here is the test's own."""

import os
import socket
import tempfile
from contextlib import ExitStack

import pytest


@pytest.fixture
def server():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        yield listener


async def test_the_loopback_is_private(opened, backend, server):
    box = await opened(backend)
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        udp.setblocking(False)
        said = await box.says(f"""
            print(connect(host := {server.getsockname()}))
            attempt(lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", {udp.getsockname()}))
            attempt(lambda: socket.socket().sendto(b"x", socket.MSG_FASTOPEN, host))
            device = socket.socket().getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16)
            routes = open("/proc/net/route").readlines()[1:]
            print(device.startswith(b"lo") or not routes)
        """)
        assert said == ["ECONNREFUSED", "True"]
        for receive in (server.accept, lambda: udp.recv(1)):
            with pytest.raises(BlockingIOError):
                receive()


async def test_a_suite_can_serve_itself(opened, backend):
    box = await opened(backend)
    said = await box.says("""
        import asyncio, multiprocessing
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            port = free.getsockname()[1]
        async def main():
            def greet(reader, writer):
                writer.write(b"hello")
                writer.close()
            path = os.environ["TMPDIR"] + "/socket"
            await asyncio.start_server(greet, "127.0.0.1", port, reuse_address=False)
            await asyncio.start_unix_server(greet, path)
            tcp = asyncio.open_connection("localhost", port)
            for opening in (tcp, asyncio.open_unix_connection(path)):
                reader, writer = await opening
                print((await reader.read()).decode())
        asyncio.run(main())
        multiprocessing.Lock()
    """)
    assert said == ["hello", "hello"]


@pytest.mark.parametrize("network", [False, True])
async def test_the_hosts_unix_sockets_are_closed(opened, backend, tmp_path_factory, network):
    addresses = [str(tmp_path_factory.mktemp("s") / "s"), f"\0tarloop-test-{os.getpid()}"]
    box = await opened(backend)
    for address in addresses:
        with socket.create_server(address, family=socket.AF_UNIX):
            assert await box.says(f"print(connect({address!r}))", network=network) != ["connected"]


async def test_a_granted_port_reaches_the_host(opened, backend, server):
    import asyncio

    async def echo(reader, writer):
        writer.write((await reader.read()).upper())
        writer.close()

    async with await asyncio.start_server(echo, "127.0.0.1", 0) as granted:
        port = granted.sockets[0].getsockname()[1]
        box = await opened(backend | {"ports": [port]})
        said = await box.says(f"""
            link = socket.create_connection(("127.0.0.1", {port}))
            link.sendall(b"ping")
            link.shutdown(socket.SHUT_WR)
            print(link.recv(9).decode(), connect({server.getsockname()}))
        """)
    assert said == ["PING", "ECONNREFUSED"]


async def test_a_socket_in_a_shown_folder_needs_a_grant(opened, backend, workspace, monkeypatch):
    monkeypatch.chdir(workspace)  # A socket's path must be short.
    (workspace / ".gitignore").write_text("run/\n")
    (workspace / "run").mkdir()
    socket.create_server("left", family=socket.AF_UNIX).close()
    with ExitStack() as stack:
        beside = stack.enter_context(tempfile.TemporaryDirectory())
        for name in (names := ["db", "run/db", f"{beside}/db"]):
            stack.enter_context(socket.create_server(name, family=socket.AF_UNIX))
        box, code = await opened(backend | {"readable": [beside]}), f"print(*map(connect, {names}))"
        for read_only in (False, True):
            assert "connected" not in await box.says(code, read_only=read_only)
        await box.says("attempt(lambda: os.unlink('left')); socket.socket(1).bind('left')")
        assert 'writable = ["db"]' in box.sandbox.blame("Connection refused: 'db'")
        granted = await opened(backend | {"writable": ["db", "run/db", beside]})
        assert await granted.says(code) == ["connected"] * 3


async def test_a_granted_port_needs_no_python_in_the_sandbox(opened, backend, server):
    box = await opened(backend | {"ports": [port := server.getsockname()[1]]})
    done = await box.sandbox.run(["bash", "-c", f"echo ping > /dev/tcp/127.0.0.1/{port}"])
    assert (done.returncode, done.output) == (0, "")
