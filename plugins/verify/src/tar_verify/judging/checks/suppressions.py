"""The comments that a change adds to silence checkers, and the files without them."""

import re
from collections import Counter
from dataclasses import dataclass

from tar_toolkit.diagnostics import Diagnostic
from tar_toolkit.languages import language_of
from tar_toolkit.snapshots import mode_of

from ..bench import Bench
from ..change import Version


@dataclass(frozen=True)
class Bare:
    """The final files, less some new comments."""

    version: Version
    lines: dict[str, set[int]]
    """By path, where the comments were."""
    whole_files: bool
    """Whether each silences a whole file."""

    def hid(self, error: Diagnostic) -> bool:
        """Whether a comment may have hidden this error, and its removal did not cause it."""
        lines = self.lines.get(error.path)
        return lines is not None and not (self.whole_files and error.line in lines)


def bare_versions(bench: Bench) -> list[Bare]:
    """One without the new comments for whole files, and one without the others. It blocks."""
    change, found = bench.change, []
    for whole_files in (True, False):
        contents, lines = {}, {}
        for path in filter(language_of, filter(change.now.files.__contains__, change.paths)):
            conventions, text = bench.packs.of(path), change.new(path)
            mark = conventions.file_silencer if whole_files else conventions.silencer
            marks = _new_marks(mark, change.old(path), text) if mark else []
            if marks and not whole_files and conventions.file_silencer:
                wide = [one.span() for one in conventions.file_silencer.finditer(text)]
                marks = [m for m in marks if not any(a <= m.start() < b for a, b in wide)]
            if marks:
                lines[path] = {text.count("\n", 0, one.start()) + 1 for one in marks}
                mode = mode_of(change.now.files[path])
                contents[path] = change.snapshots.keep(mode, _without(marks, text).encode())
        if contents:
            found.append(Bare(change.version(change.now.with_files(contents)), lines, whole_files))
    return found


def _new_marks(mark: re.Pattern[str], old: str, new: str) -> list[re.Match[str]]:
    """A comment stays old when its line is respelled: only more of the same words are new."""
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


def _without(marks: list[re.Match[str]], text: str) -> str:
    """No line moves."""
    parts, at = list[str](), 0
    for one in marks:
        if one.start() >= at:
            parts += text[at : one.start()].rstrip(" \t"), "\n" * one[0].count("\n")
            at = one.end()
    return "".join([*parts, text[at:]])
