"""Labels and hints, with tools that tarloop has never heard of."""

import time

import pytest

from tarloop import CannotCheck, Example, Reply, Result, tool
from tarloop.testing import call


@tool(effects="execute")
def judge(ctx) -> Result:
    """Run the tests."""
    bad = "bad" in (ctx.workspace / "a.txt").read_text()
    return Result(status="fail" if bad else "pass", text="1 failed" if bad else "fine")


@tool(effects="read", examples=[Example("", "", {"topic": "tides"}, "", "")])
def lookup(topic: str) -> str:
    """Find facts."""
    if topic == "future":
        raise CannotCheck("Not in the archive.")
    return f"about {topic}"


@tool(effects="execute")
def compute(formula: str) -> str:
    """Work it out."""
    return "42"


def put(text, path="a.txt"):
    return call("write", path=path, content=text)


@pytest.fixture
def play(project):
    project.write({"a.txt": "start"})

    async def play(*steps, tools=(), **options):
        tools = ["write", "rewind", "think", judge, lookup, compute, *tools]
        options.setdefault("verify", {"retries": 0})
        run = await project.agent([*steps, "Done."], tools=tools, **options).run("Go.")
        run.calls = [event for event in run.events if event.type == "call_finished"]
        return run

    return play


async def test_labels(play):
    run = await play(
        call("lookup", topic="a"),
        call("lookup", topic="a"),
        call("think", thought_process="Hm."),
        call("compute", formula="6*7"),
        put("bad"),
        call("judge"),
        call("lookup", topic="a"),
        put("good"),
        call("judge"),
        call("lookup", topic="future"),
    )
    assert [" ".join(event.labels.values()) for event in run.calls] == [
        "retrieval augmentation",
        "retrieval augmentation redundant",
        "",
        "exploration delegation",
        "exploration delegation",
        "verification correction",
        "exploration augmentation",
        "exploration delegation",
        "verification confirmation",
        "retrieval augmentation",
    ]
    assert "cannot answer that" in run.calls[-1].shown
    assert run.finished.data["tools"]["lookup"] | {"seconds": 0} == {
        "calls": 4,
        "redundant": 1,
        "seconds": 0,
        "characters": 40,
    }


def test_show_gives_the_labels(tarloop, chat_server):
    server = chat_server(("cs", {"query": "x"}), "Nothing.")
    tarloop("run", "Find x.", *server.flags)
    assert "retrieval · augmentation" in tarloop("show", "last", "--full").stdout


async def test_a_correction_names_what_it_contradicts_and_rewind_goes_back(play, project):
    asked = []
    run = await play(
        put("good"),
        call("judge"),
        Reply(text="This is harmless.", calls=(put("bad"), put("new", "b.txt"))),
        call("judge"),
        call("rewind"),
        approve=lambda approval: asked.append(approval.preview) or True,
    )
    shown = run.calls[-2].shown
    assert "since judge last passed, in a.txt, b.txt" in shown and "This is harmless." in shown
    assert "-bad" in asked[-1] and "+good" in asked[-1] and "-new" in asked[-1]
    assert (run.changed, (project.root / "a.txt").read_text()) == (["a.txt"], "good")


async def test_a_failure_that_may_be_older_is_not_blamed_on_the_change(play):
    assert "If this failure is new" in (await play(put("bad"), call("judge"))).calls[-1].shown

    @tool(effects="execute")
    def aged(age: str) -> Result:
        """Run the tests."""
        return Result(status="fail", text="1 failed", data={"failures": [{"age": age}]})

    assert (await play(put("worse"), call("aged", age="old"), tools=[aged])).calls[-1].shown is None
    new = call("aged", age="new")
    run = await play(put("one"), new, put("two"), new, tools=[aged])
    assert "If this failure is new" in run.calls[1].shown
    assert "This contradicts" in run.calls[3].shown


