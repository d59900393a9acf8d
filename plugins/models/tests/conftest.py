import asyncio
import os
from contextlib import AsyncExitStack

import pytest

from tarloop import Agent

from .server import Server, add


@pytest.fixture(autouse=True)
def _no_other_servers(monkeypatch):
    """Nothing in the environment may send a request anywhere but to the test's own server."""
    for name in list(os.environ):
        if name.endswith("_BASE_URL") or name == "OLLAMA_HOST":
            monkeypatch.delenv(name)


@pytest.fixture
async def serve():
    """Starts a loopback server that gives these responses in order, or asks a function."""
    async with AsyncExitStack() as stack:

        async def start(*responses, tls=None, host="127.0.0.1"):
            server = Server(responses)
            listener = await asyncio.start_server(server.handle, host, 0, backlog=1024, ssl=tls)
            server.port = listener.sockets[0].getsockname()[1]
            server.url = f"{'https' if tls else 'http'}://{host}:{server.port}"
            stack.push_async_callback(server.aclose)
            stack.callback(listener.close)
            return server

        yield start


@pytest.fixture
def agent(workspace):
    def make(server, prefix="openai-chat", *, name="m", models=None, **options):
        options = {"tools": [add], "base_url": server.url} | options
        models = {"retry_wait_s": 0} | (models or {})
        return Agent(f"{prefix}:{name}", workspace=workspace, models=models, **options)

    return make
