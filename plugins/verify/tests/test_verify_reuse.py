"""A kept baseline or an earlier call never gives another verdict than a fresh check would."""

import pytest

from tarloop.testing import call

pytestmark = pytest.mark.needs("git")

DOUBLE = "tests/test_calc.py::test_double"
FIX = {"calc.py": ("a - b", "a + b")}


@pytest.fixture
def factor(calc, tmp_path):
    """A file outside the project that `double` reads, as it might read a database."""
    (path := tmp_path / "outside/data/factor.txt").parent.mkdir(parents=True)
    path.write_text("2")
    calc.write(FIX).write({"calc.py": ("a * 2", f"a * int(open({str(path)!r}).read())")}).commit()
    calc.write({"calc.py": ("a + b", "b + a")})
    return path


async def check(calc):
    return (await calc.box(sandbox={"enabled": False}).call("verify")).data


async def test_a_change_is_neither_blamed_nor_thanked_for_the_world_outside(calc, factor):
    assert (await check(calc))["outcome"] == "verified"
    factor.write_text("3")
    found = await check(calc)
    assert (found["outcome"], found["still_failing"]) == ("unverified", [DOUBLE])
    factor.write_text("2")
    found = await check(calc)
    assert (found["outcome"], found["fixed"]) == ("verified", [])


async def test_a_new_failure_does_not_hide_behind_one_that_is_over(calc, factor):
    factor.write_text("3")
    assert (await check(calc))["still_failing"] == [DOUBLE]
    factor.write_text("2")
    calc.write({"calc.py": ("a * int", "a + int")})
    found = await check(calc)
    assert (found["outcome"], found["failing"]) == ("failed", [DOUBLE])


async def test_a_test_run_is_not_reused_after_a_granted_file_changed(calc, factor):
    edit = calc.steps({"calc.py": ("b + a", "a + b")})
    steps = [*edit, call("tr"), lambda _: factor.write_text("3") and "Done.", "Done."]
    sandbox = {"readable": [str(factor.parents[1])]}
    run = await calc.agent(steps, tools=["edit", "tr"], sandbox=sandbox).run("Go.")
    assert [e.result.status for e in run.events if e.type == "call_finished"] == ["ok", "pass"]
    assert (run.outcome, run.finished.data["still_failing"]) == ("unverified", [DOUBLE])
