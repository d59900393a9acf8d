"""What the manifests of the start say that their projects ship."""

import posixpath
from collections.abc import Iterator, Mapping

from tar_toolkit.languages import Language, language_of, matches

from .packs import Packs


class Shipping:
    """Answers for single files, and reads each manifest once."""

    def __init__(self, packs: Packs) -> None:
        self._packs = packs
        self._patterns: dict[tuple[Language, str], tuple[str, ...] | None] = {}

    def declared(self, path: str) -> bool | None:
        """Whether a manifest above the file ships it, or None if the nearest does not say."""
        owner, answers = language_of(path), []
        for folder in _folders_above(path):
            for pack in [owner] if owner else self._packs.conventions:
                if (files := self._files_with_manifest(pack, folder)) is not None:
                    patterns = self._shipped(pack, folder, files)
                    inner = path.removeprefix(folder)
                    answers.append(None if patterns is None else matches(inner, patterns))
        return any(answers) or (answers[0] if answers else None)

    def holds(self, path: str) -> bool:
        """Whether the file is shipped. Where no manifest says, src/ and packages are."""
        if (declared := self.declared(path)) is not None:
            return declared
        return any(
            f"/{one}".endswith("/src/") or self._is_package(one) for one in _folders_above(path)
        )

    def _is_package(self, folder: str) -> bool:
        return bool(folder) and any(
            folder + name + suffix in self._packs.before
            for pack, conventions in self._packs.conventions.items()
            for name in conventions.package_files
            for suffix in pack.suffixes
        )

    def _files_with_manifest(self, pack: Language, folder: str) -> Mapping[str, str] | None:
        """The start's files, or the final ones for a project in a folder that is new."""
        before, after = self._packs.before, self._packs.after
        if any(folder + name in before for name in pack.manifests):
            return before
        is_there = any(folder + name in after for name in pack.manifests)
        return after if is_there and not any(p.startswith(folder) for p in before) else None

    def _shipped(
        self, pack: Language, folder: str, files: Mapping[str, str]
    ) -> tuple[str, ...] | None:
        if (pack, folder) not in self._patterns:
            patterns = self._packs.conventions[pack].shipped(_Below(files, folder))
            self._patterns[pack, folder] = None if patterns is None else tuple(patterns)
        return self._patterns[pack, folder]


class _Below(Mapping[str, str]):
    """The files in a folder, by their paths from there."""

    def __init__(self, files: Mapping[str, str], folder: str) -> None:
        self._files, self._folder = files, folder
        self._paths = [path.removeprefix(folder) for path in files if path.startswith(folder)]

    def __getitem__(self, path: str) -> str:
        return self._files[self._folder + path]

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)


def _folders_above(path: str) -> Iterator[str]:
    """The nearest first, each with its slash. The last is the root, as an empty string."""
    while path := posixpath.dirname(path):
        yield f"{path}/"
    yield ""
