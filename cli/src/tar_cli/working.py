"""The subcommands that do work: run, chat, call, resume and replay."""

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


def chat(
    message: Annotated[
        str | None, typer.Argument(metavar="[MESSAGE]", help="The first thing to say.")
    ] = None,
    resume: o.ResumedChat = None,
    folder: o.Folder = Path(),
    model: o.ModelName = None,
    base_url: o.BaseUrl = None,
    tools: o.ToolNames = None,
    grammar: o.Grammar = None,
    max_steps: o.MaxSteps = None,
    max_tokens: o.MaxTokens = None,
    max_cost: o.MaxCost = None,
    max_seconds: o.MaxSeconds = None,
    stream: o.Stream = None,
    yes: o.Yes = False,
    no_sandbox: o.NoSandbox = False,
) -> None:
    """Work with a model in a conversation.

    Each turn is a run, with its own receipt, undo and budgets.
    """
    from .chat.starting import start

    start(
        message,
        resume,
        folder,
        yes,
        model=model,
        base_url=base_url,
        tools=tools,
        grammar=grammar,
        max_steps=max_steps,
        max_tokens=max_tokens,
        max_cost=max_cost,
        max_seconds=max_seconds,
        stream=stream,
        sandbox=_sandbox(no_sandbox),
    )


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
    from .resuming import resumed_settings
    from .session import Session
    from .store import find_run

    earlier = find_run(name, folder)
    settings = resumed_settings(
        earlier,
        folder,
        model,
        base_url,
        verify={"allow": allow} if allow else None,
        max_steps=max_steps,
        max_tokens=max_tokens,
        max_cost=max_cost,
        max_seconds=max_seconds,
        stream=stream,
        sandbox=_sandbox(no_sandbox),
    )
    session = Session(yes, as_json, earlier.trace)
    agent = session.agent(None, Path(earlier.started.workspace), settings)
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
    session.approvals.denial = recording.denial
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
