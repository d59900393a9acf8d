"""Reads a folder of prepared checkouts.

Each is a clean git work tree whose tests pass, with its dependencies in their usual place, such as
`.venv` or `node_modules`. A NAME.json beside it describes it:

    {"name": "shop", "language": "python", "path": "shop",
     "command": ".venv/bin/python -m pytest", "commits": ["4f41a8e...", "02cfc1b..."]}

`path` is relative to the folder. `commits` has the newest first, and the tests pass at each.
"""

import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

_PACKS = {"typescript": "node", "javascript": "node"}


@dataclass(frozen=True)
class Checkout:
    name: str
    pack: str
    """The name of its language's pack."""
    root: Path
    command: str
    commits: list[str]


def read_checkouts(folder: Path, names: Collection[str] = ()) -> list[Checkout]:
    """Those with these NAMEs, or else all. Raises FileNotFoundError for an unknown one."""
    found = []
    for file in [folder / f"{name}.json" for name in names] or sorted(folder.glob("*.json")):
        about = json.loads(file.read_text())
        pack = _PACKS.get(about["language"], about["language"])
        root = (folder / about["path"]).resolve()
        found.append(Checkout(about["name"], pack, root, about["command"], about["commits"]))
    return found
