"""Which source files of one version import a module, or name a data file."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from tar_toolkit.languages import language_of

from . import names
from .packs import Packs


class Usage:
    """Reads files only when a question needs them.

    Args:
        targets: The files that an import may mean. By default those of either version, since
            source may import one that is yet to be written.
    """

    def __init__(self, packs: Packs, files: Mapping[str, str], targets: Sequence[str] = ()) -> None:
        self._packs, self._files, self._targets = packs, files, targets
        self._imports: dict[str, dict[str, set[str]]] = {}

    @cached_property
    def sources(self) -> list[str]:
        return [path for path in self._files if names.is_code(path)]

    def is_code(self, path: str) -> bool:
        """Whether a file is source, by its suffix or else by its text."""
        return names.is_code(path) or names.is_code(path, self._packs.text(path))

    def importers(self, path: str) -> Iterator[str]:
        """The other source files that import this one."""
        word = posixpath.basename(self.module_of(path))
        is_folder = word != stem_of(path)  # Its neighbours may then import it as "." or "..".
        for other in self.sources:
            if other != path and language_of(other) is language_of(path):
                is_near = is_folder and other.startswith(self.module_of(path))
                if (is_near or word in self._files[other]) and path in self.imported_by(other):
                    yield other

    def imported_by(self, path: str) -> dict[str, set[str]]:
        """The workspace's files that a source file imports, each with the names that it binds."""
        if path not in self._imports:
            found = self._imports[path] = defaultdict(set)
            for one in self._packs.of(path).imports(self._files[path]):
                for target in self.resolve(path, one.module):
                    found[target] |= one.names
        return self._imports[path]

    def resolve(self, importer: str, module: str) -> list[str]:
        """The files that an import may mean: of those whose path fits, the nearest."""

        def fits(path: str) -> bool:
            own, wanted = f"/{self.module_of(path)}", f"/{module}"
            if (
                "*" in self._packs.of(path).package_files
            ):  # Such imports start with a module's name.
                return wanted.endswith(own)
            return own.endswith(wanted) or f"/{posixpath.splitext(path)[0]}".endswith(wanted)

        def nearness(path: str) -> int:
            return len(posixpath.commonpath([posixpath.dirname(importer), posixpath.dirname(path)]))

        alike = self._by_name.get(posixpath.basename(module), ())
        fitting = [p for p in alike if language_of(p) is language_of(importer) and fits(p)]
        nearest = max(map(nearness, fitting), default=0)
        return [path for path in fitting if nearness(path) == nearest and path != importer]

    def module_of(self, path: str) -> str:
        """The path by which a file is imported, without a suffix."""
        package_files, folder = self._packs.of(path).package_files, posixpath.dirname(path)
        is_folder = folder and (stem_of(path) in package_files or "*" in package_files)
        return folder if is_folder else posixpath.splitext(path)[0]

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in filter(
            names.is_code, self._targets or {*self._packs.before, *self._packs.after}
        ):
            for name in {posixpath.basename(self.module_of(path)), stem_of(path)}:
                found[name].append(path)
        return found

    def naming(self, word: str) -> list[str]:
        """The source files that have a word in quotes, alone or as a part of a path."""
        quoted = re.compile(rf"""["'`](?:[^"'`\s:]{{0,200}}/)?{re.escape(word)}["'`/?]""")
        files = self._files
        return [path for path in self.sources if word in files[path] and quoted.search(files[path])]


def stem_of(path: str) -> str:
    """A file's name without its suffix."""
    return posixpath.splitext(posixpath.basename(path))[0]
