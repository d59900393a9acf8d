"""The `tarloop` command."""

_INTERRUPTED = 130
"""A shell's code for Ctrl-C, which Typer gives too."""


def main() -> None:
    """Run the command that `sys.argv` names, and exit with its code."""
    # All imports are in here: starting up is mostly importing, and Ctrl-C may come at any time.
    try:
        from .app import run_command

        run_command()
    except KeyboardInterrupt:
        raise SystemExit(_INTERRUPTED) from None
