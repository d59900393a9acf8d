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


TWO_FAILED_TRIES = (put("bad 1"), call("judge"), put("bad 2"), call("judge"))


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
        *TWO_FAILED_TRIES,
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
    run = await play(*TWO_FAILED_TRIES, put("bad"), call("judge"))
    assert [event.shown for event in run.calls[:-1]] == [None] * 5  # It may be half done.
    assert "If this failure is new" in run.calls[-1].shown

    @tool(effects="execute")
    def aged(age: str) -> Result:
        """Run the tests."""
        return Result(status="fail", text="1 failed", data={"failures": [{"age": age}]})

    async def third(age):
        steps = [step for n in "123" for step in (put(age + n), call("aged", age=age))]
        return (await play(*steps, tools=[aged])).calls[-1].shown

    assert await third("old") is None
    assert "This contradicts" in await third("new")


async def test_a_nudge_when_changes_go_unchecked(play, project):
    run = await play(put("1"), put("2"), call("judge"), put("3"), put("4"), put("5"), put("6"))
    (nudge,) = project.told(run)
    assert "last 3 turns of changes are unchecked" in nudge and "judge (about 0.0" in nudge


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
