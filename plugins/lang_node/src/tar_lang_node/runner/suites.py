"""Finds the suites of Node projects."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from tar_toolkit.runners import Runner, Suite, innermost
from tar_toolkit.toolchains import Project

from .scripts import NodeScript, node_script

_HAS_TEST = re.compile(r"(?<![.\w])(it|test|describe)(\.\w+)*\(|\b(assert|expect|QUnit)\b")


@dataclass
class NodeSuite(Suite):
    script: NodeScript = field(default_factory=NodeScript)


def find_suites(runner: Runner, projects: list[Project], files: Collection[str]) -> list[NodeSuite]:
    """One for each package with tests, unless the one around it runs them."""
    suites: list[NodeSuite] = []
    for project in projects:
        script = node_script(runner.ctx, project.root)
        suite = NodeSuite(project.name, project.root, project.language, script=script)
        if _stands_alone(script, innermost(suites, suite.name)):
            suites.append(suite)
    runner.assign_files(suites, files)
    return [suite for suite in suites if _has_tests(runner, suite)]


def _stands_alone(own: NodeScript, outer: NodeSuite | None) -> bool:
    if not (outer and outer.script.steps):
        return True
    if own.foreign or own.invalid or not own.steps:
        return bool(own.invalid or any(own.others.values()))
    return not (own.steps[0].runner == outer.script.steps[0].runner and outer.script.has_projects)


def _has_tests(runner: Runner, suite: NodeSuite) -> bool:
    script = suite.script
    if script.steps:
        return bool(suite.files or not script.only_installed)
    # Scripts under tests/ may be only what another language's tests serve or read.
    named = script.others or script.invalid
    return script.foreign or any(named or _HAS_TEST.search(runner.read(f)) for f in suite.files)
