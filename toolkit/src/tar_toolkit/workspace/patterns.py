"""Patterns in the syntax of .gitignore, matched one folder at a time.

Going down into a folder uses up the first part of each pattern that fits its name. So an entry
costs one match of its bare name, however many patterns and ignore files lie above it.
"""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase, translate
from functools import cached_property, lru_cache
from typing import NamedTuple

_CLASSES = {"alpha": "a-zA-Z", "digit": "0-9", "alnum": "a-zA-Z0-9", "upper": "A-Z", "lower": "a-z"}
_MAX_REMEMBERED = 1_000


def fits_any(path: str, globs: Iterable[str]) -> bool:
    """Whether a path, or a folder above it, fits a glob from the settings. `*` matches `/` too."""
    return any(fnmatchcase(path, g) or fnmatchcase(path, f"{g.rstrip('/')}/*") for g in globs)


class _Rule(NamedTuple):
    parts: tuple[str, ...]
    negated: bool
    folders_only: bool
    label: str


def _parse(line: str, label: str) -> _Rule | None:
    bare = line.rstrip(" ")
    line = line[: len(bare) + 1] if bare.endswith("\\") else bare
    negated = line.startswith("!")
    body = line.removeprefix("!").removesuffix("/")
    if not body or line.startswith("#"):
        return None
    parts = body.removeprefix("/").split("/") if "/" in body else ["**", body]
    if parts[-1] == "**":
        parts.append("*")
    return _Rule(tuple(map(_as_glob, parts)), negated, line.endswith("/"), label)


def _as_glob(part: str) -> str:
    """A part as fnmatch reads it."""
    part = re.sub(r"\[:(\w+):\]", lambda m: _CLASSES.get(m[1], m[0]), part).replace("[^", "[!")
    return re.sub(r"\\(.)", lambda m: f"[{m[1]}]" if m[1] in "*?[" else m[1], part)


class _Names:
    """Tells quickly whether a name fits any of some globs. Most need no regular expression."""

    def __init__(self, globs: set[str]) -> None:
        self._exact = {glob for glob in globs if _is_plain(glob)}
        self._ends = tuple(glob[1:] for glob in globs if glob[:1] == "*" and _is_plain(glob[1:]))
        rest = globs - self._exact - {f"*{end}" for end in self._ends}
        self._rest = re.compile("|".join(map(translate, rest)) or "(?!)").match
        self._missed: set[str] = set()

    def among(self, names: list[str]) -> list[str]:
        if self._missed.issuperset(names):  # Folders tend to repeat each other's names.
            return []
        exact, ends, rest = self._exact, self._ends, self._rest
        found = [name for name in names if name in exact or name.endswith(ends) or rest(name)]
        if not found and len(self._missed) < _MAX_REMEMBERED:
            self._missed.update(names[:_MAX_REMEMBERED])
        return found


def _is_plain(glob: str) -> bool:
    return "*" not in glob and "?" not in glob and "[" not in glob


@lru_cache(maxsize=4096)
def _glob(part: str) -> _Names:
    return _Names({part})


class Patterns:
    """The patterns that hold for the entries of one folder. The last one that fits decides."""

    def __init__(self, rules: tuple[_Rule, ...] = ()) -> None:
        self._rules = rules
        # `**` may stand for no folder at all, so such a rule also holds without it.
        self._open = [form for rule in rules for form in _forms(rule)]
        self._last = [rule for rule in reversed(self._open) if len(rule.parts) == 1]
        self._ends = _Names({rule.parts[0] for rule in self._last})
        self._ways = _Names({r.parts[0] for r in self._open if r.parts[1:]} - {"**"})

    def plus(self, text: str, label: str = "") -> Patterns:
        """These patterns, and then the lines of an ignore file in this folder, under a label."""
        lines = text.replace("\r\n", "\n").split("\n")
        return _made(self._rules + tuple(rule for line in lines if (rule := _parse(line, label))))

    def candidates(self, names: list[str]) -> list[str]:
        """The names that `fits` may be true of."""
        return self._ends.among(names)

    def fits(self, name: str, is_folder: bool) -> bool:
        """Whether an entry of this folder is matched, and not let off by a later `!` pattern."""
        return self.label_of(name, is_folder) is not None

    def label_of(self, name: str, is_folder: bool) -> str | None:
        """The label of the pattern by which an entry fits, or None if it does not."""
        if self._ends.among([name]):
            for rule in self._last:
                if (is_folder or not rule.folders_only) and _glob(rule.parts[0]).among([name]):
                    return None if rule.negated else rule.label
        return None

    def inside(self, name: str) -> Patterns:
        """The patterns that hold in a subfolder."""
        return self._inside(name) if self._ways.among([name]) else self._anywhere

    @cached_property
    def _anywhere(self) -> Patterns:
        return _made(tuple(rule for rule in self._open if rule.parts[0] == "**"))

    def _inside(self, name: str) -> Patterns:
        rules = []
        for rule in self._open:
            if rule.parts[0] == "**":
                rules.append(rule)
            elif rule.parts[1:] and _glob(rule.parts[0]).among([name]):
                rules.append(rule._replace(parts=rule.parts[1:]))
        return _made(tuple(rules))


def _forms(rule: _Rule) -> list[_Rule]:
    forms = [rule]
    while forms[-1].parts[0] == "**":
        forms.append(rule._replace(parts=forms[-1].parts[1:]))
    return forms


def _made(rules: tuple[_Rule, ...]) -> Patterns:
    return _shared(tuple(dict.fromkeys(reversed(rules)))[::-1])  # Of equal rules, the last counts.


_shared = lru_cache(maxsize=1024)(Patterns)
NO_PATTERNS = Patterns()
