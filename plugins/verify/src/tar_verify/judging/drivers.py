"""The files that a project's own test and check commands run."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping

from pydantic import ConfigDict

from tarloop import Section, Settings

from ..settings import VerifySettings
from . import names

_RECIPES = {
    "make": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile", "Justfile", ".justfile"),
}
_STEP_END = re.compile(r"[;&|\n]+")
_WORD = re.compile(r"[\w./-]+")


class _TestCommands(Section):
    """The keys of the table `[tr]` that hold commands."""

    model_config = ConfigDict(extra="ignore")
    table = "tr"
    from_workspace = frozenset({"command", "projects"})

    command: str | None = None
    projects: dict[str, dict[str, object]] = {}  # noqa: RUF012


def run_by_own_commands(settings: Settings, files: Mapping[str, str]) -> set[str]:
    """The scripts and makefiles that the commands under `[tr]` and `[verify] checks` may run."""
    table = settings.section(_TestCommands)
    commands = {folder: str(one.get("command", "")) for folder, one in table.projects.items()}
    pairs = [(".", table.command or ""), *commands.items()]
    pairs += ((".", check) for check in settings.section(VerifySettings).checks)
    return {path for folder, command in pairs for path in run_by(command, files, folder)}


def run_by(command: str, files: Mapping[str, str], folder: str = ".") -> Iterator[str]:
    """The script that each step of a command runs, and those in the recipe of a `make` target."""
    for words in _steps(command):
        yield from _script(words, files, folder)
        for program in _RECIPES.keys() & set(words):
            for recipes in _present(_RECIPES[program], files, folder):
                yield recipes
                for target in words:
                    rule = rf"^{re.escape(target)}\s*:.*\n((?:[ \t].*\n?)*)"
                    for step in _steps("\n".join(re.findall(rule, files[recipes], re.M))):
                        yield from _script(step, files, folder)


def _steps(command: str) -> list[list[str]]:
    return [_WORD.findall(step) for step in _STEP_END.split(command)]


def _script(words: list[str], files: Mapping[str, str], folder: str) -> list[str]:
    """The one source file that a step names. A step that names several builds or checks them."""
    named = [path for path in _present(words, files, folder) if names.is_code(path, files[path])]
    is_run = _present(words[:1], files, folder) or (
        len(named) == 1 and not names.needs_compiler(named[0])
    )
    return named[:1] if is_run else []


def _present(words: Iterable[str], files: Mapping[str, str], folder: str) -> list[str]:
    paths = (posixpath.normpath(f"{folder}/{word}") for word in words)
    return [path for path in paths if path in files]
