"""`tarloop clean`. The command imports this module for `--help`."""

from pathlib import Path
from typing import Annotated

import typer


def clean(
    older_than: Annotated[
        float | None,
        typer.Option(
            metavar="DAYS",
            min=0,
            help="Also delete runs this old, which ends their show, resume and undo.",
        ),
    ] = None,
) -> None:
    """Free the copies of files that no recorded run needs."""
    from tarloop import Settings, printable

    from .changes.cleaning import clean_state

    print(printable(clean_state(Settings.trusted(Path.cwd()), older_than)))
