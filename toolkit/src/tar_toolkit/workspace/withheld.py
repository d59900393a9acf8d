"""Whether the user keeps a path out of git, which is evidence that it holds real secrets."""

import os
import threading
from hashlib import sha256
from pathlib import Path

from ..files.storing import read_cache, write_cache
from .repository import Repository, ignore_text

_INSTALLED = frozenset({"node_modules", "site-packages", "dist-packages", "vendor", ".terraform"})


class Withheld:
    """Safe to use from any thread.

    A path that was found to be withheld stays so until git tracks it, in later processes too.
    Otherwise a model could uncover a file by editing `.gitignore`.
    """

    def __init__(self, root: Path, state_dir: Path) -> None:
        self.root = root
        """The real workspace, even for a view of it."""
        self._state_dir = state_dir
        self._repositories: dict[str, Repository] = {}
        self._lock = threading.Lock()

    def holds(self, relative: str, by_own_name: bool) -> bool:
        """Whether the path is ignored, untracked, and no part of an installed package.

        With `by_own_name`, lying in an ignored folder such as `build/` is not enough.
        """
        if _INSTALLED.intersection(relative.split("/")):
            return False
        with self._lock:
            repository, first_ignored = self._follow(relative)
            known = os.fsdecode(read_cache(self._record)).split("\0")
            is_ignored = first_ignored == relative if by_own_name else first_ignored is not None
            if not (is_ignored or relative in known) or repository.tracks(relative):
                return False
            if relative not in known and os.path.lexists(self.root / relative):
                write_cache(self._record, os.fsencode("\0".join([*known, relative])))
            return True

    @property
    def _record(self) -> Path:
        return self._state_dir / "withheld" / sha256(os.fsencode(self.root)).hexdigest()[:32]

    def _follow(self, relative: str) -> tuple[Repository, str | None]:
        """The path's repository, and the topmost ignored, untracked path on the way to it."""
        repository = self._repository("")
        patterns, prefix, inherited, first = repository.patterns, "", False, None
        for name in relative.split("/"):
            if prefix and os.path.lexists(self.root / prefix / ".git"):
                repository = self._repository(prefix)
                patterns, inherited, first = repository.patterns, False, None
            patterns = patterns.plus(ignore_text(self.root / prefix / ".gitignore"))
            path = prefix + name
            inherited = inherited or patterns.fits(name, os.path.isdir(self.root / path))
            if inherited and first is None and not repository.tracks(path):
                first = path
            patterns, prefix = patterns.inside(name), f"{path}/"
        return repository, first

    def _repository(self, prefix: str) -> Repository:
        known = self._repositories.get(prefix)
        if not known or not known.is_current():
            self._repositories[prefix] = known = Repository(self.root / prefix, prefix)
        return known
