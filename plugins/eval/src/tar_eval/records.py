"""One line of results: a run, and its score."""

import hashlib
import re
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

from tarloop import Outcome, Usage

from .analysis.conduct import Conduct
from .task import Category, Difficulty, Task

RESULTS_FORMAT = 1


class Cell(NamedTuple):
    """What has exactly one result. A strategy that uses no model has the model "" and seed 0."""

    task: str
    strategy: str
    model: str = ""
    seed: int = 0

    @property
    def digest(self) -> str:
        return hashlib.sha256(repr(tuple(self)).encode()).hexdigest()[:12]

    @property
    def name(self) -> str:
        """For its files."""
        readable = re.sub(r"[^A-Za-z0-9_-]+", "_", f"{self.task[:60]}-{self.strategy}")
        return f"{readable}-{self.digest}"


class Record(BaseModel):
    format: Literal[1] = 1
    task: str
    strategy: str
    model: str = ""
    seed: int = 0
    source: str = ""
    category: Category
    difficulty: Difficulty
    language: str

    status: Literal["correct", "wrong", "unscored", "error", "skipped"] = "error"
    reason: str = ""
    scored_by: Literal["tests", "rubric"] | None = None
    judge: str = ""
    judge_usage: Usage = Field(default_factory=Usage)
    dropped: tuple[str, ...] = ()
    """Changed tests and settings, which did not count."""
    key: str = ""
    """A digest of what decided the score."""

    question: str = ""
    """A digest of what the model could see. Empty unless the attempt ran to its end."""
    answer: str = ""
    changed: tuple[str, ...] = ()
    outcome: Outcome | None = None
    claimed: bool = False
    usage: Usage = Field(default_factory=Usage)
    seconds: float = 0
    conduct: Conduct = Field(default_factory=Conduct)

    @classmethod
    def blank(cls, task: Task, cell: Cell, **values: object) -> Record:
        about = task.model_dump(include={"source", "category", "difficulty", "language"})
        return cls.model_validate(cell._asdict() | about | values)

    @property
    def cell(self) -> Cell:
        return Cell(self.task, self.strategy, self.model, self.seed)

    @property
    def scored(self) -> bool:
        return self.status in ("correct", "wrong")
