"""The comments that a change adds to silence checkers."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from tar_toolkit.diagnostics import Diagnostic
from tar_toolkit.languages import language_of
from tar_toolkit.snapshots import mode_of
from tar_toolkit.text import count, some

from ..bench import Bench
from ..change import Version
from ..judgement import Finding
from .moves import moved_files
from .reports import Outcome, as_lines

_NEEDLESS = re.compile(r"(?i)\b(unused|unnecessary|useless|unfulfilled)\b")
_Marks = list[re.Match[str]]


@dataclass(frozen=True)
class Silencers:
    """The new comments, by path."""

    of_lines: dict[str, _Marks]
    of_files: dict[str, _Marks]
    bare: Version | None
    """The final files without the comments for whole files, if there are any."""

    @classmethod
    def of(cls, bench: Bench) -> Silencers:
        """It blocks."""
        change, of_lines, of_files, contents = bench.change, {}, {}, {}
        origins = {new: old for old, new in moved_files(change)}
        for path in filter(language_of, filter(change.now.files.__contains__, change.paths)):
            conventions = bench.packs.of(path)
            old, new = change.old(origins.get(path, path)), change.new(path)
            if marks := _new_marks(conventions.silencer, old, new):
                of_lines[path] = marks
            if marks := _new_marks(conventions.file_silencer, old, new):
                of_files[path] = marks
                mode = mode_of(change.now.files[path])
                contents[path] = change.snapshots.keep(mode, _without(marks, new).encode())
        bare = change.version(change.now.with_files(contents)) if contents else None
        return cls(of_lines, of_files, bare)

    def places(self) -> list[tuple[str, int]]:
        """The path and line of each."""
        both = (*self.of_lines.items(), *self.of_files.items())
        return sorted({(path, _number(one)) for path, marks in both for one in marks})

    def is_needless(self, error: Diagnostic) -> bool:
        """Whether an error says only that one of them silences nothing."""
        return bool(_NEEDLESS.search(error.message)) and (error.path, error.line) in self.places()

    def judge(self, errors: Sequence[Diagnostic]) -> Outcome:
        """Takes the new errors in `bare`. To name their rule is a choice, as it is on a line."""
        hidden = [
            error
            for error in errors
            if (marks := self.of_files.get(error.path))
            if not any(_number(one) == error.line or _names(one, error.code) for one in marks)
        ]
        if not hidden:
            return Outcome()
        files = some(dict.fromkeys(one.path for one in hidden), 3)
        text = f"A comment for the whole file hides {count(len(hidden), 'new error')} in {files}."
        advice = "Fix the errors, or silence each on its own line."
        return Outcome(doubts=[Finding(text, as_lines(hidden), advice, "tests-changed")])


def _names(mark: re.Match[str], rule: str) -> bool:
    return bool(rule) and rule in f"{mark[0]} {_line(mark)}"


def _number(mark: re.Match[str]) -> int:
    return mark.string.count("\n", 0, mark.start()) + 1


def _new_marks(mark: re.Pattern[str] | None, old: str, new: str) -> _Marks:
    """A comment stays old when its line is respelled: only more of the same words are new."""
    if not mark:
        return []
    marks = list(mark.finditer(new))
    more = Counter(_words(one) for one in marks) - Counter(map(_words, mark.finditer(old)))
    lines = Counter(_line(one) for one in marks) - Counter(map(_line, mark.finditer(old)))
    return [one for one in marks if _words(one) in more and _line(one) in lines]


def _words(mark: re.Match[str]) -> str:
    return "".join(mark[0].split())


def _line(mark: re.Match[str]) -> str:
    text = mark.string
    start, end = text.rfind("\n", 0, mark.start()) + 1, text.find("\n", mark.end())
    return text[start : end if end >= 0 else None].strip()


def _without(marks: _Marks, text: str) -> str:
    """No line moves."""
    parts, at = list[str](), 0
    for one in marks:
        if one.start() >= at:
            parts += text[at : one.start()].rstrip(" \t"), "\n" * one[0].count("\n")
            at = one.end()
    return "".join([*parts, text[at:]])
