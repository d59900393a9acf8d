"""A part of a known secret is redacted, and ordinary text that resembles one is not."""

import difflib
import random
import string
import subprocess
import sys
import textwrap

import pytest

from tarloop import Result, Toolbox

TOKEN = "q7Zr2LmX9vKd4TbW8nYc3HsJ6pFg5EaU"


@pytest.fixture
def shown(workspace, monkeypatch):
    def echo(text: str):
        return Result(status="ok", text=text, data={"text": text})

    async def shown(secret, *texts):
        monkeypatch.setenv("MY_TOKEN", secret)
        async with Toolbox(workspace, tools=[echo]) as box:
            results = [await box.call("echo", {"text": text}) for text in texts]
        assert all(result.text == result.data["text"] for result in results)
        return [result.text for result in results]

    return shown


def leaked(secret, text, size=4):
    return [part for at in range(len(secret) - size + 1) if (part := secret[at:][:size]) in text]


@pytest.mark.parametrize("secret", [TOKEN, "9f86d081884c7d659a2feaa0c55ad015", "qzjxkvbw" * 4])
async def test_what_pytest_shortens(workspace, monkeypatch, shown, secret):
    (workspace / "test_it.py").write_text(
        "import os\nT = os.environ['MY_TOKEN']\n"
        "def test_a(): assert T == 'x'\n"
        "def test_b(): assert [T, 1] == [T[:-1], 2]\n"
        "def test_c(): assert {'k': T} == {'k': T[:20] + '!' + T[21:]}\n"
        "def test_d(): assert 'Bearer ' + T == ''\n"
    )
    monkeypatch.setenv("MY_TOKEN", secret)
    monkeypatch.delenv("CI", raising=False)  # There it shortens less.
    command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "--tb=short", "-rN"]
    output = subprocess.run(command, cwd=workspace, capture_output=True, text=True).stdout
    assert f"{secret[:12]}...{secret[-13:]}" in output
    (text,) = await shown(secret, output)
    assert "assert '[redacted-1]...[redacted-1]' == 'x'" in text
    assert not leaked(secret, text, 8)


async def test_any_long_part_goes_wherever_it_stands(shown):
    rng = random.Random(1)
    for _ in range(10):
        secret = "".join(rng.choices(string.ascii_letters + string.digits, k=rng.randint(24, 60)))
        starts = range(len(secret) - 7)
        texts = [" " * rng.randrange(5) + secret[at : at + rng.randint(8, 30)] for at in starts]
        assert {text.strip() for text in await shown(secret, *texts)} == {"[redacted-1]"}


async def test_a_token_that_a_result_cuts_in_a_long_line(workspace):
    for start in range(60, 200, 9):
        (workspace / "app.js").write_text(f"needle{' ' * start}ghp_{TOKEN} {'x ' * 200}")
        text = (await Toolbox(workspace, tools=["cs"]).call("cs", {"query": "needle"})).text
        assert not leaked(TOKEN, text, 8), text
    (workspace / "app.js").write_text(f"{'x ' * 990}ghp_{TOKEN}\nmore\n")
    text = (await Toolbox(workspace, tools=["read"]).call("read", {"path": "app.js"})).text
    assert "[redacted-1][16 characters cut" in text


async def test_wrapped_lines_and_diffs(shown):
    wrapped = ["\nE   ".join(textwrap.wrap(f"==={TOKEN}", width)) for width in range(12, 35)]
    diff = "\n".join(difflib.ndiff([TOKEN], [f"{TOKEN[:15]}_{TOKEN[16:]}"]))
    for text in await shown(TOKEN, *wrapped, diff, f"{TOKEN[:8]}...{TOKEN[-4:]}"):
        assert not leaked(TOKEN, text), text


async def test_a_shortened_passphrase_and_a_token_that_was_met_whole(shown):
    phrase = "correct-horse-battery-staple-on-a-green-hill"
    short, _, later = await shown(phrase, f"{phrase[:12]}...{phrase[-13:]}", f"ghp_{TOKEN}", TOKEN)
    assert (short, later) == ("[redacted-1]...[redacted-1]", "[redacted-2]")


@pytest.mark.parametrize(
    ("secret", "text"),
    [
        (f"sk-ant-api03-{TOKEN}", "key.startswith('sk-ant-api03-')  # As in sk-ant-api03-..."),
        (f"django-insecure-{TOKEN}", "SECRET_KEY = 'django-insecure-change-me'"),
        ("my-production-database-password-2024", "Loading production-database... Done in 2024"),
        ("CorrectHorseBatteryStaple1", "class HorseBattery: ..."),
        (f"postgres://app:{TOKEN}@localhost:5432/shop", "postgres://app@localhost:5432/shop"),
        ("test0123456789abcdef0000000000000", "HEX = '0123456789abcdef'; n = 000000000"),
        (TOKEN, f"A guess at seven characters tells nothing: {TOKEN[:7]}..."),
    ],
)
async def test_ordinary_text_stays(shown, secret, text):
    assert await shown(secret, text) == [text]
