"""Where keys and requests go."""

import ssl
import subprocess
import sys
from asyncio import start_server, to_thread

import pytest

from tarloop import Agent, NoModel, UsageError

from .dialects import Turn
from .server import error

KEY = "sk-dummy-0123456789"
PROVIDERS = {
    "openai": "OPENAI_API_KEY",
    "anthropic": "ANTHROPIC_API_KEY",
    "gemini": "GEMINI_API_KEY",
}


@pytest.mark.parametrize("prefix", PROVIDERS)
def test_a_key_variable_suggests_its_provider_and_is_a_secret(monkeypatch, workspace, prefix):
    with pytest.raises(NoModel):
        Agent(workspace=workspace, tools=[])
    with pytest.raises(UsageError, match=PROVIDERS[prefix]):
        Agent(f"{prefix}:", workspace=workspace, tools=[])
    monkeypatch.setenv(PROVIDERS[prefix], f"{KEY}\n")
    chosen = Agent(workspace=workspace, tools=[])  # Never run: its address is the real one.
    assert chosen.model_name.startswith(f"{prefix}:")
    assert KEY in chosen.model.secrets
    assert any(KEY in value for value in chosen.model.headers.values())


@pytest.mark.parametrize("prefix", [*PROVIDERS, "openai-chat", "ollama"])
async def test_another_address_gets_only_our_own_key(serve, agent, monkeypatch, prefix):
    for variable in (*PROVIDERS.values(), "OLLAMA_API_KEY"):
        monkeypatch.setenv(variable, KEY)
    server = await serve(Turn("Yes."))
    await agent(server, prefix).run("Well?")
    monkeypatch.setenv("TARLOOP_API_KEY", "own-0123456789")
    await agent(server, prefix).run("Well?")
    assert KEY not in repr(server.requests)
    assert ["own-0123" in repr(seen.headers) for seen in server.requests] == [False, True]


@pytest.mark.parametrize(
    ("url", "sent"),
    [
        ("https://api.openai.com/v1/", True),
        ("https://eu.api.openai.com/v1", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com.example/v1", False),
        ("https://api.openai.com@other.example/v1", False),
        ("https://notapi.openai.com/v1", False),
    ],
)
def test_only_the_providers_own_address_would_get_its_key(monkeypatch, workspace, url, sent):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    model = Agent("openai:m", workspace=workspace, tools=[], base_url=url).model  # Never run.
    assert (KEY in repr(model.headers)) == sent


def test_a_key_that_may_be_a_gateways_is_not_sent_to_the_provider(monkeypatch, workspace):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", "https://gateway.example/v1")
    with pytest.raises(UsageError, match="OPENAI_BASE_URL"):
        Agent("openai:m", workspace=workspace, tools=[])


@pytest.mark.parametrize("url", [None, "localhost:8080", "ftp://x", "http://", "http://x:port"])
def test_a_missing_or_malformed_address_shows_the_form(workspace, url):
    with pytest.raises(UsageError, match="http://localhost:8080/v1"):
        Agent("openai-chat:m", workspace=workspace, tools=[], base_url=url)


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("", "http://127.0.0.1:11434"),
        ("0.0.0.0:8000", "http://127.0.0.1:8000"),
        ("box.example", "http://box.example:11434"),
        ("https://box.example/ollama", "https://box.example/ollama"),
    ],
)
def test_ollama_host_is_read_as_ollama_reads_it(monkeypatch, workspace, host, url):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert str(Agent("ollama:m", workspace=workspace, tools=[]).model.address) == url


