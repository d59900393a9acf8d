"""The stored versions of the sources, each parsed once."""

from functools import cached_property

from tarloop import CannotCheck, Context

from ...languages import language_of
from ...snapshots import Snapshots
from ...syntax import syntax_of, whole_word
from ..runner import Runner, Runners
from .outline import Outline
from .record import Record
from .rules import ChangeRules


class Sources:
    """Its methods block."""

    def __init__(self, ctx: Context) -> None:
        self._snapshots, self._runners = ctx.service(Snapshots), ctx.service(Runners)
        self._texts: dict[str, bytes | None] = {}
        self._outlines: dict[tuple[str, str], Outline | None] = {}

    def runner(self, path: str) -> Runner | None:
        """The runner of the language in which a file is written."""
        pack = language_of(path)
        return self._runners.of(pack.name) if pack else None

    def rules(self, path: str) -> ChangeRules:
        """Those of a file's language."""
        pack = language_of(path)
        return self.rules_of(pack.name) if pack else ChangeRules()

    def rules_of(self, language: str) -> ChangeRules:
        """Those of a pack."""
        return self._runners.of(language).change_rules or ChangeRules()

    def text(self, content: str | None) -> bytes | None:
        """The bytes with a content id, or None if no copy was kept."""
        if content and content not in self._texts:
            self._texts[content] = self._snapshots.find(content)
        return self._texts[content] if content else None

    def outline(self, path: str, content: str | None) -> Outline | None:
        """None if the version is lost, or if its grammar does not understand all of it."""
        if not content:
            return None
        if (path, content) not in self._outlines:
            text, syntax = self.text(content), syntax_of(path)
            try:
                made = syntax and text is not None and Outline(text, syntax, self.rules(path))
            except CannotCheck:
                made = None
            self._outlines[path, content] = made if made and made.is_whole else None
        return self._outlines[path, content]


class Recorded:
    """The sources that the tests ran or read, as they were when the record was made."""

    def __init__(self, sources: Sources, record: Record) -> None:
        self._sources, self._record = sources, record

    @cached_property
    def texts(self) -> dict[str, bytes | None]:
        """None for one of which no copy was kept."""
        files = self._record.files
        known = (path for path in self._record.packed if path in files and language_of(path))
        return {path: self._sources.text(files[path]) for path in known}

    def having(self, name: str) -> list[str]:
        """Those that may have a name anywhere in their text."""
        search = whole_word(name).search
        return [path for path, text in self.texts.items() if text is None or search(text)]

    def outline(self, path: str) -> Outline | None:
        """As `Sources.outline`."""
        return self._sources.outline(path, self._record.files.get(path))

    def is_test(self, path: str) -> bool:
        """Whether a source is named like a test, and has tests."""
        runner = self._sources.runner(path)
        return path in self._record.by_file and bool(runner and runner.is_test_file(path))

    def defining(self, name: str) -> list[str]:
        """Those, other than test files, that may define a name."""
        return [
            path
            for path in self.having(name)
            if not self.is_test(path)
            and (syntax := syntax_of(path))
            and syntax.may_define(self.texts[path] or b"", name)
        ]
