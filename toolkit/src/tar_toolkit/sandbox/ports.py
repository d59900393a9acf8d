"""Ports of the sandbox's loopback that we serve: granted ones, and the relay to the index."""

import asyncio
import os
import socket
import sys
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, closing, suppress
from dataclasses import replace
from functools import partial

from .installs import show_installation
from .launcher import HELPER, helper_argv
from .policy import Command

MAX_CONNECTIONS = 200
"""To one port at a time. Further ones wait, so that our descriptors do not run out."""
Link = tuple[asyncio.StreamReader, asyncio.StreamWriter]
Handler = Callable[[Link], Awaitable[None]]


def forward(command: Command, cleanup: AsyncExitStack, handlers: dict[int, Handler]) -> Command:
    """The command, behind a step that opens its ports inside and hands them out to us.

    A port with no handler leads to the same one of the host's loopback.
    """
    ours, theirs = map(cleanup.enter_context, socket.socketpair())
    servers = AsyncExitStack()
    loop = asyncio.get_running_loop()

    def receive() -> None:
        loop.remove_reader(ours)
        for fd in socket.recv_fds(ours, 1, 250)[1]:
            port = (listener := socket.socket(fileno=fd)).getsockname()[1]
            serve(listener, handlers.get(port) or partial(_to_host, port), servers)

    loop.add_reader(ours, receive)
    cleanup.push_async_callback(servers.aclose)
    cleanup.callback(loop.remove_reader, ours)
    python = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
    show_installation(command.policy, python)
    command.policy.show(HELPER)
    numbers = ",".join(map(str, command.policy.ports))
    argv = [*helper_argv("ports", python), str(theirs.fileno()), numbers, *command.argv]
    return replace(command, argv=argv, fds=(theirs.fileno(),))


def serve(listener: socket.socket, handler: Handler, cleanup: AsyncExitStack) -> None:
    room = asyncio.Semaphore(MAX_CONNECTIONS)

    async def handle(connection: socket.socket) -> None:
        with closing(connection), suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            link = await asyncio.open_connection(sock=connection)
            try:
                await handler(link)
                link[1].close()
                await link[1].wait_closed()
            finally:
                link[1].transport.abort()

    async def accept() -> None:
        async with asyncio.TaskGroup() as tasks:
            while await room.acquire():
                connection, _ = await asyncio.get_running_loop().sock_accept(listener)
                tasks.create_task(handle(connection)).add_done_callback(lambda _: room.release())

    async def stop() -> None:
        accepting.cancel()
        await asyncio.gather(accepting, return_exceptions=True)
        listener.close()

    listener.setblocking(False)
    accepting = asyncio.create_task(accept())
    cleanup.push_async_callback(stop)


async def _to_host(port: int, inner: Link) -> None:
    await join(inner, await asyncio.open_connection("localhost", port))


async def join(inner: Link, outer: Link) -> None:
    with closing(outer[1]):
        await asyncio.gather(pump(inner[0], outer[1]), pump(outer[0], inner[1]))


async def pump(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while data := await reader.read(1 << 18):
            writer.write(data)
            await writer.drain()
    with suppress(OSError):
        writer.write_eof() if writer.can_write_eof() else writer.close()
