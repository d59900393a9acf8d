"""Azure, Bedrock and Vertex, with their makers' real login libraries and dummy credentials."""

import hmac
import json
import os
import re
import socket
import sys
import time
from hashlib import sha256

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tarloop import Agent, Usage, UsageError

from .dialects import Turn
from .server import error, results, whole

KEY = "cloud-key-0123456789"
CLAUDE = "claude-sonnet-5-6"
LOGIN = {"send_login": True}
TWO_STEPS = (Turn("", (("p", {"a": 1}),)), Turn("1"))
AZURE = "https://ours.openai.azure.com"
VERTEX = "https://aiplatform.googleapis.com"
PROJECT = "projects/shop/locations/global"


@pytest.fixture(autouse=True)
def _no_real_cloud(monkeypatch, tmp_path):
    """No library may find a real login, or look for one at a metadata address."""
    for name in list(os.environ):
        if re.match(r"AWS_|AZURE_|GOOGLE_|GCLOUD_|CLOUD|ANTHROPIC_|BOTO|\w+_PROXY$", name.upper()):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AZURE_TOKEN_CREDENTIALS", "AzureCliCredential")  # It then tries no other.
    # Google's library stops at this file, even if it is missing.
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "google.json"))
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "shop")
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    look_up = socket.getaddrinfo

    def only_loopback(host, *rest, **options):
        if host != "127.0.0.1":
            pytest.fail(f"{host} was to be contacted")
        return look_up(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)


@pytest.fixture
def model(workspace):
    """A driver that is never run: its address may be the real one."""

    def make(name, url=None, **models):
        return Agent(name, workspace=workspace, tools=[], base_url=url, models=models).model

    return make


def issuer(path, *outputs):
    """A program that notes its arguments and prints these in turn. Returns the file of notes."""
    cases = "".join(f"{n}) echo '{json.dumps(said)}';;\n" for n, said in enumerate(outputs, 1))
    count = 'echo "$@" >>"$0.calls"; n=0; while read -r _; do n=$((n+1)); done <"$0.calls"'
    path.write_text(f"#!/bin/sh\n{count}\ncase $n in\n{cases}esac\n")
    path.chmod(0o700)
    return path.with_name(f"{path.name}.calls")


@pytest.mark.parametrize(
    ("name", "given", "url"),
    [
        ("azure:gpt-6.2-sol", f"{AZURE}/", f"{AZURE}/openai/v1/responses"),
        ("azure:ours", f"{AZURE}/openai/responses?api-version=1", f"{AZURE}/openai/v1/responses"),
        (f"azure:{CLAUDE}", f"{AZURE}/anthropic/", f"{AZURE}/anthropic/v1/messages"),
        (
            "azure:ours",
            f"{AZURE}/openai/deployments/ours?api-version=1",
            f"{AZURE}/openai/deployments/ours/chat/completions?api-version=1",
        ),
        (
            f"bedrock:global.anthropic.{CLAUDE}",
            None,
            "https://bedrock-runtime.eu-west-1.amazonaws.com/anthropic/v1/messages",
        ),
        (
            "bedrock:global.openai.gpt-6.2-sol",
            None,
            "https://bedrock-runtime.eu-west-1.amazonaws.com/openai/v1/responses",
        ),
        (
            "bedrock:qwen.qwen3-32b",
            "https://bedrock-mantle.us-east-1.api.aws",
            "https://bedrock-mantle.us-east-1.api.aws/openai/v1/chat/completions",
        ),
        (
            "vertex:claude-haiku-4-5@20251001",
            None,
            f"{VERTEX}/v1/{PROJECT}/publishers/anthropic/models/claude-haiku-4-5@20251001"
            ":streamRawPredict",
        ),
        (
            "vertex:gemini-4-hydrogen",
            None,
            f"{VERTEX}/v1beta1/{PROJECT}/publishers/google/models/gemini-4-hydrogen"
            ":streamGenerateContent?alt=sse",
        ),
        ("vertex:meta/llama", None, f"{VERTEX}/v1/{PROJECT}/endpoints/openapi/chat/completions"),
    ],
)
def test_a_models_name_picks_its_api_at_the_clouds_address(model, name, given, url):
    driver = model(name, given)
    assert driver.address.join(driver.route()) == url
    assert driver.seller.login


