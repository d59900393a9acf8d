"""The installed plugins, and whether each one loads."""

import sys
from contextlib import redirect_stdout
from typing import Any

from tarloop import Catalog, UsageError


def plugin_rows() -> list[dict[str, Any]]:
    """Load every entry point. Returns its kind, name, distribution, version and error."""
    catalog, rows = Catalog(), []
    for entry in sorted(catalog.entries, key=lambda entry: (entry.group, entry.name)):
        error = None
        try:
            with redirect_stdout(sys.stderr):
                catalog.check(entry.group, entry.name)
        except UsageError as failure:
            error = str(failure)
        rows.append(
            {
                "kind": entry.group.removeprefix("tarloop."),
                "name": entry.name,
                "distribution": entry.dist and entry.dist.name,
                "version": entry.dist and entry.dist.version,
                "error": error,
            }
        )
    return rows
