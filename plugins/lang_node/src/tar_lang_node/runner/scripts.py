"""Tells from a package.json which runners a project uses, and how it calls them."""

import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from tar_toolkit.runners import read_source
from tarloop import Context

from .shell import ASSIGNMENT, Words, commands_of, plain

RUNNERS = ("vitest", "jest", "mocha")
BUILD_STEP = re.compile(
    r"\b(tsc|tsup|tsdown|tshy|babel|swc|rollup|webpack|(es|un)?build|compile)\b"
)
BUILT = r"(dist|build|out|lib)\b"
_BINARY = re.compile(rf"_?({'|'.join(RUNNERS)})(\.m?js)?")
_FOREIGN = re.compile(
    r"(^|[ /])(\w+-mocha|ava|tape?|jasmine|karma|uvu|qunit|lab|borp|bats|cucumber-js|wtr"
    r"|playwright test|cypress run|(deno|bun|cargo) test)( |$)"
)
_CHECKS = re.compile(r"lint\b|\b(prettier|biome|standard|xo)\b|--noEmit")
_CHORES = re.compile(
    r"(npx )?(echo|rm|rimraf|del|mkdirp?|cp|cat|tee|exit|true|shx|tsc|tsd|\w*lint|prettier|biome"
    r"|(semi)?standard|xo|(nyc|c8) (report|check-coverage))( |$)"
)
_FOR_PACKAGES = re.compile(r"\b(lerna|turbo|nx)\b|(npm|yarn) .*(-r\b|-ws?\b|workspace|--[rf][ei])")
_MAY_TEST = re.compile(r"test|spec|e2e|(^| )(node|tsx|ts-node|(ba)?sh|make|python3?) |^\./")
_WRAPPER = re.compile(r"(^| )(?!make )[\w-]+ test\b(?!/)")
_FINDS_BUILT = re.compile(
    rf"""\b(spec|roots|rootDir|testMatch|testRegex|include)["']?\s*:[^:]{{0,200}}?\b{BUILT}"""
)
_CONFIGS = ("vite*.config.*", "jest.config.*", ".mocharc*")


@dataclass(frozen=True)
class Step:
    """A command that starts a runner. Its words are as the shell reads them."""

    runner: str
    """vitest, jest, mocha or node:test."""
    arguments: Words = field(default_factory=list)
    node_options: Words = field(default_factory=list)
    setup: Words = field(default_factory=list)
    """The commands that set its folder and variables."""


@dataclass(frozen=True)
class NodeScript:
    steps: list[Step] = field(default_factory=list)
    others: dict[str, bool] = field(default_factory=dict)
    """Each other command, and whether it may run tests."""
    build: list[str] = field(default_factory=list)
    """The commands before the runner, if one of them builds, less those that only check style."""
    has_projects: bool = False
    """Whether its settings run the tests of the packages inside it too."""
    finds_built: bool = False
    """Whether its settings look for tests among built files."""
    name: str = ""
    only_installed: bool = False
    """Whether nothing calls its mocha, which fails without files and may be for inner packages."""
    invalid: str = ""
    """Why package.json cannot be read."""

    @property
    def foreign(self) -> bool:
        return any(map(_FOREIGN.search, self.others))


def node_script(ctx: Context, root: Path) -> NodeScript:
    text = read_source(ctx, root / "package.json")
    try:
        package = json.loads(text or "{}")
        scripts = {name: str(line) for name, line in package.get("scripts", {}).items()}
        needs = {*package.get("devDependencies", ()), *package.get("dependencies", ()), *package}
        commands = commands_of("test", scripts)
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        return NodeScript(invalid=str(error))
    configs = [path for pattern in _CONFIGS for path in root.glob(pattern)]
    settings = text + "".join(read_source(ctx, path) for path in configs)
    has_projects = bool(re.search(r"""\b(projects|workspace)["']?\s*:\s*[\["']""", settings))
    steps, before, others = _sort([] if "no test specified" in str(commands) else commands)
    guessed = not steps and not any(map(_FOREIGN.search, others))
    if guessed:
        if not all(map(_CHORES.match, others)):  # Build tools run mocha in browsers too.
            needs.discard("mocha")
        needs |= {runner for runner in RUNNERS for path in configs if runner in path.name}
        steps = [Step(runner) for runner in RUNNERS if runner in needs][:1]
        before = []
    build = [line for line in before if not _CHECKS.search(line)]
    build = build if any(map(BUILD_STEP.search, build)) else []
    return NodeScript(
        steps,
        {line: _may_test(line, guessed) for line in others},
        build,
        has_projects or any(root.glob("vitest.workspace.*")),
        bool(_FINDS_BUILT.search(settings)),
        str(package.get("name", "")),
        guessed and steps == [Step("mocha")],
    )


def _may_test(line: str, guessed: bool) -> bool:
    """Where the runner is `guessed`, a command like `react-scripts test` is taken to start it."""
    if _CHORES.match(line) or _FOR_PACKAGES.search(line):
        return False
    if _FOREIGN.search(line):
        return True
    builds = BUILD_STEP.search(line) and not re.search(r"(^|[ /])(tests?|e2e|spec)/", line)
    known = _CHECKS.search(line) or builds
    return bool(_MAY_TEST.search(line)) and not (known or (guessed and _WRAPPER.search(line)))


def _sort(commands: list[Words]) -> tuple[list[Step], list[str], list[str]]:
    """The steps that start runners, the commands before the first, and all that start none."""
    steps: list[Step] = []
    before, others = [], []
    setups: list[Words] = [[]]  # One for each open bracket.
    for words in commands:
        line = " ".join(words)
        if line == "(":
            setups.append([*setups[-1]])
        elif line == ")":
            setups = setups[:-1] or setups
        elif words[0] in ("cd", "export"):
            setups[-1].append(line)
        elif not _CHORES.match(line) and (step := _step(words, setups[-1])):
            if "--clearCache" not in words:
                steps.append(step)
        else:
            others.append(line)
            if not steps:
                before.append(f"({' && '.join([*setups[-1], line])})" if setups[-1] else line)
    return steps, before, others


def _step(words: Words, setup: Words) -> Step | None:
    setup = [*setup]
    for at, word in enumerate(words):
        name = os.path.basename(plain(word))
        rest = [word for word in words[at + 1 :] if word != "--"]
        if ASSIGNMENT.match(word):
            setup.append(f"export {word}")
        elif (found := _BINARY.fullmatch(name)) and (word == name or "node_modules" in word):
            options = words[words.index("node") + 1 : at] if "node" in words[:at] else []
            return Step(found[1], rest, options, setup)
        elif name in ("node", "tsx") and "--test" in rest:
            return Step("node:test", rest, ["--import=tsx"] if name == "tsx" else [], setup)
        elif _FOREIGN.match(name):
            break
    return None
