"""What a resolver can reach. Every server here is the test's own, and `.invalid` names no host."""

import asyncio
import base64
import ssl
import subprocess
import sys
from contextlib import AsyncExitStack, closing
from functools import partial

import pytest

from tar_toolkit.toolchains import own_program
from tarloop import CannotCheck, Toolbox

GET = """
import os, sys, urllib.request
for url in sys.argv[1:]:
    try:
        print(urllib.request.urlopen(url).read().decode())
    except OSError as error:
        sys.exit(str(error))
"""


@pytest.fixture(autouse=True)
def _no_settings(home, monkeypatch):
    monkeypatch.delenv("GOPROXY", raising=False)
    for scheme in ("http", "https", "all", "no"):
        monkeypatch.delenv(f"{scheme}_proxy", raising=False)
        monkeypatch.delenv(f"{scheme}_proxy".upper(), raising=False)


@pytest.fixture
async def serve():
    """Starts a server that gives one answer. Returns its address, and the list of its requests."""

    async def start(answer="200 OK", greeting=(), page="page", ssl=None):
        async def handle(reader, writer):
            with closing(writer):
                for reply in greeting:
                    heard.append((await reader.read(300)).decode("latin-1"))
                    writer.write(reply)
                heard.append((await reader.readuntil(b"\r\n\r\n")).decode())
                head = f"HTTP/1.1 {answer}\r\nContent-Length: {len(page)}\r\n\r\n"
                writer.write((head + page).encode())

        heard = []
        server = await asyncio.start_server(handle, "127.0.0.1", 0, ssl=ssl)
        stack.callback(server.close)
        return f"127.0.0.1:{server.sockets[0].getsockname()[1]}", heard

    async with AsyncExitStack() as stack:
        yield start


async def get(box, *urls):
    argv = [sys.executable, "-S", "-c", GET, *urls]
    return (await box.sandbox.run(argv, network=True, read_only=True)).output.split()


async def test_only_the_index_is_reached(opened, backend, serve, home, put):
    other, heard = await serve()
    index, _ = await serve(f"302 Found\r\nLocation: http://{other}/file")
    settings = f"[global]\nindex-url = http://me:word@{index}/simple\n# http://{other}/\n"
    put(home, {".config/pip/pip.conf": settings})
    box = await opened(backend)
    direct = [(host, int(port)) for host, port in (index.split(":"), other.split(":"))]
    code = f"print(connect({direct[1]}))"
    assert await box.says(code, network=True) == ["ECONNREFUSED"]
    assert await box.says(f"print(connect({direct[0]}))") == ["ECONNREFUSED"]
    for url in (f"http://{index}/simple/", f"https://{other}/"):
        with pytest.raises(CannotCheck, match=rf'refused {other}.*`hosts = \["{other}"\]`'):
            await get(box, url)
    assert not heard
    assert await get(await opened(backend | {"hosts": [other]}), f"http://{index}/") == ["page"]
    assert heard[0].startswith("GET /file ") and "Proxy-" not in heard[0]


async def test_the_users_proxy_is_used_for_the_index_alone(opened, backend, serve, monkeypatch):
    proxy, heard = await serve()
    monkeypatch.setenv("UV_INDEX", "own=https://safe.invalid/simple http://plain.invalid/simple")
    monkeypatch.setenv("ALL_PROXY", f"http://me:dummy%2Dsecret@{proxy}")
    box = await opened(backend)
    assert (await get(box, "http://plain.invalid/a", "https://safe.invalid/"))[0] == "page"
    for url in ("https://other.invalid/", f"http://{proxy}/"):
        with pytest.raises(CannotCheck, match="refused"):
            await get(box, url)
    starts = [head.partition(" HTTP")[0] for head in heard]
    assert starts == ["GET http://plain.invalid/a", "CONNECT safe.invalid:443"]
    assert all(base64.b64encode(b"me:dummy-secret").decode() in head for head in heard)
    assert "dummy" not in (await box.sandbox.run(["env"], network=True)).stdout


async def test_a_socks_proxy(opened, serve, monkeypatch):
    proxy, heard = await serve(greeting=[b"\5\0", b"\5\0\0\1" + bytes(6)])
    monkeypatch.setenv("ALL_PROXY", f"socks5h://{proxy}")
    assert await get(await opened({"hosts": ["*.invalid:80"]}), "http://a.invalid/") == ["page"]
    assert "a.invalid" in heard[1]


