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
    """Free what no recorded run needs, and the caches of deleted workspaces."""
    from tarloop import Settings, printable

    from .caches.eviction import evict
    from .cleaning import clean_state

    settings = Settings.trusted(Path.cwd())
    freed, kept = evict(settings.cache_dir, settings.max_cache_mb)
    summary = (
        f"Freed {freed / 1e6:,.1f} MB of caches. {settings.cache_dir} holds {kept / 1e6:,.1f} MB."
    )
    print(printable(summary))
    print(printable(clean_state(settings, older_than)))
