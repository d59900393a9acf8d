"""Walks a repository's history, and adds each validated commit to a manifest."""

from collections.abc import AsyncGenerator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from tarloop import Settings, UsageError

from ..bundles import pack
from ..environments import pinned
from ..repositories import at_commit, read_commit
from ..task import Environment
from ..workspaces import prepared
from ..writing import append
from .commits import Commit, history
from .manifest import Entry, read_manifest
from .needs import needs
from .validation import Bench, Rejected


@dataclass(frozen=True)
class Tried:
    commit: Commit
    outcome: Entry | Rejected


@dataclass
class Miner:
    url: str
    manifest: Path
    settings: Settings
    revision: str = "HEAD"
    commits: int = 1000
    packages: Mapping[str, Sequence[str]] | None = None
    """Further ones, by the keys of a task's `environment`."""
    timeout_s: float = 120

    def entries(self) -> list[Entry]:
        return read_manifest(self.manifest) if self.manifest.exists() else []

    async def run(self, limit: int) -> AsyncGenerator[Tried]:
        """Until the manifest holds `limit` tasks. Those that it has are not tried again."""
        found = {entry.commit for entry in self.entries()}
        folder, tip = at_commit(self.url, self.revision, self.settings, lambda *place: place)
        candidates = _candidates(history(folder, tip, self.commits), found)
        if len(found) >= limit or not (commit := next(candidates, None)):
            return
        tree = read_commit(self.url, tip, (), self.settings)
        environment = await pinned(needs(tree, self.packages), self.settings)
        async with prepared(commit.task(self.url, environment), tree, self.settings) as site:
            bench = Bench(site, tree, self.timeout_s)
            while commit:
                try:
                    bundle = pack(commit.task(self.url, environment), self.settings)
                    proof = await bench.validate(bundle)
                except Rejected as reason:
                    yield Tried(commit, reason)
                except ValidationError:
                    yield Tried(commit, Rejected("it changes a path that a task cannot hold"))
                else:
                    found.add(commit.hash)
                    yield Tried(commit, self._add(commit, environment, proof.fixed, proof.kept))
                commit = next(candidates, None) if len(found) < limit else None

    def _add(
        self,
        commit: Commit,
        environment: Environment,
        fixed: tuple[str, ...],
        kept: tuple[str, ...] | None,
    ) -> Entry:
        entry = Entry(
            git=self.url, commit=commit.hash, environment=environment, fixed=fixed, kept=kept
        )
        try:
            self.manifest.parent.mkdir(parents=True, exist_ok=True)
            append(self.manifest, entry.line().encode())
        except OSError as error:
            raise UsageError(f"Cannot write {self.manifest}: {error.strerror}.") from None
        return entry


def _candidates(commits: Iterable[Commit], found: set[str]) -> Iterator[Commit]:
    """`found` grows meanwhile. A commit that was copied to another branch counts once."""
    taken = []
    for commit in commits:
        likeness = (commit.message, set(commit.lines))
        if commit.is_candidate and commit.hash not in found and likeness not in taken:
            yield commit
        if commit.hash in found:
            taken.append(likeness)