@pytest.mark.parametrize(
    ("region", "host"),
    [("eu", "aiplatform.eu.rep"), ("europe-west1", "europe-west1-aiplatform")],
)
def test_a_vertex_region_has_its_own_host(model, region, host):
    driver = model(f"vertex:{CLAUDE}", region=region)
    assert str(driver.address).startswith(f"https://{host}.googleapis.com/")
    assert f"/locations/{region}/" in str(driver.address)
    assert driver.seller.login


@pytest.mark.parametrize(
    ("name", "url"),
    [
        ("azure:m", "http://ours.openai.azure.com"),
        ("azure:m", "https://ours.openai.azure.com.example"),
        ("azure:m", "https://anyone.westus.cloudapp.azure.com"),
        ("bedrock:m", "https://bedrock-runtime.s3.amazonaws.com"),
        ("vertex:m", "https://storage.googleapis.com"),
    ],
)
def test_another_address_would_get_neither_login_nor_key(model, monkeypatch, name, url):
    assert not model(name, url).seller.login
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", KEY)
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", KEY)
    monkeypatch.setenv("TARLOOP_API_KEY", "own-0123456789")
    headers = repr(model(name, url).headers)
    assert (KEY in headers, "own-0123456789" in headers) == (False, True)


@pytest.mark.parametrize(
    ("prefix", "name", "variable", "header"),
    [
        ("azure", "gpt-6.2-sol", "AZURE_OPENAI_API_KEY", "api-key"),
        ("azure", CLAUDE, "ANTHROPIC_FOUNDRY_API_KEY", "x-api-key"),
        ("bedrock", CLAUDE, "AWS_BEARER_TOKEN_BEDROCK", "x-api-key"),
        ("bedrock", "gpt-6.2-sol", "AWS_BEARER_TOKEN_BEDROCK", "authorization"),
    ],
)
async def test_a_key_needs_no_library(serve, agent, monkeypatch, prefix, name, variable, header):
    for module in ("azure.identity", "botocore.session"):
        monkeypatch.setitem(sys.modules, module, None)
    server = await serve(error(401, f"Not {KEY}"))
    with pytest.raises(UsageError, match=re.escape(f'pip install ".[{prefix}]"')):
        agent(server, prefix, name=name, models=LOGIN)
    monkeypatch.setenv(variable, KEY)
    run = await agent(server, prefix, name=name, models=LOGIN).run("Well?")
    assert server.requests[0].headers[header].removeprefix("Bearer ") == KEY
    assert (variable in run.reason, KEY in run.trace.read_text()) == (True, False)


@pytest.mark.parametrize(("name", "scope"), [("gpt-6.2-sol", "cognitiveservices"), (CLAUDE, "ai")])
async def test_an_entra_token_is_renewed_once_it_expires(serve, agent, tmp_path, name, scope):
    calls = issuer(
        tmp_path / "az",
        {"accessToken": "first-token", "expires_on": int(time.time())},
        {"accessToken": "second-token", "expires_on": int(time.time()) + 3600},
    )
    server = await serve(*TWO_STEPS, error(401, "Not second-token"))
    driven = agent(server, "azure", name=name, models=LOGIN)
    run = await driven.resume(await driven.run("Add."), "Sure?")
    sent = [seen.headers["authorization"] for seen in server.requests]
    assert sent == ["Bearer first-token", "Bearer second-token", "Bearer second-token"]
    assert calls.read_text().count(f"--resource https://{scope}.azure.com\n") == 2
    assert "az login" in run.reason
    assert "second-token" not in run.trace.read_text()


def signature(seen, secret):
    """Signature Version 4 of a request as it arrived, worked out from AWS's specification."""
    found = re.search(r"Credential=\w+/(\S+), SignedHeaders=(\S+),", seen.headers["authorization"])
    scope, names = found.groups()
    lines = "".join(f"{name}:{seen.headers[name]}\n" for name in names.split(";"))
    canonical = "\n".join(["POST", seen.target, "", lines, names, sha256(seen.raw).hexdigest()])
    digest = sha256(canonical.encode()).hexdigest()
    key = f"AWS4{secret}".encode()
    text = "\n".join(["AWS4-HMAC-SHA256", seen.headers["x-amz-date"], scope, digest])
    for part in [*scope.split("/"), text]:
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()


