"""A run is credited only with what its own changes did."""

import pytest

TESTS = "tests/test_calc.py"
ADD, DOUBLE = f"{TESTS}::test_add", f"{TESTS}::test_double"
FIX = {"calc.py": ("a - b", "a + b")}
NEW_TEST = "from calc import add\n\n\ndef test_more():\n    assert add(2, 2) == 4\n"


async def run_beside(calc, own, others):
    """The run of a model that makes its own changes, while the user makes the others."""
    steps = [*calc.steps(own), lambda _: calc.write(others) and "Done."]
    return (await calc.agent(steps).run("Go.")).finished


@pytest.mark.parametrize(
    "own",
    [
        {"notes.md": "Notes.\n"},
        {"tests/test_more.py": NEW_TEST},
        {"calc.py": ("a * 2", "2 * a")},
    ],
)
async def test_the_users_fix_is_not_credited_to_the_run(calc, own):
    end = await run_beside(calc, own, FIX)
    assert (end.outcome, end.changed) == ("verified", tuple(own))
    assert (end.data["fixed"], end.data["changed_by_others"]) == ([], ["calc.py"])
    assert ADD in end.data["not_credited"]
    assert "changed by someone else during the run: calc.py" in end.receipt
    assert "from failing to passing" not in end.receipt


async def test_the_run_keeps_the_credit_for_its_own_fix(calc):
    uses_rate = ("a * 2", "a * __import__('rate').RATE")
    calc.write({"rate.py": "RATE = 3\n", "calc.py": uses_rate})
    end = await run_beside(calc, FIX, {"rate.py": "RATE = 2\n"})
    assert (end.data["fixed"], end.data["not_credited"]) == ([ADD], [DOUBLE])
    assert end.data["changed_by_others"] == ["rate.py"]
