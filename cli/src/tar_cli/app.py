"""The command line: its subcommands, and how errors are reported.

Each subcommand imports what it needs when it runs, so that `--help` and completion are quick.
"""

import atexit
import gc
import io
import json
import os
import sys
from collections.abc import Callable
from importlib import metadata
from typing import Annotated

import typer

from . import inspecting, recorded, working

app = typer.Typer(
    name="tarloop",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_BUILT_IN: dict[str, Callable[..., None]] = {
    "run": working.run,
    "chat": working.chat,
    "call": working.call,
    "resume": working.resume,
    "replay": working.replay,
    "runs": recorded.runs,
    "show": recorded.show,
    "undo": recorded.undo,
    "tools": inspecting.tools,
    "plugins": inspecting.plugins,
    "doctor": inspecting.doctor,
}


def _version(asked: bool) -> None:
    if asked:
        print("tarloop", metadata.version("tar-cli"))
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Let a model reason about your code with tools, which decide whether its work is verified.

    Exit codes: 0 pass, ok, verified or answered; 1 fail or failed; 2 error or bad usage;
    3 unknown, unverified or stopped.
    """


def run_command() -> None:
    """Run the subcommand that `sys.argv` names. Always ends by raising `SystemExit`."""
    from .logs import configure_logs
    from .telemetry import telemetry

    # Starting up makes many objects and no garbage, and ending the process frees all: collecting
    # at either time is a fifth of a short command. A long one must still get to old garbage.
    gc.set_threshold(100_000, 2, 2)
    atexit.register(gc.freeze)
    # pydantic would search every installed package for plugins, which may report what it validates.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    configure_logs()
    try:
        _add_commands(asked := sys.argv[1] if sys.argv[1:] else "")
        known = [c.name for c in app.registered_commands] + [g.name for g in app.registered_groups]
        with telemetry(asked if asked in known else ""):
            app(prog_name="tarloop")
    except Exception as error:
        from tarloop import TarloopError, printable

        if (
            not isinstance(error, TarloopError | OSError)
            or os.environ.get("TARLOOP_LOG") == "debug"
        ):
            raise
        if "--json" in sys.argv:
            print(json.dumps({"status": "error", "text": str(error)}))
        print(f"error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)


def _add_commands(asked: str) -> None:
    """Add the one that is asked for, or else all.

    An entry point in `tarloop.commands` is a function as Typer takes them, or a Typer.
    """
    if asked in ("", "-h", "--help") and _add_summaries():
        return
    for name in [asked] if asked in _BUILT_IN else _BUILT_IN:
        app.command(name)(_BUILT_IN[name])
    if asked in _BUILT_IN or asked == "--version":
        return
    from tarloop import Catalog, UsageError, log

    catalog = Catalog()
    names = [name for name in catalog.names("tarloop.commands") if name not in _BUILT_IN]
    for name in [asked] if asked in names else names:
        try:
            command = catalog.load("tarloop.commands", name)
        except UsageError as error:
            if name == asked:
                raise
            log("warning", str(error))
        else:
            if isinstance(command, typer.Typer):
                app.add_typer(command, name=name)
            else:
                app.command(name)(command)


def _add_summaries() -> bool:
    """Add each command without its options, which a list of them does not need.

    That spares importing pydantic and the core. False if a plugin needs a closer look.
    """
    if "_TARLOOP_COMPLETE" in os.environ:
        return False
    try:
        found = {e.name: e.load() for e in metadata.entry_points(group="tarloop.commands")}
    except Exception, SystemExit:
        return False
    if any(isinstance(command, typer.Typer) for command in found.values()):
        return False
    for name, command in (_BUILT_IN | dict(sorted(found.items())) | _BUILT_IN).items():
        app.command(name, help=command.__doc__)(lambda: None)
    return True
