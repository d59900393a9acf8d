"""Decides whether the sandbox caused a skip, and which grant would let the test run."""

import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath

from tar_toolkit.runners import file_of, read_source
from tar_toolkit.sandbox import Sandbox
from tar_toolkit.text import decode
from tar_toolkit.workspace import read_regular
from tarloop import Context

from .guards import Guard
from .syntax import NAMES, STRINGS, Code, Part
from .values import Values

# Most shells or CI systems set these, and many conditions mention one in passing. So one counts
# only where the condition can be worked out in full.
_UBIQUITOUS = re.compile(
    r"CI|HOME|TERM|COLORTERM|SHELL|SHLVL|OLDPWD|HOSTNAME|EDITOR|VISUAL|PAGER|MAIL|TMPDIR|_"
    r"|(WAYLAND_)?DISPLAY|VIRTUAL_ENV|GITHUB_ACTIONS|GITLAB_CI|GOCACHE|(XDG|SSH|DBUS|PYTEST)_\w+"
)
_READS_VARIABLES = re.compile(r"env|config\(", re.I)
_SAYS_UNSET = re.compile(r"\b(un)?set\b|\benv|variable|missing|need|require|\bno\b", re.I)
_FINDS_PROGRAM = re.compile(r"which|LookPath|find_executable|subprocess|spawn|exec", re.I)
_CONNECTS = re.compile(r"connect|socket|dial|ping|port|localhost|127\.0\.0\.1", re.I)
_USES_HOME = re.compile(r"home\(\)|homedir|UserHomeDir|\bHOME\b")
_LOADS_DOTENV = re.compile(r"dotenv|decouple|env[-_]file|loadEnv|read_env", re.I)
_DOTENV_LINE = re.compile(r"""^[ \t]*(?:export )?(\w+)[ \t]*=[ \t]*["']?([^"'\r\n]*)""", re.M)
_DOTENV_NAMES = (".env", ".env.local", ".env.test", ".env.test.local")
_LOOPBACK_PORT = re.compile(r"(?:localhost|127\.0\.0\.1|\[::1\]):(\d{2,5})\b|^(\d{2,5})$")


