"""Finds the suites of a workspace: for each project, the tests that one command runs."""

import configparser
import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath

import tomli

from tar_toolkit import projects
from tar_toolkit.toolchains import Language, Project, Toolchains
from tar_toolkit.workspace import Tree, Workspace
from tarloop import CannotCheck, Context, ToolError

from .scripts import NodeScript, node_script
from .settings import Command, TrSettings
from .sources import read_source

_TEST_FILE = {
    "python": re.compile(r"(^|/)(test_[^/]*|[^/]*_test|tests?)\.py$"),
    "node": re.compile(r"[./_-](test|spec)\.\w+$|(^|/)(__tests__/|tests?/|test[-.])"),
    "go": re.compile(r"_test\.go$"),
}
# unittest finds these too, but so are helpers named, such as testing.py.
_FOR_UNITTEST = re.compile(r"(^|/)(test\w*|tests?/(\w+/)*__init__)\.py$")
_LOAD_TESTS = re.compile(r"^def load_tests\(", re.M)
_TEST_CASE = re.compile(r"^class \w+\([^()]{0,300}Test", re.M)
_NODE_TEST = re.compile(r"(?<![.\w])(it|test|describe)(\.\w+)*\(|\b(assert|expect|QUnit)\b")
# A project in such a folder is there to be shown or to be tested on.
_SAMPLE = re.compile(
    r"(^|/)_*(examples?|samples?|docs?|tests?|testdata|fixtures?|templates?|vendor|third_party"
    r"|[^/]*\{\{[^/]*)_*/"
)
FOR_PYTEST = re.compile(
    r"^(import pytest|from pytest |(async )?def test(?!_?(suite|main)\()|class Test\w*(\(\))?:)",
    re.M,
)
_INI_SECTIONS = {
    "pytest.ini": "pytest",
    ".pytest.ini": "pytest",
    "tox.ini": "pytest",
    "setup.cfg": "tool:pytest",
}


@dataclass
class Suite:
    name: str
    """Its folder, relative to the workspace."""
    root: Path
    language: Language | None
    """None for a command from the settings, which may run any."""
    project: Project
    files: list[str] = field(default_factory=list)
    """Its files that are named like tests."""
    nested: list[str] = field(default_factory=list)
    """Folders in it whose tests are another suite's."""
    optional: bool = False
    """Whether it runs only when selected."""
    command: Command | None = None
    script: NodeScript | None = None
    pytest: dict[str, object] | None = None
    """The settings of pytest, if it has any."""
    unittest: bool = False
    """Whether only unittest would run all its tests."""

    @property
    def key(self) -> str:
        return f"{self.language or 'command'}:{self.name}"


def language_of(path: str) -> Language | None:
    return None if path.endswith(".pyi") else projects.language_of(path)


def within(path: str, folder: str) -> bool:
    return folder in (".", path) or path.startswith(folder + "/")


def owner(suites: list[Suite], path: str, language: Language | None) -> Suite | None:
    """The innermost suite that could hold tests of this language at this path."""
    able = (s for s in suites if s.language in (language, None) and within(path, s.name))
    return max(able, key=lambda suite: len(suite.root.parts), default=None)


def is_sample(path: str) -> bool:
    return bool(_SAMPLE.search(path + "/"))


async def find_suites(ctx: Context, settings: TrSettings, paths: Collection[str]) -> list[Suite]:
    toolchains, workspace = ctx.service(Toolchains), ctx.service(Workspace)
    commands = dict(settings.projects)
    if settings.command:
        commands["."] = Command(command=settings.command, label_root=settings.label_root)
    suites = []
    for folder, command in commands.items():
        if not (root := workspace.resolve(folder)).is_dir():
            raise ToolError(f"The settings give a test command for {folder!r}, which is no folder.")
        project = toolchains.owner(root, "python")
        suites.append(Suite(workspace.relative(root), root, None, project, command=command))
    for language in settings.languages:
        found = {p.root: p for p in toolchains.projects(language)}
        if language == "python":
            found.setdefault(workspace.root, toolchains.owner(workspace.root, language))
        for root, project in sorted(found.items()):
            suite = Suite(workspace.relative(root), root, language, project)
            outer = owner(suites, suite.name, language)
            if not (outer and outer.language is None) and await _stands_alone(ctx, suite, outer):
                suite.optional = bool(outer and is_sample(str(root.relative_to(outer.root))))
                suites.append(suite)
    for path in paths:
        if ("test" in path or "spec" in path) and (kind := language_of(path)):
            named = _TEST_FILE[kind].search(path) or (
                _FOR_UNITTEST.search(path) and has_test_case(ctx, path)
            )
            if named and (holder := owner(suites, path, kind)):
                holder.files.append(path)
    suites = [suite for suite in suites if _has_tests(ctx, suite)]
    for suite in suites:
        suite.optional |= any(within(suite.name, str(PurePosixPath(f))) for f in settings.ignore)
        inner = (s for s in suites if s.language in (suite.language, None) and s.name != suite.name)
        suite.nested = [s.name for s in inner if within(s.name, suite.name)]
        if suite.language == "python" and suite.pytest is None:
            _choose_runner(ctx, suite, paths)
    return suites