@pytest.mark.parametrize(
    ("prefix", "base", "target"),
    [
        ("openai-chat", "/v1/", "/v1/chat/completions"),
        ("openai-chat", "/v1/chat/completions", "/v1/chat/completions"),
        ("anthropic", "/v1", "/v1/messages"),
        ("anthropic", "/gateway", "/gateway/v1/messages"),
        ("gemini", "/v1beta", "/v1beta/models/m:streamGenerateContent?alt=sse"),
        ("ollama", "/api", "/api/chat"),
        ("ollama", "/v1/", "/api/chat"),
    ],
)
async def test_a_base_url_may_hold_part_of_the_route(serve, agent, prefix, base, target):
    server = await serve(Turn("Yes."))
    await agent(server, prefix, base_url=server.url + base).run("Well?")
    assert server.requests[0].target == target


async def test_a_redirect_is_not_followed(serve, agent):
    other = await serve(Turn("Yes."))
    server = await serve(error(307, headers={"location": f"{other.url}/chat/completions"}))
    run = await agent(server, api_key=KEY).run("Well?")
    assert other.url in run.reason
    assert not other.connections


async def test_a_key_that_the_server_echoes_is_shown_nowhere(serve, agent, caplog):
    caplog.set_level("DEBUG")
    server = await serve(error(500, f"Bad {KEY}"), error(401, "x" * 390 + KEY))
    url = server.url.replace("//", "//me:password-123@") + "?key=query-12345"
    shown = []
    run = await agent(server, api_key=KEY, base_url=url).run("Well?", on_event=shown.append)
    everything = f"{shown} {run.trace.read_text()} {caplog.text}"
    assert not any(secret in everything for secret in (KEY[:9], "password-123", "query-12345"))


async def test_the_proxy_variables_are_honoured(serve, agent, monkeypatch):
    local = await serve(Turn("Direct."))
    # A loopback address that is not one of those that never go by proxy.
    server = await serve(Turn("Direct."), host="127.0.0.2")
    proxy = await serve(Turn("By proxy."))
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "other.example")
    assert (await agent(server).run("Well?")).answer == "By proxy."
    assert proxy.requests[0].target == f"{server.url}/chat/completions"
    assert (await agent(local).run("Well?")).answer == "Direct."
    monkeypatch.setenv("no_proxy", "127.0.0.2")
    assert (await agent(server).run("Well?")).answer == "Direct."


async def test_tls_to_a_plain_server_names_the_scheme(serve, agent):
    async def answer(reader, writer):
        await reader.read(1)
        writer.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")
        writer.close()

    async with await start_server(answer, "127.0.0.1", 0) as plain:
        url = f"https://127.0.0.1:{plain.sockets[0].getsockname()[1]}"
        run = await agent(await serve(), base_url=url).run("Well?")
    assert "http:// or https://" in run.reason


@pytest.mark.needs("openssl")
async def test_tls_is_verified_against_the_system_or_a_file(serve, agent, monkeypatch, tmp_path):
    command = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(command.split() + names, cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    server = await serve(Turn("", (("p", {"a": 1}),)), Turn("Yes."), tls=tls)
    assert "SSL_CERT_FILE" in (await agent(server).run("Well?")).reason
    assert not server.requests
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
    assert (await agent(server).run("Well?")).answer == "Yes."
    assert server.connections == 1
    monkeypatch.delenv("SSL_CERT_FILE")
    monkeypatch.setenv("SSL_CERT_DIR", "")  # Unset, and unlike before: contexts are cached.
    system = ssl.get_default_verify_paths()._replace(openssl_cafile=str(tmp_path / "cert"))
    monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: system)
    assert (await agent(server).run("Well?")).answer == "Yes."


async def test_a_local_server_loads_nothing_heavy(serve, workspace):
    server = await serve(Turn("Yes."))
    program = f"""
import sys, tarloop
run = tarloop.Agent("openai-chat:m", base_url="{server.url}", tools=[]).run_sync("Well?")
print(run.answer, run.usage.cost, *{{"genai_prices", "rich", "mistralrs"}} & sys.modules.keys())
"""
    output = await to_thread(
        subprocess.check_output, [sys.executable, "-c", program], cwd=workspace
    )
    assert output == b"Yes. None\n"