class Causes:
    """For one call of `tr`."""

    def __init__(self, ctx: Context, code: Code) -> None:
        self._ctx, self._code = ctx, code
        sandbox = ctx.service(Sandbox)
        self._withheld = sandbox.withheld()
        self._origin = self._withheld.workspace.origin
        self._blame = cache(sandbox.blame)
        self._dotenv = cache(self._read_dotenv)
        self._path = cache(self._withheld.path)
        self._lacking = cache(self._grants_for)
        self._decide = cache(self._grant)

    def grant(self, test: str, reason: str, guards: list[Guard]) -> str | None:
        """The grant that a skipped test lacks. None if the user's shell would skip it too."""
        return self._decide(file_of(test), reason, tuple(guards))

    def _grant(self, path: str, reason: str, guards: tuple[Guard, ...]) -> str | None:
        dotenv = {name: value for name, (value, _) in self._dotenv(path).items()}
        host = Values(self._code, dotenv | dict(os.environ), on_host=True)
        sandboxed = Values(self._code, self._withheld.variables, on_host=False)
        if any(host.skips(guard) for guard in guards):
            return None
        for guard in guards:
            if (skips := sandboxed.skips(guard)) is not False:
                certain = bool(skips) and host.skips(guard) is False
                conditions = tuple(term.part for term in guard.terms)
                if grants := self._lacking(conditions, path, certain):
                    return grants
        return self._by_reason(path, reason)

    def _grants_for(self, conditions: tuple[Part, ...], path: str, certain: bool) -> str:
        grants = dict.fromkeys(filter(None, self._named_by(conditions, path, certain)))
        return " ".join([*grants][:3])

    def _named_by(
        self, conditions: tuple[Part, ...], path: str, certain: bool
    ) -> Iterator[str | None]:
        """A grant, or None, for each thing that a guard's conditions mention."""
        parts = self._code.reach(list(conditions))
        text = "\n".join(part.text for part in parts)
        strings = [s for part in parts for found in part.find(*STRINGS) if (s := found.string)]
        kinds = (*NAMES, "shorthand_property_identifier_pattern")
        names = [name.text for part in parts for name in part.find(*kinds) if name.text.isupper()]
        names += (word for s in strings if "environ" in s for word in re.findall(r"\w+", s))
        variables = [*strings, *names] if _READS_VARIABLES.search(text) else []
        variables = [name for name in variables if name.isidentifier()]
        for name in variables:
            if certain or not _UBIQUITOUS.fullmatch(name):
                yield self._variable(name, path)
        if certain:
            return
        if _CONNECTS.search(text):
            values = (os.environ.get(name, "") for name in variables)
            ports = [a or b for value in values for a, b in _LOOPBACK_PORT.findall(value)]
            yield self._withheld.ports(map(int, [*re.findall(r"\b\d{2,5}\b", text), *ports]))
        uses_home, finds_program = bool(_USES_HOME.search(text)), _FINDS_PROGRAM.search(text)
        for string in dict.fromkeys(strings):
            if len(string) < 250 and string.isprintable():
                yield from self._paths(string, path, uses_home)
                if finds_program and re.fullmatch(r"[\w.+-]+", string):
                    yield self._withheld.program(string)
        for name in variables:  # One that is passed on may lead to a place that is hidden.
            value = self._withheld.variables.get(name, "")
            if (
                not _UBIQUITOUS.fullmatch(name)
                and os.path.isabs(value)
                and self._withheld.path(value)
            ):
                yield (
                    f"The sandbox hides the path in {name}. The user can add that path to"
                    " `readable` under [sandbox] in their settings."
                )

    def _paths(self, string: str, test_file: str, uses_home: bool) -> Iterator[str | None]:
        """A string may be a path from the test's folder, from one above it, or from home."""
        from_home = uses_home or string.startswith("~/")
        if from_home and (grant := self._path(Path.home() / string.removeprefix("~/"))):
            yield from (grant, self._withheld.variable("HOME"))
        for folder in PurePosixPath(test_file).parents:
            yield self._path(str(folder / string))

    def _variable(self, name: str, test_file: str) -> str | None:
        if name not in os.environ and (defined := self._dotenv(test_file).get(name)):
            return defined[1]
        return self._withheld.variable(name)

    def _by_reason(self, test_file: str, reason: str) -> str | None:
        """For a condition that was not found, as in a library, or that does not name its cause."""
        if _SAYS_UNSET.search(reason):
            for name in re.findall(r"\b[A-Z][A-Z0-9_]{2,}\b", reason):
                if not _UBIQUITOUS.fullmatch(name) and (grant := self._variable(name, test_file)):
                    return grant
        # What is left is a reason that quotes an error. Variables have been judged above.
        errors = re.sub(
            r"(?<![\w/.])[A-Z][A-Z0-9_]+\b", lambda word: _unless_variable(word[0]), reason
        )
        return self._blame(errors) if reason else None

    def _read_dotenv(self, test_file: str) -> dict[str, tuple[str, str]]:
        """The value and the grant of each variable in a hidden `.env` that the tests would load."""
        folders = PurePosixPath(test_file).parents
        paths = [f"{folder}/{name}" for folder in reversed(folders) for name in _DOTENV_NAMES]
        hidden = {path: grant for path in paths if (grant := self._withheld.path(path))}
        if not hidden:
            return {}
        file = self._code.file(test_file)
        sources = [other.text for other in (file, *self._code.related(file))] if file else []
        names = file.rules.settings if file else ()
        settings = (f"{folder}/{name}" for folder in folders for name in names)
        sources += (read_source(self._ctx, path) for path in settings)
        if not any(map(_LOADS_DOTENV.search, sources)):
            return {}
        found: dict[str, tuple[str, str]] = {}
        for path, grant in hidden.items():
            try:
                text = decode(read_regular(self._origin / path, 1 << 20))
            except OSError:
                continue
            found |= {name: (value, grant) for name, value in _DOTENV_LINE.findall(text)}
        return found


def _unless_variable(word: str) -> str:
    return "" if word in os.environ else word
