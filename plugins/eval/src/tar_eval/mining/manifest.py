"""Mined tasks as URLs, hashes and test ids. Their text and files stay in the repository."""

from collections.abc import Iterator
from itertools import chain, zip_longest
from pathlib import Path
from typing import Literal

from pydantic import Field

from tarloop import Settings, UsageError

from ..reading import records
from ..repositories import at_commit
from ..sources.data import Place
from ..task import Environment, Part, Task
from . import commits

SHIPPED = Path(__file__).with_name("manifests")


class Entry(Part):
    format: Literal[1] = 1
    git: str
    commit: str = Field(pattern=r"^[0-9a-f]{40,64}$")
    environment: Environment = Field(default_factory=Environment)
    fixed: tuple[str, ...] = Field(min_length=1)
    """The tests that fail before the commit and pass after it."""
    kept: tuple[str, ...] | None = None
    """The others that must pass. None is all the others in the commit's test files."""

    def line(self) -> str:
        data = self.model_dump_json(exclude_defaults=True)
        return f'{{"format":{self.format},{data[1:]}\n'

    def task(self, settings: Settings) -> Task:
        commit = at_commit(self.git, self.commit, settings, commits.read)
        if not (commit.sources and commit.tests):
            raise UsageError(f"{self.commit} in {self.git} does not change both code and tests.")
        must_pass = () if self.kept is None else (*self.fixed, *self.kept)
        return commit.task(self.git, self.environment, must_pass)


def read_manifest(file: Path) -> list[Entry]:
    """A commit that two miners added at once counts once."""
    return list({entry.commit: entry for entry in records(file, Entry.model_validate)}.values())


def load(argument: str, settings: Settings) -> Iterator[Task]:
    """The importer `mined`. The projects take turns, so that the first few tasks are a mix."""
    place = Place.parse(argument, str(SHIPPED), settings)
    if place.is_remote:
        raise UsageError("Give a manifest's path, not an address.")
    files = [place.path] if place.is_file else sorted(place.path.glob("*.jsonl"))
    place.allow(names := [file.stem for file in files])
    chosen = (read_manifest(file) for file in files if file.stem in place.chosen(names))
    for entry in filter(None, chain.from_iterable(zip_longest(*chosen))):
        yield entry.task(settings)
