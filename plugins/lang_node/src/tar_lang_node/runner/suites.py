"""Finds the suites of Node projects."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from tar_toolkit.languages import installed
from tar_toolkit.runners import Runner, Suite, innermost, is_sample
from tar_toolkit.toolchains import Project

from .scripts import NodeScript, Step, node_script

_RUNS_PACKAGES = re.compile(
    r"\b(lerna|turbo|nx|workspaces?)\b| (-r|-F|-ws?|--recursive|--filter)\b"
)
_HAS_TEST = re.compile(r"(?<![.\w])(it|test|describe)(\.\w+)*\(|\b(assert|expect|QUnit)\b")


@dataclass
class NodeSuite(Suite):
    script: NodeScript = field(default_factory=NodeScript)


def find_suites(runner: Runner, projects: list[Project], files: Collection[str]) -> list[NodeSuite]:
    """One for each package with tests. The test script of a workspace's root speaks for all."""
    suites: list[NodeSuite] = []
    for project in projects:
        script = node_script(runner.ctx, project.root)
        suite = NodeSuite(project.name, project.root, project.language, script=script)
        outer = innermost((s for s in suites if s.script.is_written or s.script.steps), suite.name)
        suite.left_to_outer = bool(outer and _decides(outer, suite))
        if outer and suite.left_to_outer:
            lines = (step.line for step in outer.script.others("test"))
            suite.optional = not any(map(_RUNS_PACKAGES.search, lines))
        if not outer or _has_own_way(outer, suite):
            suites.append(suite)
    runner.assign_files(suites, files)
    return [suite for suite in suites if _has_tests(runner, suite)]


def _decides(outer: NodeSuite, inner: NodeSuite) -> bool:
    """Whether a package is a part of the one around it, and no project beside it."""
    not_set_up = inner.script.has_dependencies and not (inner.root / "node_modules").exists()
    is_part = outer.script.has_members or outer.left_to_outer or not_set_up
    return outer.script.is_written and (
        is_part or is_sample(str(inner.root.relative_to(outer.root)))
    )


def _has_own_way(outer: NodeSuite, inner: NodeSuite) -> bool:
    """Whether a package's tests are run by its own script or runner, when they are selected."""
    own, steps = inner.script, outer.script.steps
    if own.steps and steps and own.steps[0].runner == steps[0].runner and outer.script.has_projects:
        return False
    return bool(own.is_written or own.invalid or (own.steps and not inner.left_to_outer))


def _has_tests(runner: Runner, suite: NodeSuite) -> bool:
    script = suite.script
    if script.is_written:
        return True
    if script.steps:  # mocha fails without files, and may be installed for inner packages.
        return bool(suite.files or script.steps != [Step("mocha")])
    # Scripts under tests/ may be only what another language's tests serve or read.
    if any(script.invalid or _HAS_TEST.search(runner.read(file)) for file in suite.files):
        return True
    # Checks alone are the tests of a package of types, but not of a project in another language.
    manifests = {name for pack in installed() for name in pack.manifests} - {"package.json"}
    is_shared = any((suite.root / name).exists() for name in manifests)
    return bool(script.others("check")) and not is_shared
