"""`tarloop doctor --try-model`: one small request that asks the model to call a tool."""

import tempfile
from pathlib import Path

from tarloop import Agent, Example, Run, Settings, tool
from tarloop import events as ev

TASK = 'This is a test of the connection. Call the tool ping with the word "hello".'
_PATIENCE_S = 60
# Where calls are written as text, a model learns them from examples, as it does in any run.
_EXAMPLE = Example(
    task='Call the tool ping with the word "apple".',
    thought="I will send that word.",
    arguments={"word": "apple"},
    observation="apple",
    answer="The word came back.",
)


@tool(effects="read", examples=[_EXAMPLE])
async def ping(word: str) -> str:
    """Send a word, and get it back."""
    return word


async def ask_once(settings: Settings) -> Run:
    """One step of a real run, in an empty folder, so that nothing of a project is sent or kept.

    Raises `UsageError` if the model cannot be set up.
    """
    with tempfile.TemporaryDirectory(prefix="tarloop-doctor-") as scratch:
        (empty := Path(scratch, "workspace")).mkdir()
        own = settings.override(
            max_steps=1,
            tests=[],
            state_dir=Path(scratch, "state"),
            cache_dir=Path(scratch, "cache"),
            models={"retries": 0, "timeout_s": _PATIENCE_S},
        )
        return await Agent(workspace=empty, tools=[ping], settings=own).run(TASK)


def problem(run: Run) -> str | None:
    """Why the model is not fit for a run, or None if it called the tool."""
    results = [event.result for event in run.events if isinstance(event, ev.CallFinished)]
    if any(result.status == "ok" for result in results):
        return None
    if not run.steps or run.refused:
        return run.reason
    if results:
        return f"It answers, but its call was wrong: {results[0].text[:200]}"
    said = " ".join(run.history[1].text.split())[:200]
    advice = "" if run.started.settings["grammar"] == "text" else " It may need --grammar text."
    return f"It answers, but called no tool.{advice} It said: {said!r}"


def measures(run: Run) -> str:
    """The time, tokens and cost of the run's one request."""
    seconds = sum(event.seconds for event in run.events if isinstance(event, ev.ModelReplied))
    usage = run.usage
    cost = "price unknown" if usage.cost is None else f"${usage.cost:.4f}"
    return f"{seconds:.1f} s, {usage.input_tokens:,} tokens in, {usage.output_tokens:,} out, {cost}"
