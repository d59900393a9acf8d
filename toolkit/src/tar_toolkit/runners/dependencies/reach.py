"""Which tests the changed files can reach. In doubt, more."""

import stat
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from posixpath import basename, dirname, join, normpath

from ...languages import installed, language_of, matches
from ...snapshots import mode_of
from ...workspace import Changes
from ..ids import file_of, within
from .edits import Edit, compare
from .names import Names
from .outline import words_in
from .reached import CHANGED, ENTERED, FAILED, NEAR, USED, Everything, Reached
from .record import Record
from .sources import Recorded, Sources
from .state import State

_PROSE = (
    *("*.md", "*.rst", "*.adoc", "README*", "LICEN[SC]E*", "COPYING*", "NOTICE*", "AUTHORS*"),
    *("CHANGE*", "HISTORY*", "NEWS*", "CONTRIBUT*", "CITATION*", "CODEOWNERS", "*.log"),
)
_ASIDE = (
    *("/.*", "/doc/", "/docs/", "/website/", "/site/", "/example/", "/examples/", "/bench/"),
    *("/benchmarks/", "/changelog*/", "/changes/", "/news*/", "/htmlcov/", "/mkdocs.yml"),
)
"""What a project keeps beside its code. A test depends on it only if it was seen to."""

Files = Mapping[str, str]


