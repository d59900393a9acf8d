"""What an environment holds, read from its metadata. Its interpreter is never run."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from tar_toolkit.text import decode
from tarloop import CannotCheck

from .model import Need, Package, is_name, normal, parse

if TYPE_CHECKING:
    from importlib.metadata import Distribution

_REQUIRES = re.compile(r"^Requires-Dist:[ \t]*(.+)", re.M | re.I)


class Installed(Mapping[str, Package]):
    """Names and versions are known at once; a package's requirements are read on first use."""

    def __init__(self, folders: Iterable[Path]) -> None:
        self.paths: dict[str, Path] = {}
        self.versions: dict[str, str] = {}
        self.doubled: set[str] = set()
        """Installed twice in one folder, so that no one can tell which version the files are."""
        self._read: dict[str, Package] = {}
        for folder in dict.fromkeys(path.resolve() for path in folders if path.is_dir()):
            for entry in sorted(os.listdir(folder)):
                if entry.endswith((".dist-info", ".egg-info")) and entry[0].isalnum():
                    self._add(folder / entry)

    def _add(self, path: Path) -> None:
        name, _, version = path.stem.partition("-")
        if path.suffix == ".egg-info":
            version = version.partition("-")[0] or _egg(path).version or ""
        if not is_name(name := normal(name)):
            return
        if name not in self.paths:
            self.paths[name], self.versions[name] = path, version
        elif self.paths[name].parent == path.parent and self.versions[name] != version:
            self.doubled.add(name)

    def __getitem__(self, name: str) -> Package:
        if name not in self._read:
            package = Package(name, self.versions[name])
            for line in _requirements(self.paths[name]):
                with suppress(ValueError):  # Old packages have lines that no installer reads now.
                    requirement = parse(line.strip())
                    package.needs.append(Need(requirement, foreign=bool(requirement.url)))
            self._read[name] = package
        return self._read[name]

    def __contains__(self, name: object) -> bool:
        return name in self.versions

    def __iter__(self) -> Iterator[str]:
        return iter(self.versions)

    def __len__(self) -> int:
        return len(self.versions)


def _egg(path: Path) -> Distribution:
    from importlib.metadata import PathDistribution

    return PathDistribution(path)


def _requirements(path: Path) -> list[str]:
    try:
        if path.suffix == ".egg-info":
            return _egg(path).requires or []
        if (metadata := path / "METADATA").is_file():
            head = decode(metadata.read_bytes()).replace("\r\n", "\n").partition("\n\n")[0]
            if re.search(r"^Name:", head, re.M | re.I):
                return _REQUIRES.findall(re.sub(r"\n[ \t]+", " ", head))
    except OSError, ValueError:
        pass
    raise CannotCheck(f"The metadata in {path.name} is damaged. Install that package again.")
