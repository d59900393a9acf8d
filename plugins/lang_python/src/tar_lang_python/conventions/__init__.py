"""Tells `verify` what is product in a Python project, and what belongs to its tests."""

import os
import posixpath
import re
import sys
from collections.abc import Iterable, Mapping, Sequence, Set
from functools import cached_property
from typing import TYPE_CHECKING

from tar_toolkit.conventions import Conventions, Import, WrittenTest, is_test_input
from tar_toolkit.languages import is_test_file, matches

from .. import PYTHON
from ..toolchain import Python
from . import coverage, settings, shipping, sources

if TYPE_CHECKING:
    from tar_toolkit.diagnostics import Diagnostic

_TESTING = re.compile(r"\bassert|TestCase|\b(py|unit|doc)test\b")


class PythonConventions(Conventions):
    """A project ships what its build backend puts into the wheel."""

    silencer = re.compile(
        r"#[ \t]*((type|ty|pyright|pyrefly):[ \t]*ignore(\[[^\]\n]*\])?|noqa(:[ \w,]*)?"
        r"|nosec\b|pylint:[ \t]*disable[\w=, -]*)|@(typing\.)?no_type_check\b",
        re.I,
    )
    file_silencer = re.compile(
        r"^#[ \t]*((mypy|pyright):(?! *(strict|ignore\b(?!-)))|(ruff|flake8):[ \t]*noqa"
        r"|type:[ \t]*ignore|pylint:[ \t]*(disable=|skip-file)).*",
        re.I | re.M,
    )
    checker_settings = (
        *("ty.toml", "ruff.toml", ".ruff.toml", "mypy.ini", ".mypy.ini", "pyrightconfig.json"),
        *("pyrefly.toml", ".flake8", ".isort.cfg", ".pylintrc", "pylintrc", ".bandit"),
        "/.basedpyright/",
    )
    shared_settings = settings.SHARED
    requirement_files = ("**/requirements/*", "*requirements*.txt", "*requirements*.in")
    lock_files = (*Conventions.lock_files, "pylock*.toml", "constraints*.txt")
    package_files = ("__init__",)
    test_libraries = ("pytest", "_pytest", "unittest")
    runner_reference = re.compile(
        r"""^[\ \t]*(import|from)\ (_?pytest|unittest(?!\.mock|\ import\ mock))\b | ["']_?pytest["']
        | PYTEST_\w+ | \bSkipTest\b | \bTEST_RUNNER\b | tarloop_tr | \.assert[A-Z]\w+\ *=[^=]""",
        re.M | re.X,
    )
    scratch = (".venv", ".coverage")

    def shipped(self, project: Mapping[str, str]) -> Sequence[str] | None:
        return shipping.shipped(project)

    def is_test(self, path: str) -> bool:
        before, after = self.versions.before, self.versions.after
        folder, name = posixpath.split(path)
        is_in_package = folder and f"{folder}/__init__.py" in before
        if name in ("tests.py", "test.py") and is_in_package and not is_test_file(f"{folder}/_"):
            # A package's own module may have this name.
            return bool(_TESTING.search(before.get(path, "") + after.get(path, "")))
        if is_test_file(path) or not name.endswith((".py", ".pyc", ".so")):
            return is_test_file(path)
        return path in self._plugins or self._shadows(path)

    @cached_property
    def _plugins(self) -> set[str]:
        """The files that the start's settings may make pytest load."""
        found = set()
        for path in self.versions.before:
            folder, name = posixpath.split(path)
            if name in settings.SHARED or matches(name, PYTHON.test_settings):
                for module in settings.plugins_in(name, self.versions.before[path]):
                    found |= {
                        posixpath.join(folder, source + module.replace(".", "/") + ending)
                        for source in ("", "src/")
                        for ending in (".py", "/__init__.py")
                    }
        return found

    def _shadows(self, path: str) -> bool:
        """Whether a new top-level module has the name of one that tests may import."""
        before, parts = self.versions.before, path.split("/")
        twin = f"{posixpath.dirname(path)}.py"
        if path not in before and twin in before and twin in self.versions.after:
            return True  # A package is found before the module of its name.
        for depth, part in enumerate(parts if path not in before else ()):
            folder, name = "".join(f"{above}/" for above in parts[:depth]), part.partition(".")[0]
            is_taken = self._is_on_path(folder) and name in self._taken_names
            if is_taken and not any(other.startswith(f"{folder}{name}/") for other in before):
                return True
        return False

    @cached_property
    def _taken_names(self) -> set[str]:
        """Those of the standard and installed modules, and of the project's own loose ones."""
        before = self.versions.before
        pythons = (one for one in self.versions.toolchains if isinstance(one, Python))
        names = [name for one in pythons for site in one.site_packages for name in os.listdir(site)]
        names += (
            posixpath.basename(path)
            for path in before
            if path.endswith(".py")
            if is_test_file(path) or ("/" not in path and path in self.versions.after)
            if f"{posixpath.dirname(path)}/__init__.py" not in before
        )
        return {*sys.stdlib_module_names, *(name.removesuffix(".py") for name in names)}

    def _is_on_path(self, folder: str) -> bool:
        before, project = self.versions.before, folder.removesuffix("src/")
        if folder and f"{folder}__init__.py" in before:
            return False
        if not project or any(project + name in before for name in PYTHON.manifests):
            return True
        return any(posixpath.dirname(p) == folder[:-1] and is_test_file(p) for p in before)

    def excluded_from_coverage(self, path: str, text: str) -> Set[int]:
        return coverage.excluded(self.versions.before, self.versions.root, path, text)

    def with_tests(self, path: str, code: str, tests: str) -> str:
        name = posixpath.basename(path)
        if name in settings.SHARED:
            is_same = settings.for_tests(name, code) == settings.for_tests(name, tests)
            return code if is_same else tests
        return sources.with_doctests(code, tests) if name.endswith(".py") else code

    def checker_part(self, path: str, text: str) -> object:
        if (name := posixpath.basename(path)) in settings.SHARED:
            return settings.for_checkers(name, text) or None
        return super().checker_part(path, text)

    def imports(self, text: str) -> Iterable[Import]:
        return sources.imports(text)

    def written_tests(self, text: str) -> Sequence[WrittenTest]:
        return sources.written_tests(text)

    def excuse(self, error: Diagnostic) -> str | None:
        path, after = error.path, self.versions.after
        if is_test_input(path) and f"{posixpath.dirname(path)}/__init__.py" in after:
            return None  # It is imported, like any other module.
        return super().excuse(error)
