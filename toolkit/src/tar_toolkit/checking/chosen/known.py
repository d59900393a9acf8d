"""What a pack knows of a checker, and what a project says about running it."""

import posixpath
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from ...diagnostics import Check
from ...languages import Language
from ..readers import ReportedProblem

_GLOB = re.compile(r"[^/]*([*?\[{]|\.\.\.$).*")


@dataclass(frozen=True, kw_only=True, eq=False)
class KnownChecker:
    """A checker that projects may choose. A pack lists them as its `Checkers.known`."""

    name: str
    """For results."""
    command: str
    """The words by which a project starts it: its program, and any subcommand."""
    check: Check
    suffixes: tuple[str, ...]
    """The endings of the files that it reads."""
    per_file: bool = False
    """Whether it judges each file by itself, and takes files as arguments."""
    formats: bool = False
    """Whether it is a formatter, which says nothing of what code does."""
    settings: tuple[str, ...] = ()
    """The files that show that a project uses it. `NAME TEXT` is a file that holds this text."""
    arguments: str = ""
    """What it is given in a project that has settings for it, but no command."""
    hooks: Mapping[str, str] = field(default_factory=dict)
    """The ids of its hooks for pre-commit, each with the arguments that it has by default."""
    actions: tuple[str, ...] = ()
    """The GitHub actions that run it, with their input `args`."""
    leading: str = ""
    """Arguments that go before the project's."""
    trailing: str = ""
    """Those that go after. They make it change nothing, and print what can be read. `{cache}`
    stands for a folder that lasts, and is emptied if a file's size and time could mislead."""
    cache_variable: str = ""
    """The variable that moves its cache, if that would give one copy's paths in another."""
    with_files: str = ""
    """Those that it needs when it is given single files, such as to heed its exclusions."""
    hook_takes_files: bool = False
    """Whether its hook gives it files, although it does not judge each by itself."""
    dropped: str = ""
    """A pattern for the project's options that clash with those, such as its output's format."""
    valued: str = ""
    """A pattern for the options whose value is the next word, if that is dropped or is a path."""
    rewrites: str = ""
    """A pattern for the arguments with which it fixes files, and so is not meant as a check."""
    no_check: str = ""
    """A pattern for the arguments with which it checks nothing, or never fails."""
    compiles: str | None = None
    """A pattern for all of the arguments with which it does just what `cc` does."""
    stops_at: str | None = None
    """A pattern for the codes of the errors after which it leaves other files unchecked."""
    expands_globs: bool = False
    """Whether it does so itself, as otherwise the shell would."""
    lists: bool = False
    """Whether its findings count although it exits with 0."""
    may_stand_in: bool = False
    """Whether a copy from outside the project's environment works as well."""
    line: str = ""
    """A pattern for one finding in its output, with the group `path` and any of `line`, `column`,
    `severity`, `code` and `message`. By default, lines of `path:line:column: message` are read."""
    read: Callable[[str], Iterable[ReportedProblem]] | None = None
    """Reads a format of its own from standard output. It raises `ValueError` if it cannot."""


@dataclass(frozen=True)
class Script:
    """Shell commands that a project keeps, such as a recipe of its Makefile."""

    source: str
    """The file that holds them."""
    text: str
    folder: str = "."
    """Where they run, from the workspace's root."""


@dataclass(frozen=True)
class ProjectCheck:
    """One checker, as a project runs it."""

    pack: Language
    checker: KnownChecker
    folder: str
    """Where it runs, from the workspace's root."""
    arguments: tuple[str, ...]
    source: str = field(compare=False)
    """The file that says so."""
    enforced: bool = True
    """False if the project only has settings for it, or only fixes files with it."""
    variables: tuple[tuple[str, str], ...] = ()
    files: tuple[tuple[str, str], ...] = ()
    """For a hook that is given files: patterns that each must fit, and must not."""
    version: str = ""
    """The version that a hook or an action installs for itself."""

    @property
    def name(self) -> str:
        """The checker's name."""
        return self.checker.name

    @property
    def command(self) -> str:
        """The command, as the project has it."""
        return " ".join(filter(None, (self.checker.command, shlex.join(self.arguments))))

    @property
    def is_compiler(self) -> bool:
        """Whether it does just what `cc` does."""
        pattern = self.checker.compiles
        return pattern is not None and bool(re.fullmatch(pattern, " ".join(self.arguments)))

    def inside(self, path: str) -> str | None:
        """A path of the workspace from the check's folder, or None if it lies elsewhere."""
        if self.folder == ".":
            return path
        return path[len(self.folder) + 1 :] if path.startswith(f"{self.folder}/") else None

    def may_read(self, path: str) -> bool:
        """Whether a file is of its kind and in its folder, and its hook lets the file through."""
        inner = self.inside(path)
        return (
            inner is not None
            and path.endswith(self.checker.suffixes)
            and all(
                re.search(wanted, inner) and not re.search(unwanted, inner)
                for wanted, unwanted in self.files
            )
        )

    def split(self, exists: Callable[[str], bool]) -> tuple[list[str], list[str]]:
        """The options, and the files and folders that the other arguments reach at most."""
        options, targets, previous = [], [], ""
        for word in self.arguments:
            is_value = bool(previous) and re.fullmatch(self.checker.valued, previous)
            base = posixpath.normpath(f"{self.folder}/{_GLOB.sub('', word)}")
            if word.startswith(("-", "!")) or is_value or not exists(base):
                options.append(word)
            else:
                targets.append(base)
            previous = word
        return options, targets
