"""Which packages an environment is to hold."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..model import Need, Package
from ..state import State

_FOR_DEVELOPMENT = re.compile(r"(?:^|[ /._-])(?:tests?|testing|dev|develop|development)(?:$|[._-])")


class Refused(Exception):
    """There is no solution. The message is uv's proof."""


@dataclass
class Selection:
    """The versions to have, and the manifests and lock that go with them."""

    source: str
    """Such as "from uv.lock"."""
    versions: dict[str, str] = field(default_factory=dict)
    lines: dict[str, str] = field(default_factory=dict)
    """For a package with checksums, its line in a requirements file."""
    own: list[Package] = field(default_factory=list)
    """The workspace's packages, to be installed as editable."""
    files: dict[Path, bytes] = field(default_factory=dict)


def wanted_groups(state: State, asked: Sequence[Need]) -> set[str]:
    """The optional sets for tests and development, and one for each declared name asked for."""
    groups = state.manifest.groups()
    wanted = {g for g in groups if not g or g.startswith("member ") or _FOR_DEVELOPMENT.search(g)}
    for name in (need.name for need in asked):
        holding = [group for group, needs in groups.items() if any(n.name == name for n in needs)]
        wanted.update(holding[:1] if wanted.isdisjoint(holding) else ())
    return wanted
