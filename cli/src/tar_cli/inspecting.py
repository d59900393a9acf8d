"""The subcommands about the installation: tools, plugins and doctor."""

import json
from pathlib import Path
from typing import Annotated

import typer

from . import options as o


def tools(folder: o.Folder = Path(), as_json: o.Json = False) -> None:
    """List the installed tools, and what your runs show of them."""
    from tarloop import Rating, Tool, Toolbox, exit_code, interruptible, printable

    async def offered() -> tuple[list[Tool], dict[str, Rating]]:
        async with Toolbox(folder, one_shot=True) as box:
            # Rating reads the stored runs, and the JSON holds only schemas.
            return list(box.tools.values()), {} if as_json else await box.ratings(box.context)

    if (found := interruptible(offered())) is None:
        raise typer.Exit(exit_code("stopped"))
    installed, ratings = found
    if as_json:
        print(json.dumps([tool.schema() for tool in installed]))
        return
    for tool in installed:
        rating = ratings[tool.name]
        required = tool.input_schema.get("required", ())
        names = [
            name + "?" * (name not in required) for name in tool.input_schema.get("properties", {})
        ]
        effects = ", ".join(sorted(tool.effects))
        print(printable(f"{tool.name}({', '.join(names)})  [{effects}]\n    {tool.description}"))
        told = "described up front" if rating.up_front else "on demand"
        print(printable(f"    {told}{rating.reason and ': '}{rating.reason}"))


def plugins(as_json: o.Json = False) -> None:
    """List the installed plugins, policies, model drivers and commands."""
    from tarloop import printable

    from .installed import plugin_rows

    rows = plugin_rows()
    if as_json:
        print(json.dumps(rows))
        return
    for row in rows:
        source = f"{row['distribution']} {row['version']}"
        print(printable(f"{row['kind']:9} {row['name']:16} {source:28} {row['error'] or 'ok'}"))


def doctor(
    folder: o.Folder = Path(),
    try_model: Annotated[
        bool,
        typer.Option("--try-model", help="Ask the model for a tool call, in one small request."),
    ] = False,
    model: o.ModelName = None,
    base_url: o.BaseUrl = None,
    as_json: o.Json = False,
) -> None:
    """Check the set-up, and say what to fix."""
    from tarloop import exit_code, interruptible, printable

    from .doctor import examine

    if (findings := interruptible(examine(folder, try_model, model, base_url))) is None:
        raise typer.Exit(exit_code("stopped"))
    if as_json:
        print(json.dumps([finding._asdict() for finding in findings]))
    else:
        for finding in findings:
            print(printable(f"{finding.status:8}{finding.topic}: {finding.text}"))
    raise typer.Exit(exit_code("fail" if any(f.status == "fail" for f in findings) else "ok"))
