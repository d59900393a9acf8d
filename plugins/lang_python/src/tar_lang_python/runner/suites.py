"""Finds the suites of Python projects, and how each is to be run."""

import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from pathlib import PurePosixPath
from posixpath import basename, dirname

from tar_toolkit.runners import Runner, Suite, innermost, is_sample, read_source, within
from tar_toolkit.toolchains import Project
from tarloop import CannotCheck, Context

from ..toolchain import find_python
from .invocations import Declared, PytestCall, declared_in
from .settings import pytest_settings, settings_elsewhere

_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|tests?)\.py$")
# unittest finds these too, but so are helpers named, such as testing.py.
_FOR_UNITTEST = re.compile(r"(^|/)(test\w*|tests?/(\w+/)*__init__)\.py$")
_LOAD_TESTS = re.compile(r"^def load_tests\(", re.M)
_TEST_CASE = re.compile(r"^class \w+\([^()]{0,300}Test", re.M)
FOR_PYTEST = re.compile(
    r"^(import pytest|from pytest |(async )?def test(?!_?(suite|main)\()|class Test\w*(\(\))?:)",
    re.M,
)


@dataclass
class PythonSuite(Suite):
    pytest: dict[str, object] | None = None
    """The settings of pytest, if it has any."""
    unittest: bool = False
    """Whether only unittest would run all its tests."""
    declared: Declared = field(default_factory=Declared)


async def find_suites(
    runner: Runner, projects: list[Project], files: Collection[str]
) -> list[PythonSuite]:
    """One for each project with tests, unless the one around it collects them."""
    ctx, suites = runner.ctx, list[PythonSuite]()
    for project in projects:
        suite = PythonSuite(project.name, project.root, project.language)
        _read_settings(ctx, suite)
        if await _stands_alone(ctx, suite, innermost(suites, suite.name), files):
            suites.append(suite)
    runner.assign_files(suites, files)
    suites = [
        suite
        for suite in suites
        if suite.files or suite.pytest is not None or suite.declared.source
    ]
    for suite in suites:
        if suite.pytest is None and not suite.declared.pytest:
            _choose_runner(ctx, suite, files)
    return suites


def is_test_file(ctx: Context, path: str) -> bool:
    """Whether pytest or unittest would look for tests in a file."""
    return bool(
        _TEST_FILE.search(path) or (_FOR_UNITTEST.search(path) and has_test_case(ctx, path))
    )


def has_test_case(ctx: Context, path: str) -> bool:
    text = read_source(ctx, path)
    start = _TEST_CASE.search(text)
    return bool((start and "def test" in text[start.end() :]) or _LOAD_TESTS.search(text))


def _has_tests(runner: Runner, suite: PythonSuite) -> bool:
    """A recipe alone counts only beside a manifest, since it may be another language's."""
    is_project = any((suite.root / name).exists() for name in runner.language.manifests)
    return bool(suite.files or suite.pytest is not None or (is_project and suite.declared.source))


def _read_settings(ctx: Context, suite: PythonSuite) -> None:
    suite.pytest = pytest_settings(ctx, suite.root)
    suite.declared = declared = declared_in(suite.root, lambda f: read_source(ctx, suite.root / f))
    if suite.pytest is None and (path := settings_elsewhere(suite.root)):
        suite.pytest = pytest_settings(ctx, (suite.root / path).parent)
        declared.pytest = [
            call
            if "-c" in call.options
            else replace(call, options=("-c", path, "--rootdir=.", *call.options))
            for call in declared.pytest or [PytestCall()]
        ]


async def _stands_alone(
    ctx: Context, suite: PythonSuite, outer: PythonSuite | None, files: Collection[str]
) -> bool:
    """False if the suite around it runs its tests."""
    if outer and _collects(outer, suite) and await _same_python(ctx, outer, suite):
        if is_sample(suite.name):
            return False
        return suite.pytest is not None or _names_clash(outer, suite, files)
    return True


def _names_clash(outer: PythonSuite, inner: PythonSuite, files: Collection[str]) -> bool:
    """Whether one process could not import the tests of both, as with two tests/test_name.py."""
    if "importlib" in f"{outer.pytest} {outer.declared.pytest}":
        return False
    names: dict[bool, set[str]] = {True: set(), False: set()}
    for path in files:
        if "test" in path and _TEST_FILE.search(path) and within(path, outer.name):
            top = path
            while (folder := dirname(top)) and f"{folder}/__init__.py" in files:
                top = folder
            names[within(path, inner.name)].add(basename(top))
    return not names[True].isdisjoint(names[False])


def _collects(outer: PythonSuite, inner: PythonSuite) -> bool:
    """Whether the paths that one project gives to pytest reach into another."""
    given = [path for call in outer.declared.pytest for path in call.paths]
    patterns = given or (outer.pytest or {}).get("testpaths") or ["."]
    parts = inner.root.relative_to(outer.root).parts
    return any(
        all(map(fnmatch, parts, PurePosixPath(str(pattern)).parts, strict=False))
        for pattern in (patterns if isinstance(patterns, list) else str(patterns).split())
    )


async def _same_python(ctx: Context, outer: PythonSuite, inner: PythonSuite) -> bool:
    try:
        return (await find_python(ctx, outer.project)).prefix == (
            await find_python(ctx, inner.project)
        ).prefix
    except CannotCheck:
        return False


def _choose_runner(ctx: Context, suite: PythonSuite, paths: Collection[str]) -> None:
    """Unless pytest is meant: the project's own command, Django's runner, or unittest's."""
    if any("-m unittest" not in command for command in suite.declared.commands):
        suite.command = suite.declared.script  # It may do what no other runner would.
        return
    inside = [path for path in paths if path.endswith(("manage.py", "conftest.py"))]
    inside = [path for path in inside if within(path, suite.name)]
    if any(path.endswith("conftest.py") for path in inside):
        return
    for file in suite.files:
        if FOR_PYTEST.search(text := read_source(ctx, file)):
            suite.unittest = False
            return
        suite.unittest |= bool(_LOAD_TESTS.search(text))
    if suite.declared.commands:
        suite.command = suite.declared.script
        return
    for path in sorted(inside, key=len)[:1]:
        if not is_sample(path) and "django" in read_source(ctx, ctx.workspace / path):
            folder = str((ctx.workspace / path).parent.relative_to(suite.root))
            command = f"cd ./{shlex.quote(folder)} && python manage.py test --noinput {{labels}}"
            suite.command, suite.label_root = command, folder
