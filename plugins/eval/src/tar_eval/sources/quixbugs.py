"""QuixBugs (Lin, Koppel, Chen and Solar-Lezama; MIT), as OctoPack publishes its Python half."""

from collections.abc import Iterator

from pydantic import BaseModel

from tarloop import Settings, UsageError

from ..reading import records
from ..task import Files, Solution, Task
from .data import Place
from .harnesses import PYTHON
from .humanevalpack import OCTOPACK

_NAME = "quixbugs_python.jsonl"


class Program(BaseModel):
    name: str
    docstring: str
    buggy_program: str
    solution: str
    tests: str


def load(argument: str, settings: Settings) -> Iterator[Task]:
    place = Place.parse(argument, OCTOPACK, settings)
    place.allow(())
    published = f"evaluation/other/QuixBugs/{_NAME}"
    if not (path := place.path if place.is_file else place.find(published, _NAME, "python.jsonl")):
        raise UsageError(f"{place.location} holds neither {_NAME} nor python.jsonl.")
    file = PYTHON.source_file
    for program in records(path, Program.model_validate):
        before, after = (
            PYTHON.source(f"{program.docstring}\n\n{code}")
            for code in (program.buggy_program, program.solution)
        )
        yield Task(
            id=f"quixbugs/{program.name}",
            source="quixbugs",
            description=f"`{program.name}` in {file} has a bug on one line. Fix it, so that it"
            " does what the file's docstring says.",
            category="repair",
            language="python",
            codebase=Files(files={file: before}),
            relevant=(file,),
            solution=Solution(files={file: after}),
            verification=PYTHON.verification(program.tests, after),
        )
