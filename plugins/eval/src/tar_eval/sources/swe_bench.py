"""SWE-bench's format (Jimenez et al.). Its own harness, with its images, scores the predictions."""

import re
from collections.abc import Iterator

from pydantic import BaseModel, Field

from tarloop import Settings, UsageError

from ..packs import language_of
from ..reading import records
from ..task import Files, Solution, Task, Words, is_plain
from .data import Place, download


class Instance(BaseModel):
    instance_id: str = Field(pattern=r"^\S{1,200}$")
    repo: Words
    base_commit: str = Field(pattern=r"^[0-9a-f]{7,64}$")
    problem_statement: Words
    patch: str = ""


def load(argument: str, settings: Settings) -> Iterator[Task]:
    place = Place.parse(argument, "", settings)
    if not (place.is_file or place.is_remote) or place.location.endswith(".parquet"):
        raise UsageError("Give swe-bench:FILE, with the instances as JSON or JSON Lines.")
    place.allow(())
    path = download(place.location, settings) if place.is_remote else place.path
    for instance in records(path, Instance.model_validate):
        on_github = re.fullmatch(r"\w[\w.-]*/[\w.-]+", instance.repo)
        url = f"https://github.com/{instance.repo}" if on_github else instance.repo
        changed = re.findall(r"^--- a/([^\t\r\n]+)", instance.patch, re.M)
        yield Task(
            id=instance.instance_id,
            source="swe-bench",
            description=instance.problem_statement,
            category="repair",
            language=next(filter(None, map(language_of, changed)), "python"),
            codebase=Files(git=url, commit=instance.base_commit),
            relevant=tuple(filter(is_plain, changed)),
            solution=Solution(patch=instance.patch or None),
        )
