"""The subcommands that do work: run, call, resume and replay."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from . import options as o

_MOST_READ = 40_000_000


def run(
    task: Annotated[str, typer.Argument(metavar="TASK", help="What to do; - reads it from stdin.")],
    folder: o.Folder = Path(),
    model: o.ModelName = None,
    base_url: o.BaseUrl = None,
    tools: o.ToolNames = None,
    grammar: o.Grammar = None,
    tests: o.Tests = None,
    allow: o.Allow = None,
    max_steps: o.MaxSteps = None,
    max_tokens: o.MaxTokens = None,
    max_cost: o.MaxCost = None,
    max_seconds: o.MaxSeconds = None,
    stream: o.Stream = None,
    yes: o.Yes = False,
    no_sandbox: o.NoSandbox = False,
    trace: o.Trace = None,
    as_json: o.Json = False,
) -> None:
    """Have a model work on a task."""
    from tarloop import Settings

    from .session import Session

    settings = Settings.load(
        folder.resolve(),
        model=model,
        base_url=base_url,
        tools=tools,
        grammar=grammar,
        tests=tests or None,
        verify={"allow": allow} if allow else None,
        max_steps=max_steps,
        max_tokens=max_tokens,
        max_cost=max_cost,
        max_seconds=max_seconds,
        stream=stream,
        sandbox=_sandbox(no_sandbox),
    )
    text = _given(task)
    session = Session(yes, as_json)
    agent = session.agent(model, folder, settings)
    session.finish(agent.run(text, trace=trace, on_event=session.watch))


def resume(
    name: o.RunName,
    message: Annotated[str | None, typer.Argument(metavar="[MESSAGE]", help="A follow-up.")] = None,
    folder: o.Folder = Path(),
    model: o.ModelName = None,
    base_url: o.BaseUrl = None,
    allow: o.Allow = None,
    max_steps: o.MaxSteps = None,
    max_tokens: o.MaxTokens = None,
    max_cost: o.MaxCost = None,
    max_seconds: o.MaxSeconds = None,
    stream: o.Stream = None,
    yes: o.Yes = False,
    no_sandbox: o.NoSandbox = False,
    as_json: o.Json = False,
) -> None:
    """Go on with a run, after it stopped or with a follow-up."""
    from tarloop import Settings, UsageError

    from .session import Session
    from .store import find_run, is_own

    earlier = find_run(name, folder)
    if not (started := earlier.started).model:
        raise UsageError(
            f"The run {earlier.id} only records tool calls, so it cannot go on. "
            "`tarloop runs` lists the others."
        )
    # Someone else's trace must not choose where the user's code and key are sent.
    same_provider = (model or started.model).split(":")[0] == started.model.split(":")[0]
    own = is_own(earlier, folder) and same_provider
    if own:
        model, base_url = model or started.model, base_url or started.settings.get("base_url")
    # Which tools are offered by default depends on the model.
    chosen_anew = model != started.model and started.settings.get("default_tools")
    settings = Settings.load(
        Path(started.workspace),
        model=model,
        base_url=base_url,
        tools=None if chosen_anew else list(started.tools),
        grammar=started.settings.get("grammar"),
        tests=started.settings.get("tests"),
        verify={"allow": allow} if allow else None,
        max_steps=max_steps,
        max_tokens=max_tokens,
        max_cost=max_cost,
        max_seconds=max_seconds,
        stream=stream,
        sandbox=_sandbox(no_sandbox),
    )
    if own and "base_url" in started.settings and not settings.base_url:
        raise UsageError("This run's address may hold a key, so it was not kept. Give --base-url.")
    session = Session(yes, as_json, earlier.trace)
    agent = session.agent(model, Path(started.workspace), settings)
    session.finish(agent.resume(earlier, message, on_event=session.watch))


def replay(
    name: o.RunName,
    folder: Annotated[
        Path | None,
        typer.Option("-C", metavar="DIR", help="The workspace. [default: your run's, or this one]"),
    ] = None,
    yes: o.Yes = False,
    no_sandbox: o.NoSandbox = False,
    trace: o.Trace = None,
    as_json: o.Json = False,
) -> None:
    """Play a trace's model turns against live tools.

    Shows where the results differ from those recorded. It needs no model and no key.
    """
    from tarloop import Settings

    from .replay import Replay
    from .session import Session
    from .store import find_run, is_own

    here = Path()
    # -C may name a fresh copy to play the run in, and that has no `last` of its own.
    recording = Replay(run := find_run(name, folder or here, here))
    folder = folder or (Path(run.started.workspace) if is_own(run, here) else here)
    settings = Settings.load(folder.resolve(), **recording.settings(), sandbox=_sandbox(no_sandbox))
    settings = settings.model_copy(update={"max_tokens": None, "max_cost": None})  # None is spent.
    session = Session(yes, as_json)
    session.denial = recording.denial
    agent = session.agent(recording.model, folder, settings)
    session.finish(recording.play(agent, trace, session.watch), recording.differences)


def call(
    tool: o.ToolName,
    arguments: Annotated[
        str, typer.Argument(metavar="[JSON]", help="The arguments; - reads them from stdin.")
    ] = "{}",
    folder: o.Folder = Path(),
    no_sandbox: o.NoSandbox = False,
    as_json: o.Json = False,
) -> None:
    """Call one tool, with no model. Typing the call is its approval."""
    from tarloop import Result, Toolbox, exit_code, interruptible, printable

    given = _given(arguments)

    async def once() -> Result:
        box = Toolbox(
            folder, tools=[tool], approve=True, one_shot=True, sandbox=_sandbox(no_sandbox)
        )
        return await box.call(tool, given)

    result = interruptible(once()) or Result(status="unknown", text="Interrupted.")
    print(result.model_dump_json(ensure_ascii=True) if as_json else printable(result.text))
    raise typer.Exit(exit_code(result.status))


def _given(text: str) -> str:
    """The argument, or for `-` standard input, up to a length that the core refuses."""
    return sys.stdin.read(_MOST_READ).removeprefix("\ufeff") if text == "-" else text


def _sandbox(off: bool) -> dict[str, Any] | None:
    return {"enabled": False} if off else None
