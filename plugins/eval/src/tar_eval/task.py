"""The task format."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    StringConstraints,
    model_validator,
)

from tar_toolkit import languages

from .packs import installers

TASK_FORMAT = 1
MAX_PATH_BYTES, MAX_NAME_BYTES, MAX_DEPTH = 2048, 255, 100
MAX_TABLE_DEPTH = 10

Category = Literal["generation", "repair", "architecture"]
Difficulty = Literal["easy", "medium", "hard", "unrated"]
STORED_LANGUAGES = ("python", "javascript", "typescript", "go")
"""Format 1 has always had these, so a task that names one loads even without its pack."""


def is_plain(path: str) -> bool:
    """Whether a path is relative, stays in its folder, keeps out of `.git` and can be made."""
    names = (data := path.lower().encode(errors="replace")).split(b"/")
    return (
        len(data) <= MAX_PATH_BYTES
        and len(names) <= MAX_DEPTH
        and max(map(len, names)) <= MAX_NAME_BYTES
        and b"\0" not in data
        and {b"", b".", b"..", b".git"}.isdisjoint(names)
    )


def _plain(path: str) -> str:
    if not is_plain(path := path.removeprefix("./")):
        raise ValueError(
            f"{path[:200]!r} is not a plain relative path, within the limits of "
            f"{MAX_DEPTH} levels, {MAX_NAME_BYTES} bytes for a name and {MAX_PATH_BYTES:,} in all"
        )
    return path


def _worded(text: str) -> str:
    if not text.encode().strip():
        raise ValueError("it is blank")
    return text


def _shallow(table: dict[str, Any]) -> dict[str, Any]:
    level: list[Any] = [table]
    for _ in range(MAX_TABLE_DEPTH + 1):
        inner = (part.values() if isinstance(part, dict) else part for part in level)
        level = [part for parts in inner for part in parts if isinstance(part, dict | list)]
    if level:
        raise ValueError(f"it is nested past the limit of {MAX_TABLE_DEPTH} levels")
    return table


Relative = Annotated[str, AfterValidator(_plain)]
Words = Annotated[str, AfterValidator(_worded)]


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True, defer_build=True)


class Files(Part):
    """Files from a folder or a commit, then a patch, then inline ones on top."""

    folder: Path | None = None
    """From the task's file. Ignored and secret files are left out."""
    git: str | None = None
    """A repository's URL or folder."""
    commit: str | None = None
    paths: tuple[Relative, ...] = ()
    """Take only these of the commit's files. One that it lacks is deleted."""
    patch: str | None = None
    """A git diff against the codebase."""
    files: dict[Relative, str] = Field(default_factory=dict)
    delete: tuple[Relative, ...] = ()

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if bool(self.git) != bool(self.commit):
            raise ValueError("give git and commit together")
        if self.git and self.folder:
            raise ValueError("give git or folder, not both")
        if self.paths and not self.git:
            raise ValueError("paths needs git and commit")
        return self


class Solution(Files):
    """What the reference changes in the codebase, and what it answers."""

    answer: str = ""


class Verification(Files):
    """Hidden tests: files that are laid over the answer, and which of them must pass."""

    select: tuple[str, ...] = ()
    """What `tr` runs. By default, everything."""
    must_pass: tuple[str, ...] = ()
    """Test ids as `tr` gives them. By default, every test that is selected."""
    editable: tuple[Relative, ...] = ()
    """Tests or settings that the task is about, so that changes to them count."""
    timeout_s: PositiveFloat = 120
    validated: bool = False
    """The tests are known to fail without a change, so that is not tried before each evaluation."""


class Criterion(Part):
    text: Words
    weight: PositiveFloat = 1


class Rubric(Part):
    """What a judge model looks for in an answer."""

    criteria: tuple[Criterion, ...] = Field(min_length=1)
    threshold: float = Field(default=0.7, gt=0, le=1)
    """The share of the weight that a correct answer meets."""


class Environment(Part):
    """What the codebase needs besides its language's toolchain.

    Any other key is that of a language pack that installs packages, and lists them.
    """

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, tuple[str, ...]]

    python: tuple[str, ...] = ()
    """Requirements."""
    npm: tuple[str, ...] = ()
    """Packages, as `name@version`."""
    tr: Annotated[dict[str, Any], AfterValidator(_shallow)] = Field(default_factory=dict)
    """The table `[tr]` of the settings, such as a test command."""

    def packages(self) -> dict[str, tuple[str, ...]]:
        """The lists of packages that are not empty, by key."""
        return {key: listed for key, listed in self if key != "tr" and listed}

    @model_validator(mode="after")
    def _known_keys(self) -> Self:
        for key in self.model_extra or ():
            if key not in installers():
                raise ValueError(f"no installed language pack installs packages for {key[:40]!r}")
        return self


class Task(Part):
    """With neither `verification` nor `rubric`, a task is run and not scored."""

    format: Literal[1] = 1
    id: Annotated[str, StringConstraints(pattern=r"^\S(.*\S)?$", max_length=200)]
    description: Words
    category: Category
    difficulty: Difficulty = "unrated"
    language: Annotated[str, StringConstraints(pattern=r"^[\w+#.-]{1,40}$")]
    """A language pack's name or dialect. With a test command in `environment`, any name."""
    codebase: Files = Field(default_factory=Files)
    environment: Environment = Field(default_factory=Environment)
    relevant: tuple[Relative, ...] = ()
    """The files that a strategy without tools is shown. By default, all that fit."""
    solution: Solution = Field(default_factory=Solution)
    verification: Verification | None = None
    rubric: Rubric | None = None
    source: str = ""
    """The set that it belongs to."""
    cannot_run: str = ""
    """Why it cannot run, if that is known. It is then named in the report, and not tried."""

    @model_validator(mode="after")
    def _one_way_to_score(self) -> Self:
        if self.verification and self.rubric:
            raise ValueError("give verification or rubric, not both")
        return self

    @model_validator(mode="after")
    def _known_language(self) -> Self:
        is_known = self.language in STORED_LANGUAGES or languages.named(self.language)
        if not (is_known or self.environment.tr.get("command")):
            raise ValueError(
                f"no installed pack has the language {self.language!r}. Install one, or give "
                f"environment.tr.command. Installed: {languages.titles()}"
            )
        return self
