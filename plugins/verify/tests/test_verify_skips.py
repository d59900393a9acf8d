"""A test that only the sandbox keeps from running is a doubt."""

import pytest

from tarloop.testing import call

FIX = {"calc.py": ("a - b", "a + b")}
BREAK = {"calc.py": ("a * 2", "a * 3")}
NEEDS_DATABASE = (
    "def test_double",
    "@pytest.mark.skipif(not os.environ.get('DATABASE_URL'), reason='No database')\n"
    "def test_double",
)


@pytest.fixture
def gated(calc, monkeypatch):
    """`test_double` runs only if DATABASE_URL is set, which it is outside the sandbox."""
    monkeypatch.setenv("DATABASE_URL", "sqlite:///shop.db")
    calc.write({"tests/test_calc.py": ("import pytest", "import os\n\nimport pytest")})
    return calc.write({"tests/test_calc.py": NEEDS_DATABASE}).write(FIX)


@pytest.mark.needs("git")
def test_the_verdict_names_the_grant_until_it_is_given(gated, tarloop, monkeypatch):
    gated.commit()
    assert tarloop.json("verify")[1]["outcome"] == "unverified"
    gated.write(BREAK)
    code, found = tarloop.json("verify")
    assert (code, found["outcome"]) == (3, "unverified")
    assert "test_double" in found["reason"] and "DATABASE_URL" in found["reason"]
    monkeypatch.setenv("TARLOOP_SANDBOX__VARIABLES", '["DATABASE_URL"]')
    assert tarloop.json("verify")[1]["outcome"] == "failed"


async def test_a_run_is_unverified_after_the_models_own_test_run_too(gated):
    steps = [*gated.steps(BREAK), call("tr"), "Done."]
    run = await gated.agent(steps, tools=["edit", "tr"]).run("Go.")
    assert (run.outcome, "DATABASE_URL" in run.reason) == ("unverified", True)


async def test_a_new_failure_beside_the_skip_still_fails(gated):
    assert (await gated.claim({"calc.py": ("a + b", "a * b")})).outcome == "failed"


async def test_a_skip_that_plain_pytest_makes_too_is_no_doubt(gated, monkeypatch):
    monkeypatch.delenv("DATABASE_URL")
    assert (await gated.claim({"calc.py": ("a + b", "b + a")})).outcome == "verified"