@pytest.mark.needs("npm", "go")
@pytest.mark.parametrize("program", ["uv", "npm", "go"])
async def test_each_program_may_ask_for_its_default_index(
    opened, serve, monkeypatch, home, put, program
):
    """The test's proxy turns the request down, so nothing leaves this machine."""
    proxy, heard = await serve("503 No")
    if program == "npm":
        put(home, {".npmrc": f"proxy=http://{proxy}\nnoproxy=\nfetch-retries=0\n"})
    else:
        monkeypatch.setenv("HTTPS_PROXY", f"http://{proxy}")
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    argv = {
        "uv": [own_program("uv"), "pip", "compile", "-", "--python", sys.executable],
        "npm": ["npm", "view", "demo"],
        "go": ["go", "list", "-m", "demo.invalid/demo@v1.0.0"],
    }[program]
    options = {"stdin": "demo", "network": True, "readable": [sys.executable]}
    with pytest.raises(CannotCheck, match=r"Cannot reach [\w.]+ \(your proxy answered 503\)"):
        await (await opened()).sandbox.run(argv, **options)
    assert heard[0].startswith("CONNECT ")


@pytest.mark.needs("openssl")
async def test_the_default_index_names_the_host_of_its_files(
    opened, serve, tmp_path, put, monkeypatch
):
    certificate = tmp_path / "own.crt"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=own -addext subjectAltName=IP:127.0.0.1"
    files = ["-keyout", tmp_path / "key", "-out", certificate]
    subprocess.run(["openssl", *request.split(), *files], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, tmp_path / "key")
    index, _ = await serve(page='<a href="https://files.invalid/pip-1.whl">', ssl=context)
    proxy, heard = await serve()
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    monkeypatch.setenv("HTTPS_PROXY", proxy)
    told = f"The default package index (by default: <https://{index}/simple>)."
    put(tmp_path, {"bin/uv": f'#!/bin/sh\n[ "$1" = help ] && echo "{told}" || exec "$@"'})
    (tmp_path / "bin/uv").chmod(0o755)
    argv = [tmp_path / "bin/uv", sys.executable, "-S", "-c", GET]
    run = partial((await opened()).sandbox.run, network=True, readable=[sys.executable])
    await run([*argv, "https://files.invalid/a.whl"])
    with pytest.raises(CannotCheck, match=r"refused other\.invalid"):
        await run([*argv, "https://other.invalid/a.whl"])
    assert [head.split()[1] for head in heard] == ["files.invalid:443"]


async def test_dep_follows_the_index_to_no_other_host(
    backend, serve, workspace, put, venv, monkeypatch
):
    other, heard = await serve()
    index, asked = await serve(f"302 Found\r\nLocation: http://{other}/simple/demo/")
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"http://{index}/simple")
    put(workspace, {"pyproject.toml": '[project]\nname = "app"\nversion = "1"\n'})
    venv(workspace / ".venv")
    async with Toolbox(workspace, sandbox=backend) as box:
        result = await box.call("dep", {"action": "try", "packages": ["demo"]})
    assert result.status == "unknown" and f'hosts = ["{other}"]' in result.text
    assert asked and not heard


async def test_a_resolver_gets_the_index_settings_alone(opened, backend, home, put, monkeypatch):
    logins = "machine index.invalid login me password wanted\nmachine other.invalid password no\n"
    put(home, {".config/pip/pip.conf": "https://index.invalid/", ".netrc": logins, "ca.pem": "ca"})
    monkeypatch.setenv("SSL_CERT_FILE", str(home / "ca.pem"))
    box = await opened(backend)
    code = f"""
        print(read("{home}/ca.pem"))
        for name in (".config/pip/pip.conf", ".netrc"):
            print(read(os.path.expanduser("~/" + name)))
    """
    said = await box.says(code, network=True, read_only=True)
    assert said[:2] == ["ca", "https://index.invalid/"]
    assert "wanted" in said and "other.invalid" not in said
    assert not {"ca", "wanted"} & set(await box.says(code))


async def test_the_relay_serves_no_one_else(opened, serve):
    index, heard = await serve()
    box = await opened({"hosts": [index]})
    said = await box.says(
        f"""
        port = int(os.environ["HTTP_PROXY"].rpartition(":")[2])
        for request in (b"GET http://{index}/ HTTP/1.1\\r\\n\\r\\n", b"x" * 70_000):
            link = socket.create_connection(("127.0.0.1", port))
            link.sendall(request)
            print(b" 200 " in os.fsencode(attempt(lambda: link.recv(12))))
        """,
        network=True,
    )
    assert said == ["False", "False"] and not heard
