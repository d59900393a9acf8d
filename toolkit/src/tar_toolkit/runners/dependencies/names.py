"""Follows a changed declaration, by its name, to the tests that can notice."""

import re
from collections.abc import Iterable, Mapping
from posixpath import basename, dirname

from ...languages import language_of
from ...syntax import whole_word
from .edits import Edit
from .outline import Outline, Part, words_in
from .reached import USED, Everything, Reached
from .rules import NameRules
from .sources import Recorded, Sources


class Names:
    """Each method adds to `reached`, or raises `Everything`."""

    def __init__(
        self, reached: Reached, sources: Sources, recorded: Recorded, now: Mapping[str, str]
    ) -> None:
        self._reached, self._sources, self._recorded, self._now = reached, sources, recorded, now
        self._record = reached.record
        self._followed: set[tuple[str, str]] = set()

    def all_that_loaded(self, path: str) -> None:
        """What a file does when it is loaded may have changed."""
        reached, record = self._reached, self._record
        units = reached.running(path)
        if not self._sources.rules(path).names:
            reached.add(units | reached.reading(path))
        elif self._recorded.is_test(path):
            self.follow_test_file(path)
        else:  # Only the first test to need a module is seen to load it.
            reached.add_suites({record.tests[test] for test in record.tests_of(units)})
        if len(reached.tests) == len(record.tests):
            raise Everything(f"the change reaches what {path} does when it is loaded")

    def follow_test_file(self, path: str) -> None:
        """It reaches its own tests, and those that use its code."""
        if not self._is_first("tests", path):
            return
        reached, record = self._reached, self._record
        reached.add([unit for unit in reached.running(path) if not record.units[unit].is_shared])
        if path in self._now:
            reached.add_file(path)
        stem, outline = self._module(path), self._recorded.outline(path)
        takes_all = re.compile(rb"\b%b\b[^\n]*\*" % re.escape(stem.encode()))
        for other in self._recorded.having(stem):
            user = self._recorded.outline(other) if other != path else None
            if user and outline:
                origins = " ".join(origin for _, origin in user.bindings).encode()
                words = words_in(user.code)
                is_named = stem in words_in(origins) | words and words & outline.top_names
                if not (is_named or takes_all.search(user.code)):
                    continue
            if other != path:
                self.all_that_loaded(other)

    def follow(self, path: str, edit: Edit) -> None:
        """Follow all but the bodies of an edit to a source that is no test file."""
        old, new = edit.old, edit.new
        rules = new.rules.names
        assert rules
        decorated = (
            *(
                old.decorators(old.functions[k]) + new.decorators(new.functions[k])
                for k in edit.heads
            ),
            *map(new.decorators, edit.added),
            *map(old.decorators, edit.removed),
        )
        top = [part for part in (*edit.added, *edit.removed) if not part.owner]
        if (
            edit.changes_loading
            or any(decorated)
            or any(rules.implicit.fullmatch(p.name) for p in top)
        ):
            self.all_that_loaded(path)
            return
        self._reflective_tests(rules)
        for part in (*(new.functions[key] for key in edit.heads), *edit.documented):
            self._inspected(part.name, part.owner, rules)
        for key in edit.heads:
            self._outside_functions(new.functions[key].owner or new.functions[key].name, rules)
        if old.text(old.doc) != new.text(new.doc):
            self._inspected(self._module(path), "", rules)
        for part in (*edit.added, *edit.removed):
            self._mentions(part.name)
            if part.owner:
                self._instances(part.owner, rules)
        for part in edit.added:
            if not part.owner:
                self._defined(path, edit, part, rules)
        for part in edit.removed:
            if not part.owner:
                self._lost(path, part.name, anywhere=True)
        self._bindings(path, edit)

    def _is_first(self, kind: str, name: str) -> bool:
        is_first = (kind, name) not in self._followed
        self._followed.add((kind, name))
        return is_first

    def _module(self, path: str) -> str:
        """The name by which other sources know one."""
        rules, stem = self._sources.rules(path).names, basename(path).partition(".")[0]
        return basename(dirname(path)) or stem if rules and stem == rules.package_stem else stem

    def _having(self, name: str) -> Iterable[tuple[str, Outline]]:
        """The recorded sources with a name."""
        for path in self._recorded.having(name):
            if not self._sources.rules(path).names:
                continue
            if outline := self._recorded.outline(path):
                yield path, outline
            else:
                self.all_that_loaded(path)

    def _enter(self, path: str, parts: Iterable[Part]) -> None:
        self._reached.add(self._reached.entering(path, parts), USED)

    def _mentions(self, name: str) -> None:
        """A name may now stand for something else."""
        if self._is_first("mentions", name):
            for path, outline in self._having(name):
                self._enter(path, outline.mentioning(name))

    def _reflective_tests(self, rules: NameRules) -> None:
        """Tests of a project's interface go through its members without naming them."""
        if not self._is_first("reflection", ""):
            return
        for path, text in self._recorded.texts.items():
            if text and self._recorded.is_test(path) and rules.reflection.search(text):
                outline = self._recorded.outline(path)
                if not outline or rules.reflection.search(outline.code_around()):
                    self._reached.add_file(path)
                else:
                    parts = outline.functions.values()
                    found = (p for p in parts if rules.reflection.search(outline.code_of(p)))
                    self._reached.add(self._reached.entering(path, found))

    def _inspected(self, name: str, owner: str, rules: NameRules) -> None:
        """A signature or a docstring changed. A test can notice that without entering the code."""
        for path in self._recorded.having(owner or name):
            text = self._recorded.texts[path] or b""
            if self._recorded.is_test(path) or rules.reflection.search(text):
                if not (outline := self._recorded.outline(path)):
                    self.all_that_loaded(path)
                    continue
                is_implicit = bool(owner and rules.implicit.fullmatch(name))
                parts = outline.mentioning(owner if is_implicit else name)
                if not self._recorded.is_test(path):
                    parts = [p for p in parts if rules.reflection.search(outline.code_of(p))]
                    around = outline.code_around().splitlines()
                    lines = (line for line in around if rules.reflection.search(line))
                    if any(map(whole_word(owner or name).search, lines)):
                        self.all_that_loaded(path)
                self._enter(path, parts)

    def _outside_functions(self, name: str, rules: NameRules) -> None:
        """A signature changed, which code that is handed the definition on loading may read."""
        handed = re.compile(rb"[(,=:\[]\s*(\w+\.)*%b\s*[,)\]}]" % re.escape(name.encode()))
        for path, outline in self._having(name):
            heads = [part.declaration.head for part in outline.others.values()]
            classes = [
                outline.code[head.start_byte : part.body_start]
                for head, part in zip(heads, outline.others.values(), strict=True)
                if part.definition.kind == "class"
            ]
            around = outline.code_around()
            for head in classes:
                around = around.replace(head, b"")
            if handed.search(around):
                self.all_that_loaded(path)

    def _instances(self, name: str, rules: NameRules) -> None:
        """A class gained or lost a method, which anything may call on any of its instances."""
        if not self._is_first("class", name):
            return
        word = whole_word(name)
        for path, outline in self._having(name):
            methods = [part for part in outline.functions.values() if part.owner == name]
            self._enter(path, [*methods, *outline.mentioning(name)])
            around = bytearray(outline.code_around())
            for part in outline.others.values():
                start, end = part.node.start_byte, part.body_start
                if part.definition.kind == "class" and word.search(around, start, end):
                    around[start:end] = b" " * (end - start)
                    if outline.decorators(part) or rules.subclass_hooks.search(outline.code):
                        self.all_that_loaded(path)
                    self._instances(part.name, rules)
            aliases = (a for a, origin in outline.bindings if word.search(origin.encode()))
            in_heads = (
                word.search(outline.code, part.node.start_byte, part.declaration.head.start_byte)
                for part in outline.mentioning(name)
            )
            if word.search(around) or any(in_heads) or any(alias != name for alias in aliases):
                self.all_that_loaded(path)

    def _defined(self, path: str, edit: Edit, part: Part, rules: NameRules) -> None:
        """A new function, class or variable at the top level."""
        old, new = edit.old, edit.new
        had = {name for name, _ in old.bindings} | words_in(old.code_around())
        if part.name in had:
            self.all_that_loaded(path)
        elif part.definition.kind == "class":
            head = new.code[part.declaration.name.end_byte : part.body_start]
            methods = (p for p in new.functions.values() if p.owner == part.name)
            hooked = (
                rules.subclass_hooks.search(self._recorded.texts[other] or b"")
                for base in words_in(head)
                for other in self._recorded.having(base)
            )
            if (
                any(hooked)
                or rules.subclass_hooks.search(head)
                or any(map(new.decorators, methods))
            ):
                self.all_that_loaded(path)
        elif part.key not in new.functions and not _is_plain_value(new, part):
            self.all_that_loaded(path)

    def _lost(self, path: str, name: str, anywhere: bool) -> None:
        """A module no longer has a name. Others fail on loading if they still ask for it."""
        word, module = whole_word(name), whole_word(self._module(path))
        attribute = re.compile(rb"\.%b\b" % re.escape(name.encode()))
        for other in self._recorded.having(name):
            if language_of(other) is not language_of(path) or other not in self._now:
                continue
            if not (outline := self._sources.outline(other, self._now[other])):
                self.all_that_loaded(other)
                continue
            origins = [origin.encode() or bound.encode() for bound, origin in outline.bindings]
            is_asked: object
            if other == path:
                is_asked = word.search(outline.code_around()) or (name, "") in outline.bindings
            elif anywhere:
                is_asked = word.search(outline.code_around()) or any(map(word.search, origins))
            else:
                is_asked = any(word.search(o) and module.search(o) for o in origins) or (
                    module.search(outline.source) and attribute.search(outline.code)
                )
            if is_asked:
                self.all_that_loaded(other)

    def _bindings(self, path: str, edit: Edit) -> None:
        """Imports and exports that came or went."""
        old, new, recorded = edit.old, edit.new, self._recorded.outline(path)
        assert recorded
        stands_for_folder = self._module(path) != basename(path).partition(".")[0]
        old_names = words_in(old.code_around()) | {n for n, origin in old.bindings if origin}
        for name, origin in new.bindings - old.bindings:
            if not origin or stands_for_folder:
                self._mentions(name)
            if origin and (name in old_names | old.top_names or not _is_used(new, name)):
                self.all_that_loaded(path)
            self._enter(path, recorded.mentioning(name))
        for name, origin in old.bindings - new.bindings:
            is_kept = not origin and (name in new.top_names or name in dict(new.bindings))
            is_offered = stands_for_folder or (name, "") in old.bindings
            if is_kept or (origin and (is_offered or not _is_used(old, name))):
                self.all_that_loaded(path)
            self._enter(path, recorded.mentioning(name))
            self._lost(path, name, anywhere=False)


def _is_used(outline: Outline, name: str) -> bool:
    """If an imported name is not, the import is there for what it does."""
    return bool(
        outline.mentioning(name)
        or (name, "") in outline.bindings
        or whole_word(name).search(outline.code_around())
    )


def _is_plain_value(outline: Outline, part: Part) -> bool:
    """Whether a new variable is for its own file, and calls none of that file's functions.

    One that the file does not use is there for somebody else to find.
    """
    called = words_in(b" ".join(re.findall(rb"(\w+)\s*\(", outline.code_of(part))))
    is_used = len(whole_word(part.name).findall(outline.code)) > 1
    return is_used and called.isdisjoint(outline.top_names)
