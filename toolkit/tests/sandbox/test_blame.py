"""Each failure that the sandbox causes names a grant, and that grant cures it."""

import re
import socket
import tomllib

import pytest


async def test_the_named_grant_cures_the_failure(
    opened, backend, workspace, home, put, monkeypatch
):
    put(home, {"my data/rows.csv": "", "out/old": ""})
    put(workspace, {"certs/test.pem": ""})
    monkeypatch.setenv("DATABASE_URL", "postgres://")
    with socket.create_server(("127.0.0.1", 0)) as server:
        box = await opened(backend | {"readable": [str(home / "out")]})
        for code in (
            f"open('{home}/my data/rows.csv')",
            f"open('{home}/out/new', 'w')",
            "open('certs/test.pem')",
            "os.environ['DATABASE_URL']",
            f"to = {server.getsockname()}; assert connect(to) == 'connected', (connect(to), to)",
        ):
            advice = box.sandbox.blame((await box.run(code)).output)
            assert advice, code
            grant = tomllib.loads(re.search("`(.+)`", advice)[1])
            await (await opened(backend | grant)).says(code)


@pytest.mark.parametrize(
    "output",
    [
        "FileNotFoundError: [Errno 2] No such file or directory: 'data/missing.csv'",
        "FileNotFoundError: [Errno 2] No such file or directory: '/no/such/place'",
        "AssertionError: GET '/' gave 404 Not Found",
        "AssertionError: GET '/home' gave 404 Not Found",
        "KeyError: 'NOT_SET_ANYWHERE'",
        "KeyError: 'PWD'",
        "PermissionError: permission denied for user 'bob'",
        "PermissionError: permission denied for '/admin'",
        "ConnectionRefusedError: [Errno 111] Connection refused",
        "ModuleNotFoundError: No module named 'absent'",
    ],
)
async def test_a_failure_of_the_codes_own_is_not_blamed(opened, output):
    assert (await opened()).sandbox.blame(output) is None


async def test_the_missing_network_is_named(opened):
    output = "socket.gaierror: [Errno -3] Temporary failure in name resolution"
    assert "no outside network" in (await opened()).sandbox.blame(output)
    assert (await opened({"enabled": False})).sandbox.blame(output) is None


@pytest.mark.parametrize("name", ["new", ".cache/new", ".config/new"])
async def test_no_advice_grants_the_home_folder_or_one_that_all_programs_share(opened, home, name):
    (home / name).parent.mkdir(exist_ok=True)
    advice = (await opened()).sandbox.blame(f"mkdir {home / name}: read-only file system")
    assert f'`writable = ["{home / name}"]`' in advice and "create it first" in advice
    (home / name).mkdir()
    granted = await opened({"writable": [str(home / name)]})
    await granted.says(f"open('{home / name}/file', 'w')")


async def test_a_module_in_the_home_folder_is_granted_alone(opened, home, put, monkeypatch):
    put(home, {"shop.py": ""})
    monkeypatch.setenv("PYTHONPATH", str(home))
    sandbox = (await opened()).sandbox
    assert f'`readable = ["{home}/shop.py"]`' in sandbox.blame("No module named 'shop'")
    for folder in (home, home.parent, "/var", "/tmp"):
        assert sandbox.blame(f"Permission denied: '{folder}'") is None


async def test_a_warning_about_a_hidden_file_excuses_no_failure(opened, home):
    (home / "npmrc").touch()
    line = f"EACCES: permission denied, open '{home}/npmrc'"
    sandbox = (await opened()).sandbox
    assert sandbox.blame(line)
    assert sandbox.blame(f" WARN  {line}\nAssertionError: 1 != 2") is None
