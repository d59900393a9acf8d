"""SWE-QA (Peng et al.; Apache-2.0): questions on Python projects, each with a reference answer."""

from collections.abc import Iterator
from itertools import chain, zip_longest
from pathlib import Path

from pydantic import BaseModel

from tar_toolkit.text import decode
from tarloop import Settings, UsageError

from ..reading import records
from ..task import Criterion, Files, Rubric, Solution, Task, Words
from .data import Place

HOME = (
    "https://raw.githubusercontent.com/peng-weihan/SWE-QA-Bench"
    "/d7bf283d65f4bbdc86ead92fc130eee4986355f0"
)
_PINS = "repo_commit.txt"
# The data has no rubric. With these weights, an answer needs the first and two of the others.
_RUBRIC = Rubric(
    criteria=(
        Criterion(text="Reaches the same conclusion as the reference answer.", weight=2),
        Criterion(text="Explains the main steps or reasons that the reference answer gives."),
        Criterion(text="Names the central files, classes or functions of the reference answer."),
        Criterion(text="Says nothing of the code that the reference answer contradicts."),
    )
)


class Question(BaseModel):
    question: Words
    answer: Words


def load(argument: str, settings: Settings) -> Iterator[Task]:
    """The projects take turns, so that the first few tasks are a mix."""
    place = Place.parse(argument, HOME, settings)
    pins = _pins(place)
    place.allow(pins)
    if place.is_file:
        files: dict[str, Path | None] = {place.path.stem: place.path}
        if place.path.stem not in pins:
            raise UsageError(f"{_PINS} names no repository {place.path.stem!r}.")
    else:
        files = {n: place.find(f"Benchmark/{n}.jsonl", f"{n}.jsonl") for n in place.chosen(pins)}
    projects = (_tasks(name, file, pins[name]) for name, file in files.items() if file)
    yield from filter(None, chain.from_iterable(zip_longest(*projects)))


def _pins(place: Place) -> dict[str, Files]:
    near = (folder / _PINS for folder in place.path.absolute().parents[:2])
    path = (
        next(filter(Path.is_file, near), None)
        if place.is_file
        else place.find(_PINS, f"../{_PINS}")
    )
    if not path:
        raise UsageError(f"{place.location} needs a {_PINS}, with a URL and a commit on each line.")
    pins = {}
    for number, line in enumerate(decode(path.read_bytes()).splitlines(), 1):
        if words := line.strip().rsplit(None, 1):
            if len(words) != 2:
                raise UsageError(f"{path}:{number} needs a URL and a commit.")
            pins[Path(words[0]).name.removesuffix(".git")] = Files(git=words[0], commit=words[1])
    return pins


def _tasks(name: str, file: Path, codebase: Files) -> Iterator[Task]:
    for number, row in enumerate(records(file, Question.model_validate), 1):
        yield Task(
            id=f"swe-qa/{name}/{number}",
            source="swe-qa",
            description=f"{row.question}\n\nAnswer from this project's code. Change no file.",
            category="architecture",
            language="python",
            codebase=codebase,
            solution=Solution(answer=row.answer),
            rubric=_RUBRIC,
        )
