"""The conventions of the installed language packs, set to work on one change."""

from collections.abc import Iterator, Mapping
from functools import cache

from tar_toolkit.conventions import Conventions, Versions
from tar_toolkit.languages import Language, installed, language_of, matches


@cache
def conventions_classes() -> Mapping[Language, type[Conventions]]:
    """Each pack's class, or the default. Raises `CannotCheck` if one cannot be loaded."""
    return {
        pack: pack.load("conventions") if pack.has("conventions") else Conventions
        for pack in installed()
    }


class Packs:
    """Finds the conventions that hold for a file."""

    def __init__(self, versions: Versions) -> None:
        self.before, self.after = versions.before, versions.after
        self.root, self.ignored = versions.root, versions.ignored
        self._default = Conventions(versions)
        self.conventions = {pack: made(versions) for pack, made in conventions_classes().items()}

    def __iter__(self) -> Iterator[Conventions]:
        return iter(self.conventions.values())

    def of(self, path: str) -> Conventions:
        """Those of a source file or a manifest. Any other file gets the defaults."""
        name, owner = path.rpartition("/")[2], language_of(path)
        for pack, conventions in self.conventions.items():
            is_shared = name in pack.manifests or name in conventions.shared_settings
            if pack is owner or (is_shared and not owner):
                return conventions
        return self._default

    def text(self, path: str) -> str:
        """A file's text at the start, unless it is new."""
        return self.before.get(path) or self.after.get(path, "")

    def is_manifest(self, path: str) -> bool:
        """Whether it describes a project, or names its dependencies."""
        return any(
            matches(path, (*pack.manifests, *conventions.requirement_files))
            for pack, conventions in self.conventions.items()
        )

    def is_lock_file(self, path: str) -> bool:
        return any(matches(path, conventions.lock_files) for conventions in self)

    def sets_checkers(self, path: str) -> bool:
        """Whether what a file says to the checkers has changed."""
        old, new = self.before.get(path, ""), self.after.get(path, "")
        return any(one.checker_part(path, old) != one.checker_part(path, new) for one in self)
