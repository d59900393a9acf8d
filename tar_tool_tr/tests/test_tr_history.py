import subprocess

import pytest

from tarloop import Agent
from tarloop.events import CallFinished
from tarloop.testing import ScriptedModel, call

FILES = {
    "money.py": "RATE = 1\n",
    "prices.py": "import money\n",
    "words.py": "WORD = 1\n",
    "test_prices.py": "import prices\ndef test_p():\n    assert prices.money.RATE == 1\n",
    "test_words.py": "import words\ndef test_w():\n    assert words.WORD == 1\n",
}


def ages(result):
    return {failure["id"]: failure["age"] for failure in result.data["failures"]}


async def test_new_failures_and_changes_are_remembered_between_one_shot_calls(project):
    project.write(FILES)
    assert (await project.once()).status == "pass"
    project.write({"money.py": "RATE = 2\n", "words.py": FILES["words.py"]})
    result = await project.once()
    assert ages(result) == {"test_prices.py::test_p": "new"}
    assert "Changed since last green: money.py" in result.text
    project.write({"words.py": "WORD = 2\n"})
    result = await project.once()
    assert ages(result) == {"test_prices.py::test_p": "still", "test_words.py::test_w": "new"}
    assert result.data["changed_since_green"] == ["money.py", "words.py"]
    assert result.text.index("test_w (new)") < result.text.index("test_p (still failing)")


async def test_only_failed(project):
    project.write(FILES | {"money.py": "RATE = 2\n"})
    async with project.box() as box:
        first = await box.call("tr", {"only": "failed"})
        assert "Not narrowed" in first.text and len(first.data["tests"]) == 2
        assert ages(await box.call("tr", {"only": "failed"})) == {"test_prices.py::test_p": "old"}
        project.write({"test_words.py": "import absent\n"})
        await box.call("tr")
        project.write(FILES | {"test_new.py": "def test_n(): pass\n"})
        result = await box.call("tr", {"only": "failed"})
        assert [*project.outcomes(result)] == ["test_prices.py::test_p", "test_words.py::test_w"]
        assert result.status == "pass" and result.data["scope"]["narrowed"]
        assert "Only the tests that last failed ran" in result.text
        assert "none is failing" in (await box.call("tr", {"only": "failed"})).text


async def test_a_damaged_history_is_no_history(project):
    project.write(FILES)
    await project.once()
    next(project.state.glob("tr/*/history.json")).write_text('{"version": 9')
    assert "no earlier run" in (await project.once({"only": "failed"})).text


def commit(project):
    for words in (["init"], ["add", "."], ["commit", "-m", "change"]):
        user = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *user, *words], cwd=project.root, check=True, capture_output=True)


async def test_a_failure_that_was_committed_is_not_new(project):
    project.write(FILES)
    commit(project)
    await project.once()
    project.write({"money.py": "RATE = 2\n", "test_more.py": "def test_m():\n    assert 0\n"})
    commit(project)
    assert ages(await project.once()) == {
        "test_more.py::test_m": None,
        "test_prices.py::test_p": None,
    }
    project.write({"words.py": "WORD = 2\n"})
    assert ages(await project.once())["test_words.py::test_w"] == "new"


BREAK_WORDS = call("edit", edits=[{"path": "words.py", "old": "1", "new": "2"}])
READ_WORDS, TEST = call("read", path="words.py"), call("tr")
PRICES, WORDS = "test_prices.py::test_p", "test_words.py::test_w"
RUNS = {
    "tests first": (True, [TEST, READ_WORDS, BREAK_WORDS, TEST], {PRICES: "old", WORDS: "new"}),
    "edits first": (True, [READ_WORDS, BREAK_WORDS, TEST], {PRICES: None, WORDS: None}),
    "starts green": (False, [READ_WORDS, BREAK_WORDS, TEST], {WORDS: "new"}),
}


@pytest.mark.parametrize(("broken", "calls", "expected"), RUNS.values(), ids=RUNS)
async def test_only_what_a_run_broke_is_new_in_it(project, broken, calls, expected):
    project.write(FILES)
    await project.once()
    project.write({"money.py": "RATE = 2\n"} if broken else {})
    agent = Agent(
        ScriptedModel([*calls, "Done."]),
        workspace=project.root,
        tools=["tr", "read", "edit"],
        state_dir=project.state,
        toolchains={"python": str(project.python)},
        approve=True,
        verify={"retries": 0},
    )
    run = await agent.run("Change the word.")
    results = [event.result for event in run.events if isinstance(event, CallFinished)]
    assert ages(results[len(calls) - 1]) == expected
