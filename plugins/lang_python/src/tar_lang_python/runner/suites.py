"""Finds the suites of Python projects, and how each is to be run."""

import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import PurePosixPath

from tar_toolkit.runners import Runner, Suite, innermost, is_sample, read_source, within
from tar_toolkit.toolchains import Project
from tarloop import CannotCheck, Context

from ..toolchain import find_python
from .settings import pytest_settings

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


async def find_suites(
    runner: Runner, projects: list[Project], files: Collection[str]
) -> list[PythonSuite]:
    """One for each project with tests, unless the one around it collects them."""
    ctx, suites = runner.ctx, list[PythonSuite]()
    for project in projects:
        suite = PythonSuite(project.name, project.root, project.language)
        suite.pytest = pytest_settings(ctx, suite.root)
        if await _stands_alone(ctx, suite, innermost(suites, suite.name)):
            suites.append(suite)
    runner.assign_files(suites, files)
    suites = [suite for suite in suites if suite.files or suite.pytest is not None]
    for suite in suites:
        if suite.pytest is None:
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


async def _stands_alone(ctx: Context, suite: PythonSuite, outer: PythonSuite | None) -> bool:
    """False if the suite around it runs its tests."""
    if outer and _collects(outer, suite) and await _same_python(ctx, outer, suite):
        return suite.pytest is not None and not is_sample(suite.name)
    return True


def _collects(outer: PythonSuite, inner: PythonSuite) -> bool:
    """Whether the `testpaths` of one project reach into another."""
    patterns = (outer.pytest or {}).get("testpaths") or ["."]
    parts = inner.root.relative_to(outer.root).parts
    return any(
        all(map(fnmatch, parts, PurePosixPath(str(pattern)).parts))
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
    """A Django site needs Django's runner, and `load_tests` unittest's, unless pytest is meant."""
    inside = [path for path in paths if path.endswith(("manage.py", "conftest.py"))]
    inside = [path for path in inside if within(path, suite.name)]
    if any(path.endswith("conftest.py") for path in inside):
        return
    for file in suite.files:
        if FOR_PYTEST.search(text := read_source(ctx, file)):
            suite.unittest = False
            return
        suite.unittest |= bool(_LOAD_TESTS.search(text))
    for path in sorted(inside, key=len)[:1]:
        if not is_sample(path) and "django" in read_source(ctx, ctx.workspace / path):
            folder = str((ctx.workspace / path).parent.relative_to(suite.root))
            command = f"cd ./{shlex.quote(folder)} && python manage.py test --noinput {{labels}}"
            suite.command, suite.label_root = command, folder
