"""Tells which changed files belong to the tests: tests, helpers, data and the runner's settings.

Taking a product's file for one of these can only withhold `verified`, so doubt goes that way.
"""

import posixpath
import re
import stat
import sys
from collections.abc import Iterable, Set
from fnmatch import fnmatchcase
from functools import cached_property

from tar_toolkit.snapshots.contents import mode_of
from tar_toolkit.workspace.patterns import fits_any

from ..settings import VerifySettings
from . import manifests, names
from .change import Change

_DATA_NAME = re.compile(
    r"(^|[/_.-])(fixtures?|snapshots?|goldens?|expected|baselines?|cassettes|mocks?|specs?|e2e)"
    r"[/_.-]"
)
_HELPER_NAME = re.compile(
    r"(^|[/_.-])(testing|test[-_]?(util|helper|support|lib|kit|case|setup)s?"
    r"|fixtures?|mocks?|specs?|e2e|goldens?|expected)[/_.-]",
    re.I,
)
_PLAIN_HELPER_NAME = re.compile(r"(helper|support|util|common|check|compar|matcher)[^/]*$", re.I)
_USES_RUNNER = re.compile(
    r"""^(import|from)\ (_?pytest|unittest)\b | ^[\ \t]*(import\ )?"testing"$
    | (from|require\()\s*["'](vitest|@jest/globals|node:test)["']
    | \b(def|func|function)\ [Aa]ssert | ^def\ test_""",
    re.M | re.X,
)
_ASSERTION = re.compile(r"^[ \t]*((?:assert|self\.assert|raise AssertionError|expect\().*)", re.M)
_RETURNS = re.compile(r"\b(return|yield) \S")
_FUNCTION = re.compile(r"^[ \t]*(?:export )?(?:async )?(?:def|function) ", re.M)
_LOGIC = re.compile(
    r"\b(def|class|lambda|function)\b|=>|require\(|\)\s*\{|^from |\bfrom [\"']", re.M
)
_PATTERN = re.compile(r"[\w.-]*\*[\w.*-]*\w[\w.*-]*|[\w.-]+\*")
_SCRIPT_SUFFIXES = (".mjs", ".js", ".mts", ".ts", ".jsx", ".tsx", ".cjs", ".cts")
_QUOTED = re.compile(r"""["'`/]([^"'`/\n]{1,200})(?=["'`/])""")
_RESOURCE = re.compile(r"(^|/)(locales?|i18n|l10n|translations|templates|themes|migrations)/")
_MOST_READERS = 5
_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")
_IN_SOURCE = "import.meta.vitest"


