"""Tells `verify` what is product in a crate, and what belongs to its tests."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from tar_toolkit.conventions import Conventions, Import, WrittenTest

from . import manifest
from .examples import examples_in

_INCLUDED_DOCS = re.compile(r'\bdoc\s*=\s*include_str!\s*\(\s*"([^"]+)"')
_MODULE = re.compile(r"\bmod\s+(\w+)\s*;")


class RustConventions(Conventions):
    """A crate ships its targets, less the tests inside their files."""

    silencer = re.compile(r"#\[(allow|expect)\([^\]]*\)\]")
    file_silencer = re.compile(r"#!\[(allow|expect)\([^\]]*\)\]")
    checker_settings = ("clippy.toml", ".clippy.toml", "rustfmt.toml", ".rustfmt.toml")
    package_files = ("mod",)
    runner_reference = re.compile(
        r"""\bcfg!?\s*\( [^\]{;]*? (?<![\w"-]) test\s*[,)] | \bcfg_attr\([^\]]*\btest,\s*path\b
        | (?:\bmacro_rules!|\bas\b) \s* (?:assert|assert_eq|assert_ne)\b | \bRUST_TEST_\w+""",
        re.X,
    )

    def shipped(self, project: Mapping[str, str]) -> Sequence[str]:
        return manifest.shipped(project["Cargo.toml"])

    def is_test(self, path: str) -> bool:
        """So is a module that only tests compile, and a page whose examples are doc tests."""
        if super().is_test(path) or path.endswith(("_test.rs", "_tests.rs")):
            return True
        before, after = self.versions.before, self.versions.after
        if not path.endswith(".rs"):
            return path in self._pages and examples_in(before.get(path, "")) != examples_in(
                after.get(path, "")
            )
        files = before if path in before else after
        return path in files and (_is_test_module(path, files) or self._is_named_by_tests(path))

    def _is_named_by_tests(self, path: str) -> bool:
        """Whether only tests take it in, by `#[path]` or `include!`."""
        name, before = re.escape(posixpath.basename(path)), self.versions.before
        taken_in = re.compile(rf'(\bpath\s*=|\binclude!\s*\()\s*"([^"]*/)?{name}"')
        users = [one for one in before if one.endswith(".rs") and taken_in.search(before[one])]
        products = (self.with_tests(one, before[one], "") for one in users)
        return bool(users) and not any(map(taken_in.search, products))

    @cached_property
    def _pages(self) -> set[str]:
        """The files that the start's source takes in as its documentation."""
        before = self.versions.before
        return {
            posixpath.normpath(posixpath.join(posixpath.dirname(path), page))
            for path in before
            if path.endswith(".rs")
            for page in _INCLUDED_DOCS.findall(before[path])
        }

    def with_tests(self, path: str, code: str, tests: str) -> str:
        if not path.endswith(".rs"):
            return manifest.with_tests(code, tests)
        from .splicing import with_tests

        return with_tests(code, tests)

    def checker_part(self, path: str, text: str) -> object:
        if posixpath.basename(path) == "Cargo.toml":
            return manifest.lints(text)
        return super().checker_part(path, text)

    def imports(self, text: str) -> Iterable[Import]:
        """A file is part of a crate by the `mod` that declares it."""
        return map(Import, _MODULE.findall(text))

    def written_tests(self, text: str) -> Sequence[WrittenTest]:
        from .items import written_tests

        return written_tests(text)


def _is_test_module(path: str, files: Mapping[str, str]) -> bool:
    """Whether the file, or a module above it, is declared under `#[cfg(test)]`."""
    from .items import test_modules

    if "#![cfg(" in files[path] and "" in test_modules(files[path]):
        return True
    module = path.removesuffix(".rs").removesuffix("/mod")
    while module:
        module, name = posixpath.split(module)
        owners = (
            f"{module}.rs",
            *(posixpath.join(module, f"{f}.rs") for f in ("mod", "lib", "main")),
        )
        texts = (files.get(owner, "") for owner in owners)
        if any(name in _MODULE.findall(text) and name in test_modules(text) for text in texts):
            return True
    return False
