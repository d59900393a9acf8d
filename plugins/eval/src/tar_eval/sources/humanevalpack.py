"""HumanEvalPack (Muennighoff et al., OctoPack; MIT), which extends OpenAI's HumanEval."""

from collections.abc import Iterator
from itertools import chain, zip_longest

from pydantic import BaseModel, Field

from tarloop import Settings, UsageError

from ..reading import records
from ..task import Category, Environment, Files, Solution, Task
from .data import Place
from .harnesses import GO, JAVASCRIPT, PYTHON, Harness

OCTOPACK = (
    "https://raw.githubusercontent.com/bigcode-project/octopack"
    "/e17a8f6470264286bc6a52eb8263582083bf3bf6"
)
_PUBLISHED = "evaluation/create/humaneval-x/data/{}/data/humanevalpack.jsonl"
_FOLDERS = {"python": "python", "javascript": "js", "go": "go"}
_LANGUAGES: dict[str, tuple[str, Harness]] = {
    "Python": ("python", PYTHON),
    "JavaScript": ("javascript", JAVASCRIPT),
    "Go": ("go", GO),
}
_ASKED: dict[Category, str] = {
    "generation": "Implement `{name}` in {file}, as its documentation there describes.",
    "repair": "`{name}` in {file} has a bug. Fix it, so that it does what its documentation says.",
}


class Problem(BaseModel):
    task_id: str = Field(pattern=r"^(Python|JavaScript|Go)/\d+$")
    entry_point: str
    prompt: str
    canonical_solution: str
    buggy_solution: str
    test: str
    example_test: str = ""


def load(argument: str, settings: Settings) -> Iterator[Task]:
    """The languages take turns, so that the first few tasks are a mix."""
    place = Place.parse(argument, OCTOPACK, settings)
    place.allow([*_FOLDERS, *_ASKED])
    languages, categories = place.chosen(_FOLDERS), place.chosen(_ASKED)
    names = [_FOLDERS[language] for language in languages]
    found = (place.find(_PUBLISHED.format(name), f"{name}.jsonl") for name in names)
    if not (files := [place.path] if place.is_file else list(filter(None, found))):
        raise UsageError(f"{place.location} holds none of {'.jsonl, '.join(names)}.jsonl.")
    for problem in chain.from_iterable(
        zip_longest(*(records(file, Problem.model_validate) for file in files))
    ):
        for category in _ASKED:
            if problem and category in categories:
                task = _task(problem, category)
                if task.language in languages:
                    yield task


def _task(problem: Problem, category: Category) -> Task:
    language, harness = _LANGUAGES[problem.task_id.partition("/")[0]]
    file, prompt = harness.source_file, problem.prompt
    body = harness.stub if category == "generation" else problem.buggy_solution
    files = harness.project | {file: harness.source(prompt + body)}
    if problem.example_test.strip():
        files[harness.test_file] = harness.test(problem.example_test, prompt)[0]
    reference = problem.canonical_solution
    if problem.task_id == "Go/95":  # It stops at a map's second key, and Go's order is random.
        reference = reference.replace("\n        } else {\n            break\n", "\n")
    needs_md5 = "require('js-md5')" in reference
    return Task(
        id=f"humanevalpack/{category}/{problem.task_id}",
        source="humanevalpack",
        description=_ASKED[category].format(name=problem.entry_point, file=file),
        category=category,
        language=language,
        codebase=Files(files=files),
        environment=Environment(npm=("js-md5@0.8.3",) if needs_md5 else ()),
        relevant=(file,),
        solution=Solution(files={file: harness.source(prompt + reference)}),
        verification=harness.verification(problem.test, prompt),
    )