class Material:
    """Args:
    collected: The files in which the runners found tests at the start.
    installed: The top-level modules of the project's Python environments.
    """

    def __init__(
        self, change: Change, settings: VerifySettings, collected: Set[str], installed: Set[str]
    ) -> None:
        self._change, self._settings = change, settings
        self._collected, self._installed = collected, installed
        self.changed = [path for path in change.paths if self._belongs(path)]
        self.product = sorted(set(change.paths).difference(self.changed))
        self.inseparable = [p for p in self.product if p in collected and self._lost_examples(p)]
        """Source files whose own tests, such as doctests, were changed."""

    def is_support(self, path: str) -> bool:
        """Whether any file, changed or not, looks as if it serves the tests."""
        named = names.is_test_file(path) or names.steers_runner(path) or path in self._collected
        return named or bool(_HELPER_NAME.search(path) or _PLAIN_HELPER_NAME.search(path))

    def _belongs(self, path: str) -> bool:
        change = self._change
        if fits_any(path, self._settings.source_files):
            return False
        if names.steers_runner(path) or fits_any(path, self._settings.test_files):
            return True
        if names.is_test_file(path) or path.endswith(".egg-info/entry_points.txt"):
            return True
        if path.rpartition("/")[2] in manifests.MIXED:
            old, new = (manifests.for_tests(path, read(path)) for read in (change.old, change.new))
            return old != new
        if _stem(path) in self._loaded or self._is_linked(path) or self._shadows(path):
            return True
        if not names.language_of(path):
            return path in self._collected or self._is_test_data(path)
        if path in self._collected:
            return not any(mark in change.old(path) for mark in (">>>", _IN_SOURCE))
        return self._is_helper(path)

    @cached_property
    def _loaded(self) -> set[str]:
        """The files, without suffixes, that the runners' settings name."""
        found = set()
        for path in self._change.start.files:
            folder, _, name = path.rpartition("/")
            if name in manifests.MIXED or names.steers_runner(name):
                for word in manifests.loaded_by(path, self._change.old(path)):
                    module = word.replace(".", "/")
                    forms = (word, _stem(word), module, f"src/{module}", f"{module}/__init__")
                    found |= {posixpath.normpath(f"./{folder}/{form}") for form in forms}
        return found

    def _is_linked(self, path: str) -> bool:
        return any(names.within(path, target) for target in self._link_targets)

    @cached_property
    def _link_targets(self) -> list[str]:
        """Where the links among the tests lead, unless to a folder above them."""
        change = self._change
        targets = {
            link: posixpath.normpath(f"./{posixpath.dirname(link)}/{change.old(link)}")
            for link, content in change.start.files.items()
            if stat.S_ISLNK(mode_of(content))
            if names.is_test_file(link)
            or names.is_test_file(f"{link}/")
            or names.steers_runner(link)
        }
        return [target for link, target in targets.items() if not names.within(link, target)]

    def _shadows(self, path: str) -> bool:
        """Whether a new module takes the place of a standard, installed or older one."""
        start = self._change.start.files
        if path not in start and path.endswith(_SCRIPT_SUFFIXES):
            # An import without a suffix takes calc.js for calc.ts, and either for calc/index.ts.
            stem, now = _stem(path), self._change.now.files
            twins = (base + end for base in (stem, f"{stem}/index") for end in _SCRIPT_SUFFIXES)
            return any(twin in start and twin in now for twin in twins)
        if path in start or not path.endswith((".py", ".pyc", ".so")):
            return False
        parts = path.split("/")
        for depth, part in enumerate(parts):
            folder, name = "".join(f"{above}/" for above in parts[:depth]), part.partition(".")[0]
            if (module := f"{folder}{name}.py") in start and self._is_helper(module):
                return True
            if name in sys.stdlib_module_names or name in self._installed or name in self._helpers:
                is_new = not any(other.startswith(f"{folder}{name}/") for other in start)
                if is_new and self._is_on_path(folder):
                    return True
        return False

    @cached_property
    def _helpers(self) -> set[str]:
        """The modules that lie beside the tests, and that these can import by name alone."""
        files = self._change.start.files
        return {
            posixpath.basename(_stem(path))
            for path in files
            if path.endswith(".py") and names.is_test_file(path)
            if f"{posixpath.dirname(path)}/__init__.py" not in files
        }

    def _is_on_path(self, folder: str) -> bool:
        files = self._change.start.files
        if folder and f"{folder}__init__.py" in files:
            return False
        project = folder.removesuffix("src/")
        return (
            not project
            or any(project + name in files for name in _MANIFESTS)
            or any(posixpath.dirname(test) == folder[:-1] for test in self._collected)
        )

    def _is_test_data(self, path: str) -> bool:
        """Data that is named as such, or that the tests name and the product does not."""
        *folders, name = path.split("/")
        is_named = not self._quoted.isdisjoint((name, *folders[-1:])) or any(
            fnmatchcase(name, pattern) for pattern in self._patterns
        )
        if _DATA_NAME.search(path):
            is_new = path not in self._change.start.files
            return is_named or not (is_new and any(name in t for t in self._changed_code.values()))
        if readers := [other for other, text in self._code[False].items() if name in text]:
            return len(readers) <= _MOST_READERS and all(map(self._is_helper, readers))
        # Tests name the language "de" where the product reads locales/de.json.
        return is_named or (_stem(name) in self._quoted and not _RESOURCE.search(path))

    def _product_texts(self, path: str) -> Iterable[str]:
        """The other code that may use this file. Only changed code can know of a new one."""
        yield from self._texts(tests=False, but=path)
        if path not in self._change.start.files:
            yield from (text for other, text in self._changed_code.items() if other != path)

    @cached_property
    def _changed_code(self) -> dict[str, str]:
        return {
            path: self._change.new(path)
            for path in filter(names.language_of, self._change.paths)
            if not (names.is_test_file(path) or names.steers_runner(path))
        }

    def is_in_tests(self, pattern: re.Pattern[str]) -> bool:
        return any(map(pattern.search, self._texts(tests=True)))

    def is_named_by_tests(self, word: str) -> bool:
        return word in self._quoted

    @cached_property
    def _quoted(self) -> set[str]:
        """What the tests have between quotes or slashes."""
        return {word for text in self._texts(tests=True) for word in _QUOTED.findall(text)}

    @cached_property
    def _patterns(self) -> set[str]:
        """What the tests may search for, such as *.json, and the product does not."""
        found = filter(_PATTERN.fullmatch, (word for word in self._quoted if "*" in word))
        return {one for one in found if not any(one in text for text in self._texts(tests=False))}

    def _is_helper(self, path: str) -> bool:
        """Code that looks made for tests, and that the product does not import."""
        text = self._change.old(path) or self._change.new(path)
        uses_runner = _USES_RUNNER.search(text)
        assertions = set(_ASSERTION.findall(text))
        asserts = assertions and (
            (_PLAIN_HELPER_NAME.search(path) and any(map(_only_asserts, _FUNCTION.split(text))))
            or not _RETURNS.search(text)
            or not assertions <= set(_ASSERTION.findall(self._change.new(path)))
        )
        if not (uses_runner or asserts or _HELPER_NAME.search(path) or self._is_table(path)):
            return False
        *folders, name = _stem(path).split("/")
        if path.endswith(".go") and uses_runner:
            return True
        if path.endswith(".go") and not _HELPER_NAME.search(f"{posixpath.dirname(path)}/"):
            return False
        if folders and (path.endswith(".go") or name in ("__init__", "index")):
            name = folders[-1]
        word = re.escape(name)
        imports = re.compile(rf"""^[ \t]*(from|import) .*\b{word}\b|/{word}(\.\w+)?["']""", re.M)
        return not any(name in t and imports.search(t) for t in self._product_texts(path))

    def _is_table(self, path: str) -> bool:
        """A lone module of values with no logic, such as cases, that the tests name."""
        files, name = self._change.start.files, posixpath.basename(_stem(path))
        if path not in files or name in ("__init__", "index") or path.endswith(".go"):
            return False
        if posixpath.join(posixpath.dirname(path), "__init__.py") in files:
            return False
        text = self._change.old(path)
        is_table = "=" in text and not _LOGIC.search(text + self._change.new(path))
        return is_table and any(name in test for test in self._texts(tests=True))

    def _texts(self, tests: bool, but: str = "") -> Iterable[str]:
        """The code at the start, of the tests or else of the product."""
        return (text for path, text in self._code[tests].items() if path != but)

    @cached_property
    def _code(self) -> dict[bool, dict[str, str]]:
        code: dict[bool, dict[str, str]] = {False: {}, True: {}}
        for path in filter(names.language_of, self._change.start.files):
            of_tests = names.is_test_file(path) or names.steers_runner(path)
            code[of_tests][path] = self._change.old(path)
        return code

    def _lost_examples(self, path: str) -> bool:
        old, new = self._change.old(path), self._change.new(path)
        if _IN_SOURCE in old:
            return old.partition(_IN_SOURCE)[2] != new.partition(_IN_SOURCE)[2]
        return not _examples(old) <= _examples(new)


def _examples(text: str) -> set[tuple[str, ...]]:
    """Each doctest prompt with the lines that belong to it."""
    found = re.findall(r""">>>.*(?:\n(?![ \t]*(?:>>>|\"""|'''|\n)).*)*""", text)
    return {tuple(line.strip() for line in example.split("\n")) for example in found}


def _only_asserts(function: str) -> bool:
    return bool(_ASSERTION.search(function)) and not _RETURNS.search(function)


def _stem(path: str) -> str:
    return posixpath.splitext(path)[0]
