"""Tells `verify` what is product in a Go module, and what belongs to its tests."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import pairwise

from tar_toolkit.conventions import Conventions, Import, WrittenTest
from tar_toolkit.languages import matches

_EMBED = re.compile(r"^//go:embed (.*)", re.M)
_GENERATED = re.compile(r"^// Code generated .* DO NOT EDIT\.\r?$", re.M)
_PACKAGE = re.compile(r"^package\s", re.M)
_IMPORTS = re.compile(r"^import\s*(\([^)]*\)|.*)", re.M)
_OVERRIDE = re.compile(r"^.*=>.*|^godebug\b.*", re.M)
_TEST = re.compile(r"^func (Test(?!Main\b)\w*)\(\w+ \*testing\.T\)", re.M)
_TAKES_TEST = re.compile(r"^func .*\btesting\.(T|B|TB|M|F)\b", re.M)
_VENDORED_FOR_TESTS = re.compile(r"(^|/)vendor/.*(test|assert|go-cmp|gomega|ginkgo)")


class GoConventions(Conventions):
    """A module ships what the compiler reads."""

    silencer = re.compile(r"//\s*(nolint\b|lint:ignore|#nosec|gosec:disable).*")
    file_silencer = re.compile(r"^//(lint:file-ignore.*|nolint\b.*(?=\npackage ))", re.M)
    checker_settings = (".golangci.*", "staticcheck.conf")
    lock_files = ("go.sum", "go.work.sum", "**/vendor/modules.txt")
    package_files = ("*",)
    case_mark = "/"
    runner_reference = re.compile(r'\btesting\.Testing\(|"-?test\.(v|run)\b')

    def shipped(self, project: Mapping[str, str]) -> Sequence[str]:
        embedded = [
            "/" + posixpath.join(posixpath.dirname(path), word.strip('"`').removeprefix("all:"))
            for path in project
            if path.endswith(".go") and not matches(path, ("*_test.go",))
            for line in _EMBED.findall(project[path])
            for word in line.split()
        ]
        return ["*.go", *embedded]

    def is_test(self, path: str) -> bool:
        """A helper may lie in the package that it serves, and is known by its parameters."""
        if super().is_test(path) or not path.endswith(".go"):
            return super().is_test(path)
        text = self.versions.before.get(path) or self.versions.after.get(path, "")
        return bool(_VENDORED_FOR_TESTS.search(path)) or bool(_TAKES_TEST.search(text))

    def with_tests(self, path: str, code: str, tests: str) -> str:
        """`replace` and `godebug` in go.mod can change what a test does."""
        if path.endswith("go.mod") and _OVERRIDE.findall(code) != _OVERRIDE.findall(tests):
            return tests
        return code

    def excluded_from_coverage(self, path: str, text: str) -> Set[int]:
        """All of a generated file, if it was marked as one at the start too."""
        versions = (text, self.versions.before.get(path) or "")
        if all(_GENERATED.search(_PACKAGE.split(version, maxsplit=1)[0]) for version in versions):
            return frozenset(range(1, text.count("\n") + 2))
        return frozenset()

    def imports(self, text: str) -> Iterable[Import]:
        for block in _IMPORTS.findall(text):
            yield from map(Import, re.findall(r'"([^"\n]+)"', block))

    def written_tests(self, text: str) -> Sequence[WrittenTest]:
        return [
            WrittenTest(start[1], text[start.end() : after.start() if after else None])
            for start, after in pairwise([*_TEST.finditer(text), None])
            if start
        ]
