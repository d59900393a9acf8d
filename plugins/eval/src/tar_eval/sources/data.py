"""Where an importer's data is: in a file, in a folder, or at an address."""

import hashlib
import os
import tempfile
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tarloop import Settings, UsageError

from ..cache_folder import eval_cache
from ..reading import MAX_FILE_BYTES


@dataclass(frozen=True)
class Place:
    location: str
    words: frozenset[str]
    """What follows `#`, which narrows the set."""
    settings: Settings

    @classmethod
    def parse(cls, argument: str, home: str, settings: Settings) -> Self:
        """From `[PATH_OR_URL][#WORD,WORD]`. `home` is the address to use if it gives none."""
        location, words = argument, ""
        if "#" in argument and not os.path.exists(argument):
            location, _, words = argument.rpartition("#")
        place = cls(location or home, frozenset(filter(None, words.split(","))), settings)
        if not place.is_remote and not place.path.exists():
            raise UsageError(f"{location} does not exist.")
        return place

    @property
    def is_remote(self) -> bool:
        return self.location.startswith(("https://", "http://"))

    @property
    def path(self) -> Path:
        return Path(self.location).expanduser()

    @property
    def is_file(self) -> bool:
        return not self.is_remote and not self.path.is_dir()

    def allow(self, words: Collection[str]) -> None:
        if unknown := sorted(self.words.difference(words)):
            known = f"Use any of: {', '.join(words)}." if words else "Leave it out."
            raise UsageError(f"#{unknown[0]} means nothing for this set. {known}")

    def chosen(self, choices: Collection[str]) -> list[str]:
        """Those that the words name, or all if they name none."""
        return [choice for choice in choices if choice in self.words] or list(choices)

    def find(self, published: str, *others: str) -> Path | None:
        """A file by its path in the set's own repository. A folder may use one of `others`."""
        if self.is_remote:
            return download(f"{self.location.rstrip('/')}/{published}", self.settings)
        return next((p for name in (published, *others) if (p := self.path / name).is_file()), None)


def download(url: str, settings: Settings) -> Path:
    """Each address is fetched once. A copy is named by its digest, which shows any damage."""
    folder = eval_cache(settings) / "downloads"
    name = hashlib.sha256(url.encode()).hexdigest()[:16]
    for path in folder.glob(f"{name}-*"):
        if path.name == f"{name}-{_digest(path)}":
            return path
    import httpx

    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as temporary:
        try:
            with (
                httpx.stream("GET", url, follow_redirects=True, timeout=60) as response,
                (part := Path(temporary, name)).open("wb") as file,
            ):
                for chunk in response.raise_for_status().iter_bytes():
                    if file.tell() + len(chunk) > MAX_FILE_BYTES:
                        raise UsageError(f"{url} is past the limit of {MAX_FILE_BYTES:,} bytes.")
                    file.write(chunk)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            said = str(error).partition("\n")[0]
            raise UsageError(f"Cannot fetch {url}: {said}. Give the path of a copy.") from None
        return part.replace(folder / f"{name}-{_digest(part)}")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
