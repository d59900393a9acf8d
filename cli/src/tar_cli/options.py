"""The arguments and options that several subcommands share, and their completion."""

from importlib import metadata
from pathlib import Path
from typing import Annotated, Literal

import typer


def _tool_names(incomplete: str) -> list[str]:
    names = metadata.entry_points(group="tarloop.plugins").names
    return sorted(name[5:] for name in names if name.startswith(f"tool.{incomplete}"))


def _model_prefixes(incomplete: str) -> list[str]:
    names = metadata.entry_points(group="tarloop.models").names
    return sorted(f"{name}:" for name in names if name.startswith(incomplete))


def _run_ids(incomplete: str) -> list[str]:
    from .store import traces

    return [path.stem for path in traces(Path()) if path.stem.startswith(incomplete)][:50]


ToolName = Annotated[str, typer.Argument(metavar="TOOL", autocompletion=_tool_names)]
RunName = Annotated[
    str,
    typer.Argument(
        metavar="RUN_OR_TRACE",
        help="A run's id, or its start or end; 'last', this workspace's last run; or a trace file.",
        autocompletion=_run_ids,
    ),
]
ResumedChat = Annotated[
    str | None,
    typer.Option(
        "--resume",
        metavar="RUN",
        help="Take up the conversation that ends with this run, such as 'last'.",
        autocompletion=_run_ids,
    ),
]
Folder = Annotated[Path, typer.Option("-C", metavar="DIR", help="The workspace.")]
ModelName = Annotated[
    str | None,
    typer.Option(
        "--model", metavar="PREFIX:NAME", help="The model.", autocompletion=_model_prefixes
    ),
]
BaseUrl = Annotated[str | None, typer.Option(metavar="URL", help="The model server's address.")]
ToolNames = Annotated[
    str | None,
    typer.Option(
        "--tools", metavar="A,B", help="The tools to offer. [default: all that suit the model]"
    ),
]
Grammar = Annotated[
    Literal["native", "text"] | None,
    typer.Option(help="Function calling, or calls written as text. [default: native]"),
]
Tests = Annotated[
    list[str] | None,
    typer.Option(metavar="SELECT", help="A test file or id that must pass. May be repeated."),
]
Allow = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KIND",
        help="Exit with 0 despite doubts of this kind, such as untested. May be repeated.",
    ),
]
MaxSteps = Annotated[int | None, typer.Option(metavar="N", help="Most model turns. [default: 50]")]
MaxTokens = Annotated[int | None, typer.Option(metavar="N", help="Most tokens, in and out.")]
MaxCost = Annotated[float | None, typer.Option(metavar="USD", help="Most money.")]
MaxSeconds = Annotated[float | None, typer.Option(metavar="S", help="Most time.")]
Stream = Annotated[bool | None, typer.Option("--stream/--no-stream", help="Stream replies.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Allow changes without asking.")]
NoSandbox = Annotated[
    bool, typer.Option("--no-sandbox", help="Run the project's code with all your rights.")
]
Trace = Annotated[Path | None, typer.Option(metavar="FILE", help="Write the trace here.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