class Reach:
    """Looks at changes, and fills `reached`. Its methods block."""

    def __init__(self, sources: Sources, record: Record, now: Files) -> None:
        self.reached = Reached(record)
        self._sources, self._record, self._now = sources, record, now
        self._recorded = Recorded(sources, record)
        self._names = Names(self.reached, sources, self._recorded, now)
        self._state = State(self.reached, self._recorded)
        self._languages = {name for suite in record.suites for name in suite.languages}
        self._edited: dict[str, None] = {}

    @contextmanager
    def _going_on(self) -> Iterator[None]:
        """The other changes still tell which tests are likely to fail."""
        try:
            yield
        except Everything as reason:
            self.reached.everything = self.reached.everything or str(reason)

    def since(self, older: Files) -> None:
        """Take in what differs between these files and the present ones."""
        for path in Changes.between(older, self._now).paths:
            with self._going_on():
                self._changed(path, older)

    def ignored(self, paths: Collection[str]) -> None:
        """Take in ignored files that were added, changed or removed."""
        for path in paths:
            with self._going_on():
                self._read(path, is_listed=True)
                try:
                    if self._is_setting(path) or self.reached.running(path):
                        raise Everything
                    self._other(path)
                except Everything:
                    raise Everything(f"an ignored file has changed: {path}") from None

    def finish(self) -> None:
        """Add the tests that run whatever changed."""
        record, reached = self._record, self.reached
        reached.add_suites([n for n, suite in enumerate(record.suites) if not suite.languages])
        reached.rank(record.failing, FAILED)
        for test in record.failing | record.due:
            with self._going_on():
                if "::" in test:
                    reached.tests.update([test] * (test in record.tests))
                elif test in self._now and not self._may_hold_tests(test):
                    raise Everything(f"{test} failed, and any test may depend on it")
                elif test in self._now or test in record.tests:
                    reached.add_file(test)
        for path in self._edited if not reached.everything else ():
            with self._going_on():
                self._load_once(path)
        if reached.tests or reached.files:  # They must find what they find in a whole run.
            reached.tests |= record.leaving

    def _changed(self, path: str, older: Files) -> None:
        before, after = older.get(path), self._now.get(path)
        self._read(path, is_listed=not (before and after), older=older)
        if path in self._record.by_file and after and not language_of(path):
            self.reached.add_file(path, CHANGED)
        pack = language_of(path)
        if is_source := bool(pack and pack.name in self._languages):
            self._source(path, before, after)
        is_same = not is_source and self._is_same_for_tests(path, before, after)
        if self._is_setting(path) and not is_same:
            raise Everything(f"{path} has changed, which decides how the tests run")
        if any(content and stat.S_ISLNK(mode_of(content)) for content in (before, after)):
            raise Everything(f"the link {path} has changed")
        if link := next((link for link, target in self._links if within(path, target)), None):
            raise Everything(f"the tests may use {path} through the link {link}")
        if not is_source:
            self._other(path, is_same)

    def _is_same_for_tests(self, path: str, before: str | None, after: str | None) -> bool:
        """Whether a pack knows that only a test that reads the file can tell the change."""
        old, new = self._sources.text(before), self._sources.text(after)
        if old is None or new is None:
            return False
        known = (self._sources.rules_of(name).for_tests for name in self._languages)
        parts = ((part_of(path, old), part_of(path, new)) for part_of in known if part_of)
        return any(one is not None and one == other for one, other in parts)

    def _is_setting(self, path: str) -> bool:
        packs = installed()
        if any(matches(path, pack.test_settings) for pack in packs) or path == "tarloop.toml":
            return True
        return any(basename(path) in pack.manifests for pack in packs) and not self._is_aside(path)

    @cached_property
    def _links(self) -> list[tuple[str, str]]:
        """The links through which the tests came to a file, each with its target."""
        links = (path for path, content in self._now.items() if content.startswith("120"))
        return [
            (link, normpath(join(dirname(link), target.decode(errors="replace"))))
            for link in links
            if any(within(path, link) for path in self._record.packed)
            and (target := self._sources.text(self._now[link]))
        ]

    def _read(self, path: str, is_listed: bool, older: Files | None = None) -> None:
        """Whatever a file is, it reaches the tests that read it or that were not observed."""
        reached = self.reached
        reached.tests |= self._record.unseen
        reached.add(reached.reading(path), ENTERED)
        while is_listed and path:
            path = dirname(path)
            reached.add(reached.reading(f"{path or '.'}/") | reached.reading(path), USED)
            # The folders above list something else only if this one came or went.
            prefix = f"{path}/"
            is_listed = older is None or not all(
                any(name.startswith(prefix) for name in files) for files in (older, self._now)
            )

    def _is_aside(self, path: str) -> bool:
        """Whether it lies in a folder such as that of the docs, in which no code ran."""
        for suite in self._record.suites:
            inner = path if suite.name == "." else path.removeprefix(f"{suite.name}/")
            if matches(inner, _ASIDE):
                top = path.removesuffix(inner) + inner.partition("/")[0]
                return not any(within(ran, top) for ran in self._recorded.texts)
        return matches(path, _ASIDE)

    def _other(self, path: str, is_same: bool = False) -> None:
        """A file that is no source of an observed language."""
        record, reached = self._record, self.reached
        reached.add_suites([n for n, suite in enumerate(record.suites) if not suite.knows_reads])
        reached.add(reached.running(path), ENTERED)
        is_prose = matches(basename(path), _PROSE) and not language_of(path)
        if path in self._now and path not in record.files and self._is_like_a_test(path):
            raise Everything(f"{path} is new, and may hold tests")
        # Compiled code reads files unseen, and is built from others.
        if not (is_same or is_prose or path in record.packed or self._is_aside(path)):
            raise Everything(f"any test may depend on {path}")

    def _is_like_a_test(self, path: str) -> bool:
        suffix = path[path.rfind(".") :]
        return any(file.endswith(suffix) for file in self._record.by_file if "." in file)

    def _source(self, path: str, before: str | None, after: str | None) -> None:
        reached, sources = self.reached, self._sources
        rules, runner = sources.rules(path), sources.runner(path)
        assert runner
        old, new = sources.outline(path, before), sources.outline(path, after)
        edit = compare(old, new) if old and new else None
        is_inert = edit is not None and not edit.bodies and not edit.changes_declarations
        is_test = runner.is_test_file(path)
        if after and (is_test or not is_inert):
            self._own_tests(path, before, after, is_test)
        if is_inert:
            return
        is_test = is_test and (path in self._record.by_file or path in reached.files)
        if not before and not is_test and (rules.is_compiled or not self._is_aside(path)):
            reached.suspect(reached.running(path), ENTERED)
            raise Everything(f"{path} is new")
        if not reached.running(path):
            if rules.is_compiled and not reached.reading(path):
                raise Everything(f"{path} may be built for any test")
            if not is_test or not rules.is_compiled:
                return
        self._edited.update(dict.fromkeys([path] if after else []))
        self._code(path, edit, is_test)

    def _may_hold_tests(self, path: str) -> bool:
        runner = self._sources.runner(path)
        has_others = any(test != path for test in self._record.by_file.get(path, ()))
        return has_others or bool(runner and runner.is_test_file(path))

    def _own_tests(self, path: str, before: str | None, after: str, is_test: bool) -> None:
        """Run the tests that a changed file has, or may have gained."""
        record, sources = self._record, self._sources
        if path in record.by_file:
            self.reached.add_file(path, CHANGED)
            return
        runner = sources.runner(path)
        pattern = runner and runner.defines_test if is_test else sources.rules(path).inline_test
        old, new = ((sources.text(c) or b"").decode(errors="replace") for c in (before, after))
        if is_test and not pattern:
            raise Everything(f"{path} may hold new tests")
        if not pattern or not pattern.search(new):
            return
        if not is_test:
            if not pattern.search(old) and self._has_inline_tests:
                raise Everything(f"{path} may hold new tests")
        elif self.reached.running(path) or not pattern.search(old):
            # The project's settings may keep its runner out of a folder that has no known test.
            if all(dirname(file) != dirname(path) for file in record.by_file):
                raise Everything(f"{path} may hold new tests")
            self.reached.add_file(path, CHANGED)

    @cached_property
    def _has_inline_tests(self) -> bool:
        runners = ((file, self._sources.runner(file)) for file in self._record.by_file)
        return any(
            runner and (self._sources.rules(file).is_compiled or not runner.is_test_file(file))
            for file, runner in runners
        )

    def _code(self, path: str, edit: Edit | None, is_test: bool) -> None:
        """A source that the tests loaded. Without `edit`, any of it may have changed."""
        reached, recorded = self.reached, self._recorded.outline(path)
        if edit and recorded:
            keys = {*edit.bodies, *edit.heads, *(part.key for part in edit.removed)}
            for key in keys & recorded.functions.keys():
                reached.add(reached.entering(path, [recorded.functions[key]]), ENTERED)
            if edit.changes_declarations:
                lines = {*edit.old.source.splitlines()} ^ {*edit.new.source.splitlines()}
                names = words_in(b" ".join(lines)) & {
                    part.name for part in edit.new.others.values()
                }
                users = (part for name in names for part in recorded.mentioning(name))
                reached.suspect(reached.entering(path, users), USED)
        if not (edit and recorded) or edit.changes_declarations:
            reached.suspect(reached.running(path), NEAR)
        if reached.everything:
            return
        has_names = self._sources.rules(path).names is not None
        if edit and recorded and not is_test:
            self._state.follow(path, edit)
        if edit and recorded and not edit.changes_declarations:
            return
        if has_names and is_test:
            self._names.follow_test_file(path)
        elif has_names and edit and recorded:
            self._names.follow(path, edit)
        else:
            self._names.all_that_loaded(path)

    def _load_once(self, path: str) -> None:
        """Have some test load or build an edited file, which may be all that it takes to fail."""
        reached, record = self.reached, self._record
        units = reached.running(path) or reached.reading(path)
        users = record.tests_of([unit for unit in units if not record.units[unit].is_shared])
        if self._sources.rules(path).is_compiled:  # A compiler is strictest with what it tests.
            users = users or record.tests_of(units)
            users = {test for test in users if dirname(file_of(test)) == dirname(path)} or users
        if path in reached.files or not users.isdisjoint(reached.tests):
            return
        if users:
            reached.tests.add(min(users, key=lambda test: (reached.seconds(test), test)))
        else:
            self._names.all_that_loaded(path)
