"""Turns a project's own recipe for its tests into what we run."""

import os
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from posixpath import basename

from .declared import Read, Recipe, recipes

_UNRESOLVED = re.compile(r"[$`{]")
_INSTALLED = re.compile(r"\{env_?site_?packages_?dir\}/([\w/.]+)")
_ASSIGNMENT = re.compile(r"[A-Z_][A-Z0-9_]*=")
_LEADS_UP = re.compile(
    r"uv|poetry|pdm|pipenv|hatch|run|env|exec|time|coverage|python[\d.]*|-.*|[A-Z_][A-Z0-9_]*=.*"
)
_SCRIPT = re.compile(r"(.*/)?(manage\.py|run_?tests?\.py|tests?\.py)|(\./)?tests?/\w+\.py")
# These change how pytest reports, how fast it is or when it stops, and not which tests pass.
_DROPPED = re.compile(
    r"-[vqsxl]+|-r\w+|-n\w+|--(no-cov\S*|cov-(branch|append)|verbose|quiet|exitfirst|showlocals|lf"
    r"|ff|last-failed|failed-first|pdb|no-header)"
)
_DROPPED_WITH_VALUE = re.compile(
    r"-[nr]|--(cov(-[\w-]+)?|numprocesses|maxprocesses|dist|junit-?xml|tb|color|durations|basetemp"
    r"|maxfail|html|capture)"
)
_TAKES_PATH = ("-c", "-p", "-k", "-m", "--ignore", "--deselect", "--rootdir", "--confcutdir")
_NOT_FOR_TESTS = re.compile(r"COV|PIP_|UV_|VIRTUAL|PYTHON(DONTWRITE|PYCACHE)|PATH$|HOME$|PREFIX$")
_OWN_RUNNERS = ("runtests.py", "run_tests.py", "tests/runtests.py")


@dataclass(frozen=True)
class PytestCall:
    options: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()


@dataclass
class Declared:
    """How a project says that its tests are run. It is empty if it does not say."""

    source: str = ""
    variables: dict[str, str] = field(default_factory=dict)
    pytest: list[PytestCall] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)
    """For the shell: those that start another runner than pytest."""
    left_out: list[str] = field(default_factory=list)
    """The recipe's other commands that may run tests."""
    unread: str = ""
    """A file with a recipe that we could not follow."""

    @property
    def script(self) -> str:
        """The `commands` as one, with the variables. Our reporters stay on PYTHONPATH."""
        exports = (
            f"export {name}={shlex.quote(value)}" + ':"$PYTHONPATH"' * (name == "PYTHONPATH")
            for name, value in self.variables.items()
        )
        return " && ".join([*exports, *self.commands])


def declared_in(root: Path, read: Read) -> Declared:
    """The first recipe that starts a runner in a way that we can follow in full."""
    unread = ""
    for recipe in recipes(read):
        if found := _follow(root, recipe):
            return found
        unread = unread or recipe.source
    scripts = [name for name in _OWN_RUNNERS if (root / name).is_file()][:1]
    return Declared("".join(scripts), commands=[f"python {s}" for s in scripts], unread=unread)


def _follow(root: Path, recipe: Recipe) -> Declared | None:
    found, variables = Declared(recipe.source), dict(recipe.variables)
    for line in recipe.lines:
        folder = recipe.folder
        for words in _commands(line):
            if words[0] == "cd":
                folder = os.path.join(folder, *words[1:2])
            if (start := _runner_at(words)) is None:
                found.left_out += [" ".join(words)] if _may_test(words) else []
                continue
            variables.update(w.partition("=")[::2] for w in words[:start] if _ASSIGNMENT.match(w))
            if basename(words[start]) in ("pytest", "py.test"):
                call = _pytest_call(root, words[start + 1 :])
                if not call or os.path.normpath(folder) != ".":
                    return None
                found.pytest += [call] if call not in found.pytest else []
            elif any(map(_UNRESOLVED.search, (folder, *words[start:]))):
                return None
            else:
                found.commands.append(f"(cd {shlex.quote(folder)} && {_python(words[start:])})")
    found.left_out += found.commands if found.pytest else []
    found.variables = {
        name: value
        for name, value in variables.items()
        if name.isidentifier() and isinstance(value, str)
        if not (_NOT_FOR_TESTS.match(name) or _UNRESOLVED.search(value))
    }
    return found if found.pytest or found.commands else None


def _commands(line: str) -> list[list[str]]:
    lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|<>")
    lexer.whitespace_split = True
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word and not word.strip(";&|<>"):
                commands.append([])
            else:
                commands[-1].append(word)
    except ValueError:
        return []
    return [words for words in commands if words]


def _may_test(words: list[str]) -> bool:
    is_chore = not {"install", "echo", "rm", "cd", "export", "sync", "report"}.isdisjoint(words)
    return not is_chore and any(re.search(r"(doc|\b)test\b(?!/)", word) for word in words)


def _runner_at(words: list[str]) -> int | None:
    """Where a test runner is named, after whatever only starts or measures it."""
    for at, word in enumerate(words):
        name, before, after = basename(word), words[at - 1] if at else "", words[at + 1 :]
        if name in ("pytest", "py.test", "unittest") and before not in ("--with", "--group"):
            return at
        if name in ("django", "django-admin", "manage.py"):
            return at if "test" in after else None
        if _SCRIPT.fullmatch(word) or (before == "-m" and re.fullmatch(r"tests?(\.\w+)?", word)):
            return at
        is_value = before.startswith("-") and before != "-m" and "=" not in before
        if not (_LEADS_UP.fullmatch(word) or _LEADS_UP.fullmatch(name) or is_value):
            return None
    return None


def _python(words: list[str]) -> str:
    program = "django" if basename(words[0]) == "django-admin" else words[0]
    start = ["python", program] if program.endswith(".py") else ["python", "-m", program]
    # A pattern in a path is left for the shell, and the value of an option is not.
    rest = (w if re.fullmatch(r"[\w.]+/[\w./*]+", w) else shlex.quote(w) for w in words[1:])
    return " ".join([shlex.join(start), *rest])


def _pytest_call(root: Path, words: list[str]) -> PytestCall | None:
    options, paths = list[str](), list[str]()
    for before, word in zip(["", *words], words, strict=False):
        is_dropped_value = _DROPPED_WITH_VALUE.fullmatch(before) and not _DROPPED.fullmatch(before)
        if not word or word == "--" or (is_dropped_value and not word.startswith("-")):
            continue
        if _DROPPED.fullmatch(word) or _DROPPED_WITH_VALUE.fullmatch(word.partition("=")[0]):
            continue
        if installed := _INSTALLED.fullmatch(word):  # tox tests the copy, and we its sources.
            word = (
                f"src/{installed[1]}"
                if os.path.exists(root / "src" / installed[1])
                else installed[1]
            )
        if _UNRESOLVED.search(word) or word == "--pyargs":
            return None
        if before not in _TAKES_PATH and os.path.exists(root / word.partition("::")[0]):
            paths.append(word)
        elif word.startswith("-") or (before.startswith("-") and options[-1:] == [before]):
            options.append(word)
        else:
            return None
    return PytestCall(tuple(options), tuple(paths))
