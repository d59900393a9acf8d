"""Takes the simple commands out of a project's scripts."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from .known import Script

_MAX_LINE = 4_000
_ASSIGNMENT = re.compile(r"""^\s*(?:export +)?(\w+)=(?:"([^"$`]*)"|'([^']*)'|([^\s"'$`]*))\s*$""")
_OWN_ARGUMENTS = re.compile(r'"?\$\{?[@*]\}?"?')
_INNER = re.compile(r"[$<]\(([^()]*)\)|`([^`]*)`")
_REDIRECTION = re.compile(r"\s\d?>>?&?\s*[\w/.-]+")
_KEYWORDS = ("if", "then", "else", "do", "!", "time", "exec", "env")
_FORGIVING = (["true"], [":"], ["echo"], ["exit", "0"])


@dataclass(frozen=True)
class Step:
    """One program with its arguments. A part that could not be worked out keeps its `$`."""

    words: list[str]
    folder: str
    variables: tuple[tuple[str, str], ...]
    may_fail: bool


def steps(script: Script) -> Iterator[Step]:
    """Those of a script, and of the substitutions in it."""
    values: dict[str, str] = {}
    folder = script.folder
    for whole in re.sub(r"\\\n\s*", " ", script.text).split("\n"):
        line = _REDIRECTION.sub("", _OWN_ARGUMENTS.sub("", whole[:_MAX_LINE]))
        if assigned := _ASSIGNMENT.match(line):
            values[assigned[1]] = assigned[2] or assigned[3] or assigned[4] or ""
            continue
        line = re.sub(r"\$\{?(\w+)\}?", lambda name: values.get(name[1], name[0]), line)
        inner = [first or second for first, second in _INNER.findall(line)]
        for text in (*inner, _INNER.sub("$unknown", line[:_MAX_LINE])):
            commands = _commands(text)
            for at, (words, ending) in enumerate(commands):
                variables = []
                while words and (words[0] in _KEYWORDS or re.match(r"\w+=", words[0])):
                    name, equals, value = words.pop(0).partition("=")
                    variables += [(name, value)] * bool(equals)
                if words[:1] == ["cd"]:
                    folder = posixpath.normpath(posixpath.join(folder, *words[1:2]))
                elif words:
                    after = commands[at + 1][0] if ending == "||" else []
                    forgiven = any(after[: len(one)] == one for one in _FORGIVING)
                    yield Step(words, folder, tuple(variables), forgiven)


def _commands(line: str) -> list[tuple[list[str], str]]:
    """The words of each command, and the operator that ends it."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|()")
    lexer.whitespace_split = True
    commands: list[tuple[list[str], str]] = []
    words: list[str] = []
    try:
        for word in lexer:
            if word and not word.strip(";&|()"):
                commands.append((words, word))
                words = []
            else:
                words.append(word)
    except ValueError:
        return []
    return [*commands, (words, "")]