def still_hold(suites: list[Suite], old: Tree, new: Tree) -> bool:
    """Whether the suites that were found in one tree are those of the next."""
    changes = new.changes_since(old)
    if changes.added or changes.removed or (old.ignored, old.links) != (new.ignored, new.links):
        return False
    # A project with no settings for pytest may be Django's, which depends on its tests' text.
    undecided = [suite.files for suite in suites if suite.pytest is None]
    return all(
        language_of(path)
        and not re.search(r"\.config\.|\.mocharc|manage\.py", path)
        and not any(path in files for files in undecided)
        and not (_FOR_UNITTEST.search(path) and not _TEST_FILE["python"].search(path))
        and (language_of(path) != "node" or any(suite.script for suite in suites))
        for path in changes.modified
    )


def has_test_case(ctx: Context, path: str) -> bool:
    text = read_source(ctx, path)
    start = _TEST_CASE.search(text)
    return bool((start and "def test" in text[start.end() :]) or _LOAD_TESTS.search(text))


def _has_tests(ctx: Context, suite: Suite) -> bool:
    if suite.language == "node":
        if not (script := suite.script) or script.steps:
            return bool(script and (suite.files or not script.only_installed))
        # Scripts under tests/ may be only what another language's tests serve or read.
        named = script.others or script.invalid
        tests = (named or _NODE_TEST.search(read_source(ctx, file)) for file in suite.files)
        return script.foreign or any(tests)
    return bool(suite.files or suite.command or suite.pytest is not None)


async def _stands_alone(ctx: Context, suite: Suite, outer: Suite | None) -> bool:
    """Read the project's test settings. False if the suite around it runs its tests."""
    if suite.language == "node":
        suite.script = own = node_script(ctx, suite.root)
        if outer and outer.script and outer.script.steps:
            if own.foreign or own.invalid or not own.steps:
                return bool(own.invalid or any(own.others.values()))
            same = own.steps[0].runner == outer.script.steps[0].runner
            return not (same and outer.script.has_projects)
    elif suite.language == "python":
        suite.pytest = _pytest_settings(ctx, suite.root)
        if outer and _collects(outer, suite) and await _same_python(ctx, outer, suite):
            return suite.pytest is not None and not is_sample(suite.name)
    return True


def _collects(outer: Suite, inner: Suite) -> bool:
    """Whether the `testpaths` of one project reach into another."""
    patterns = (outer.pytest or {}).get("testpaths") or ["."]
    parts = inner.root.relative_to(outer.root).parts
    return any(
        all(map(fnmatch, parts, PurePosixPath(str(pattern)).parts))
        for pattern in (patterns if isinstance(patterns, list) else str(patterns).split())
    )


async def _same_python(ctx: Context, outer: Suite, inner: Suite) -> bool:
    python = ctx.service(Toolchains).python
    try:
        return (await python(outer.project)).prefix == (await python(inner.project)).prefix
    except CannotCheck:
        return False


def _pytest_settings(ctx: Context, root: Path) -> dict[str, object] | None:
    try:
        for name in ("pytest.toml", ".pytest.toml"):
            if (root / name).is_file():
                return dict(tomli.loads(read_source(ctx, root / name)).get("pytest", {}))
        if "pytest" in (text := read_source(ctx, root / "pyproject.toml")):
            table = tomli.loads(text).get("tool", {}).get("pytest")
            if table is not None:
                return dict(table.get("ini_options", table))
        for name, section in _INI_SECTIONS.items():
            if f"[{section}]" in (text := read_source(ctx, root / name)):
                parser = configparser.ConfigParser(interpolation=None, strict=False)
                parser.read_string(text)
                return dict(parser[section])
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError, configparser.Error):
        return {}  # pytest will say what is wrong with them.
    return {} if (root / "pytest.ini").is_file() else None


def _choose_runner(ctx: Context, suite: Suite, paths: Collection[str]) -> None:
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
            suite.command = Command(command=command, label_root=folder)