async def test_bedrock_requests_are_signed_with_renewed_credentials(
    serve, agent, tmp_path, monkeypatch
):
    soon = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 120))
    shared = {"Version": 1, "AccessKeyId": "DUMMY", "Expiration": soon}
    issuer(
        tmp_path / "issue",
        *(shared | {"SecretAccessKey": f"secret-{n}", "SessionToken": str(n)} for n in range(9)),
    )
    (tmp_path / ".aws").mkdir()
    profile = f"[default]\nregion = us-east-2\ncredential_process = {tmp_path}/issue\n"
    (tmp_path / ".aws/config").write_text(profile)
    monkeypatch.delenv("AWS_REGION")
    server = await serve(*TWO_STEPS)
    run = await agent(server, "bedrock", name="us.anthropic.claude-opus-4-6", models=LOGIN).run("+")
    tokens = [seen.headers["x-amz-security-token"] for seen in server.requests]
    assert (run.answer, len(set(tokens))) == ("1", 2)
    for seen, token in zip(server.requests, tokens, strict=True):
        assert "/us-east-2/bedrock/aws4_request" in seen.headers["authorization"]
        assert seen.headers["authorization"].endswith(signature(seen, f"secret-{token}"))
        assert seen.headers["anthropic-version"] == "2023-06-01"


async def test_a_google_token_is_renewed_once_it_expires(serve, agent, tmp_path, monkeypatch):
    tokens = await serve(
        whole({"access_token": "first-token", "expires_in": 1}),
        whole({"access_token": "second-token", "expires_in": 3600}),
    )
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    account = {
        "type": "service_account",
        "project_id": "its-own",
        "client_email": "dummy@its-own.example",
        "private_key": key.decode(),
        "token_uri": f"{tokens.url}/token",
    }
    (tmp_path / "google.json").write_text(json.dumps(account))
    monkeypatch.delenv("GOOGLE_CLOUD_PROJECT")
    server = await serve(*TWO_STEPS)
    driven = agent(server, "vertex", name=CLAUDE, models=LOGIN)
    run = await driven.resume(await driven.run("Add."), "Sure?")
    sent = [seen.headers["authorization"] for seen in server.requests]
    assert sent == ["Bearer first-token", "Bearer second-token", "Bearer second-token"]
    assert (results(run), len(tokens.requests)) == (["1"], 2)
    seen = server.requests[0]
    assert seen.target.startswith("/v1/projects/its-own/")
    assert ("model" in seen.body, seen.body["anthropic_version"]) == (False, "2026-10-21")


@pytest.mark.parametrize(
    ("prefix", "fix"), [("azure", "az login"), ("bedrock", "aws sso login"), ("vertex", "gcloud")]
)
async def test_without_a_login_the_run_stops_and_says_how_to_log_in(serve, agent, prefix, fix):
    server = await serve(Turn("Yes."))
    run = await agent(server, prefix, models=LOGIN).run("Well?")
    assert (run.outcome, fix in run.reason, server.requests) == ("stopped", True, [])
    assert "\n" not in run.reason


@pytest.mark.parametrize(
    ("name", "models", "fix"),
    [
        ("azure:m", {}, "AZURE_OPENAI_ENDPOINT"),
        ("bedrock:", {}, "Name the model"),
        ("bedrock:m", {"region": "other.example/"}, "not the name of an AWS region"),
        ("bedrock:m", {"api": "gemini"}, "models.api is one of"),
        ("vertex:m", {"project": "a/b"}, "not the name of a project"),
    ],
)
def test_bad_settings_name_the_fix(model, name, models, fix):
    with pytest.raises(UsageError, match=fix):
        model(name, **models)


@pytest.mark.parametrize(
    ("name", "url", "models"),
    [
        ("azure:ours", AZURE, {"base_model": "gpt-6.2-sol"}),
        (f"azure:{CLAUDE}", AZURE, {}),
        (f"bedrock:global.anthropic.{CLAUDE}", None, {}),
        (f"bedrock:anthropic.{CLAUDE}", "https://bedrock-mantle.us-east-1.api.aws", {}),
        (f"vertex:{CLAUDE}", None, {}),
        ("vertex:gemini-4-hydrogen", None, {}),
    ],
)
async def test_a_clouds_models_have_prices(model, name, url, models):
    assert await model(name, url, **models).cost(Usage(input_tokens=9000)) > 0