async def test_rewind_needs_approval_and_spares_the_work_of_others(play, project):
    run = await play(put("bad"), call("rewind"), approve=lambda asked: asked.call.name == "write")
    assert run.calls[-1].result.text.startswith("Denied")
    run = await play(put("worse"), lambda _: project.write({"a.txt": "mine"}) and call("rewind"))
    assert "someone else" in run.calls[-1].result.text
    assert (project.root / "a.txt").read_text() == "mine"
    assert "nothing to put back" in (await play(call("rewind"))).calls[0].result.text


@pytest.mark.parametrize(
    ("wrong", "hint"),
    [
        (call("lokup", topic="a"), "Did you mean lookup?"),
        (call("run_tests"), "judge"),
        (call("lookup", topics="a"), "Write `topic`, not `topics`."),
        (call("lookup", formula="1"), "These arguments fit compute."),
        (call("lookup"), 'A valid call of lookup: {"topic": "tides"}'),
    ],
)
async def test_a_hint_after_misuse(play, wrong, hint):
    assert hint in (await play(wrong)).calls[0].shown.rpartition("\n")[2]


@pytest.mark.parametrize(
    ("thought", "noticed"),
    [
        ("Good, all tests pass.", True),
        ("The tests do not pass.", False),
        ("I will check that the tests pass.", False),
        ("It compiles.", False),
    ],
)
async def test_a_claim_against_the_last_result(play, project, thought, noticed):
    project.write({"a.txt": "bad"})
    run = await play(call("judge"), Reply(text=thought, calls=(call("lookup", topic="a"),)))
    assert ['was fail: "1 failed"' in text for text in project.told(run)] == [True] * noticed
    run = await play(call("judge"), thought, verify={"retries": 1})
    assert run.answer == ("Done." if noticed else thought)


async def test_a_nudge_when_changes_go_unchecked(play, project):
    run = await play(put("1"), put("2"), call("judge"), put("3"), put("4"), put("5"), put("6"))
    (nudge,) = project.told(run)
    assert "last 3 changes are unchecked" in nudge and "judge (about 0.0" in nudge


def counting(name, status="ok", effects="read"):
    calls = []

    def function(ctx) -> Result:
        calls.append(1)
        files = sorted(ctx.workspace.rglob("*.txt"))
        return Result(status=status, text="".join(file.read_text() for file in files))

    return tool(name=name, description="Sum up.", effects=effects, pure=True)(function), calls


@pytest.mark.parametrize("path", ["a.txt", "ignored/deep/b.txt"])
async def test_a_pure_tool_is_answered_from_the_cache_until_any_file_changes(play, project, path):
    project.write({".gitignore": "ignored/\n", "ignored/deep/b.txt": "-"})
    time.sleep(0.05)  # Files newer than the clock's tick are not trusted to be unchanged.
    pure, calls = counting("digest")
    again = call("digest")
    run = await play(again, again, lambda _: project.write({path: "+"}) and again, tools=[pure])
    assert [event.labels.get("routing") for event in run.calls] == [None, "cached", None]
    assert (len(calls), "+" in run.calls[-1].result.text) == (2, True)


@pytest.mark.parametrize(
    "kind",
    [("tr",), ("dep",), ("x", "unknown"), ("x", "error"), ("x", "ok", ["read", "network"])],
)
async def test_what_is_never_cached(play, kind):
    pure, calls = counting(*kind)
    await play(call(pure.name), call(pure.name), tools=[pure])
    assert len(calls) == 2


async def test_the_budget_of_tool_time(play, project):
    @tool(effects="read")
    def slow(n: int) -> str:
        """Wait."""
        time.sleep(1.1)
        return "waited"

    steps = call("slow", n=1), call("slow", n=2), call("lookup", topic="a"), put("x")
    run = await play(*steps, tools=[slow], verify={"tool_seconds": 2, "retries": 0})
    assert [event.result.status for event in run.calls[:2]] == ["ok", "error"]
    assert "slow (about" in project.told(run)[0]
    run = await play(*steps[:3], put("y"), tools=[slow], verify={"tool_seconds": 1, "retries": 0})
    assert [event.result.status for event in run.calls] == ["ok", "error", "error", "ok"]
