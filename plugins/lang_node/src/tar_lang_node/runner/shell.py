"""Splits the scripts of a package.json into commands. Words keep their quotes, for the shell."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import count

MAX_COMMANDS = 1000
MAX_DEPTH = 50
_WORD = r"""(?:'[^']*+'|"(?:\\.|[^"\\])*+"|\$\([^)]*+\)|`[^`]*+`|\\.|[^\s&|;<>()])++"""
_TOKEN = re.compile(rf"\d?[<>]++&?\s*+{_WORD}|(?P<word>{_WORD})|(?P<end>[&|;\n()]+)", re.S)
_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_RUN_MANY = ("run-s", "run-p", "npm-run-all", "concurrently")
_SAYS_NOTHING = ("run", "run-script", "-s", "--silent", "--if-present")
# pnpm takes a pattern for the names of scripts. One that could take long to match is left to it.
_SIMPLE_PATTERN = re.compile(r"/([\w^$:.-]*(?:\.[*+])?[\w$:-]*)/")
ASSIGNMENT = re.compile(r"""["']?[A-Za-z_]\w*=""")

Words = list[str]


class Verbatim(str):
    """A word that the shell must not read."""


class Whole(str):
    """A script that is more than a chain of commands, and so is left to the shell in one piece."""


def for_shell(words: Words) -> list[str]:
    """A command line. Paths stay arguments of their own, which a sandbox can point at its copy."""
    numbers = count(1)
    script = (f'"${{{next(numbers)}}}"' if isinstance(w, Verbatim) else w for w in words)
    return ["/bin/sh", "-c", " ".join(script), "sh", *(w for w in words if isinstance(w, Verbatim))]


def plain(word: str) -> str:
    """A word without its quotes."""
    with suppress(ValueError):
        return " ".join(shlex.split(word))
    return word


def commands_of(name: str, scripts: dict[str, str]) -> list[Words]:
    """What `npm run NAME` runs, with the scripts that it calls written out."""
    found: list[Words] = []
    budget = iter(range(MAX_COMMANDS))

    def visit(name: str, before: Words, after: Words, callers: tuple[str, ...]) -> None:
        for part in (f"pre{name}", name, f"post{name}"):
            line = scripts.get(part, "")
            if not _is_chain(line):
                found.append([*before, Whole(" ".join([line, *(after if part == name else [])]))])
                continue
            commands = list(_split(line))
            for words in commands:
                if next(budget, None) is None or len(callers) > MAX_DEPTH:
                    limits = f"{MAX_COMMANDS:,} commands or {MAX_DEPTH} levels"
                    raise ValueError(f"its scripts come to more than {limits}")
                words = before + words + (after if part == name and words is commands[-1] else [])
                variables, called, arguments = _calls(words, scripts)
                if any(earlier[0] == "cd" for earlier in commands):  # They are another package's.
                    called = []
                if called and {name, *callers}.isdisjoint(called):
                    for script in called:
                        visit(script, variables, arguments, (name, *callers))
                else:
                    found.append(words)

    visit(name, [], [], ())
    return found


def _is_chain(line: str) -> bool:
    """Whether it is only commands joined by `&&`, with no pipe, redirection, loop or condition."""
    marks = "".join(token["end"] or "<" for token in _TOKEN.finditer(line) if not token["word"])
    return not re.sub(r"&&|[()]", "", marks)


def _split(line: str) -> Iterator[Words]:
    words: Words = []
    for token in _TOKEN.finditer(line + ";"):
        if token["word"]:
            words.append(token["word"])
        elif token["end"]:
            if words:
                yield words
            words = []
            yield from ([mark] for mark in token["end"] if mark in "()")


def _calls(words: Words, scripts: dict[str, str]) -> tuple[Words, list[str], Words]:
    """The variables that a command sets, the scripts that it calls, and their arguments."""
    starts = (*_MANAGERS, *_RUN_MANY, "node")
    at = next((at for at, word in enumerate(words) if word in starts), len(words))
    variables = [word for word in words[:at] if ASSIGNMENT.match(word)]
    if {*words[:at]} - {*variables, "cross-env", "env"}:  # Such as c8, which must stay around it.
        return [], [], []
    program, *rest = [word for word in words[at:] if word not in _SAYS_NOTHING] or [""]
    if program == "pnpm" and len(rest) == 1 and (by := _SIMPLE_PATTERN.fullmatch(plain(rest[0]))):
        with suppress(re.error):
            return variables, [name for name in scripts if re.search(by[1], name[:200])], []
    if program in _RUN_MANY:
        called = []
        for word in (plain(word) for word in rest if not word.startswith("-")):
            name = re.sub(r"^(npm|pnpm|yarn)(:| run | )", "", word)
            pattern = re.escape(name).replace(r"\*\*", ".+").replace(r"\*", "[^:]+")
            if not (fitting := [script for script in scripts if re.fullmatch(pattern, script)]):
                return [], [], []
            called += fitting
        return variables, called, []
    if program == "node":
        rest = rest[1:] if rest[:1] == ["--run"] else []
    elsewhere = any(
        re.match(r"--(workspace|prefix|filter|recursive)|-(ws?|r|F)$", word) for word in rest
    )
    if rest and plain(rest[0]) in scripts and not elsewhere:
        return variables, [plain(rest[0])], [word for word in rest[1:] if word != "--"]
    return [], [], []
