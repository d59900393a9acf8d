"""The table `[tr]` of the settings."""

from typing import Annotated, ClassVar

from pydantic import AfterValidator, BaseModel, ConfigDict, field_validator, model_validator

from tar_toolkit.languages import installed
from tar_toolkit.text import os_text
from tarloop import Section, log

Folder = Annotated[str, AfterValidator(os_text)]


class Command(BaseModel):
    """A project's own test command, for the shell."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    command: str
    label_root: Folder = "."
    """The folder that `{labels}` are counted from."""


class TrSettings(Section):
    table: ClassVar[str] = "tr"
    from_workspace: ClassVar[frozenset[str]] = frozenset(
        {"command", "label_root", "projects", "languages", "ignore", "warm"}
    )

    command: str | None = None
    """Runs the tests of the whole workspace, apart from those of `projects`."""
    label_root: Folder = "."
    projects: dict[Folder, Command] = {}  # noqa: RUF012
    """Commands for single folders."""
    languages: tuple[str, ...] | None = None
    """The packs whose tests run. By default, all that are installed."""
    ignore: tuple[Folder, ...] = ()
    """Projects, by folder, that run only when selected."""

    @field_validator("languages")
    @classmethod
    def _warn_of_missing(cls, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        for name in set(names or ()) - {pack.name for pack in installed()}:
            log("warning", f"[tr] languages names {name!r}, but no such pack is installed.")
        return names

    @model_validator(mode="before")
    @classmethod
    def _without_warm(cls, values: dict[str, object]) -> dict[str, object]:
        """Settings files that were written for 0.1.0 may hold this key."""
        if "warm" in values:
            log("warning", "[tr] warm has no effect, as each run is a new process. Remove it.")
        return {key: value for key, value in values.items() if key != "warm"}
