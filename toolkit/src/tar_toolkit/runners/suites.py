"""A suite: the tests of one project that one command runs."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ..projects import Project
from .ids import within

_SAMPLE = re.compile(
    r"(^|/)_*(examples?|samples?|demos?|docs?|tests?|testdata|fixtures?|templates?|vendor"
    r"|third_party|bench(es|marks?)?|playgrounds?|fuzz|[^/]*\{\{[^/]*)_*/"
)


@dataclass
class Suite:
    """The tests of one project. A pack may subclass it, to keep what it has read."""

    name: str
    """Its folder, relative to the workspace."""
    root: Path
    language: str | None
    """The pack's name. None for a command from the settings, which may run any language."""
    files: list[str] = field(default_factory=list)
    """Its files that are named like tests, relative to the workspace."""
    command: str | None = None
    """The shell command that runs it, if `run_command` is to."""
    label_root: str = "."
    """The folder that the command's `{labels}` are counted from."""
    optional: bool = False
    """Whether it runs only when selected."""
    left_to_outer: bool = False
    """Whether the command of the suite around it decides if its tests are part of a full run."""
    nested: list[str] = field(default_factory=list)
    """Folders in it whose tests are another suite's. `tr` fills this in."""

    @property
    def key(self) -> str:
        """What tells it from every other suite of the workspace."""
        return f"{self.language or 'command'}:{self.name}"

    @property
    def project(self) -> Project:
        """For `Toolchains.find`."""
        return Project(self.language or "", self.root, self.name)


def innermost[AnySuite: Suite](suites: Iterable[AnySuite], path: str) -> AnySuite | None:
    """Of the suites whose folder holds a path, the one that lies deepest."""
    holders = (suite for suite in suites if within(path, suite.name))
    return max(holders, key=lambda suite: len(suite.root.parts), default=None)


def is_sample(path: str) -> bool:
    """Whether a project in this folder is there to be shown, measured or tested on."""
    return bool(_SAMPLE.search(path + "/"))
