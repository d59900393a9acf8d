"""Tells from a package.json what its test script runs, step by step."""

import json
import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from tar_toolkit.runners import read_source
from tarloop import Context

from .shell import ASSIGNMENT, Whole, Words, commands_of, plain

RUNNERS = ("vitest", "jest", "mocha")
BUILT = r"(dist|build|out|lib)\b"
_SCRIPTS = ("test", "test:unit", "tests", "unit")
_BINARY = re.compile(rf"_?({'|'.join(RUNNERS)})(\.m?js)?")
_OTHER_RUNNER = re.compile(
    r"(^|[ /])(\w+-mocha|ava|tape?|jasmine|karma|uvu|qunit|lab|borp|bats|cucumber-js|wtr"
    rf"|{'|'.join(RUNNERS)}|playwright test|cypress run|(deno|bun|cargo) test)( |$)"
)
_BUILDS = re.compile(r"\b(tsc|tsup|tsdown|tshy|babel|swc|rollup|webpack|(es|un)?build|compile)\b")
_CHECKS = re.compile(r"lint\b|\b(prettier|biome|standard|xo|tsd|tstyche|attw|knip)\b|--noEmit")
_CHORES = re.compile(
    r"(npx )?(echo|rm|rimraf|del|mkdirp?|cp|cat|tee|exit|true|shx|(nyc|c8) (report|check-coverage)"
    r"|(?P<check>tsd|\w*lint|prettier|biome|(semi)?standard|xo)|tsc)( |$)"
)
_RUNS_TESTS = re.compile(r"(?<![\w/.-])test(?![\w/.])")
_MAY_TEST = re.compile(r"(?<![a-z])(test|spec|e2e)|^(make |\./)")
_VARIABLES = re.compile(r"""^((cross-env|env|\w+=("[^"]*"|'[^']*'|\S*)) )+""")
_NEEDS_NETWORK = re.compile(
    r"(npx |(npm|pnpm|yarn) exec )?(aud|codecov|coveralls|playwright install"
    r"|(npm(@.*)?|pnpm|yarn) (audit|install|ci|outdated))( |$)"
)
# What may stand before a runner: programs that only start it, and those that do more for it.
_STARTERS = ("cross-env", "env", "npx", "pnpm", "yarn", "exec", "run", "istanbul", "cover", "--")
_WRAPPERS = ("c8", "nyc", "dotenv", "dotenvx", "env-cmd", "xvfb-run")
_FINDS_BUILT = re.compile(
    rf"""\b(spec|roots|rootDir|testMatch|testRegex|include)["']?\s*:[^:]{{0,200}}?\b{BUILT}"""
)
_CONFIGS = ("vite*.config.*", "jest.config.*", ".mocharc*")
_WORKSPACE_FILES = ("pnpm-workspace.yaml", "lerna.json")


@dataclass(frozen=True)
class Step:
    """A command that starts a runner that we know. Its words are as the shell reads them."""

    runner: str
    """vitest, jest, mocha or node:test."""
    arguments: Words = field(default_factory=list)
    node_options: Words = field(default_factory=list)
    setup: Words = field(default_factory=list)
    """The commands that set its folder and variables."""
    wrapper: Words = field(default_factory=list)
    """The program that it runs under, such as c8, with its options."""


@dataclass(frozen=True)
class Other:
    """Any other command. It is run as it is."""

    line: str
    kind: Literal["test", "build", "check", "chore", "online", "unknown"]
    setup: Words = field(default_factory=list)

    @property
    def command(self) -> str:
        return " && ".join([*self.setup, f"{{ {self.line}\n}}"])


@dataclass(frozen=True)
class NodeScript:
    commands: list[Step | Other] = field(default_factory=list)
    is_written: bool = False
    """Whether the script itself runs tests. If not, a runner is taken from the dependencies."""
    has_projects: bool = False
    """Whether its runner's settings take in the packages inside it too."""
    has_members: bool = False
    """Whether it is the root of a workspace of packages."""
    has_dependencies: bool = False
    finds_built: bool = False
    """Whether its settings look for tests among built files."""
    variables: dict[str, str] = field(default_factory=dict)
    """Those that a package manager gives its scripts."""
    name: str = ""
    invalid: str = ""
    """Why package.json cannot be read."""

    @property
    def steps(self) -> list[Step]:
        return [command for command in self.commands if isinstance(command, Step)]

    def others(self, *kinds: str) -> list[Other]:
        return [c for c in self.commands if isinstance(c, Other) and c.kind in kinds]


def node_script(ctx: Context, root: Path) -> NodeScript:
    """Read the package.json in a folder, and the settings of its runners."""
    text = read_source(ctx, root / "package.json")
    try:
        package = json.loads(text or "{}")
        scripts = {name: str(line) for name, line in package.get("scripts", {}).items()}
        needs = {*package.get("devDependencies", ()), *package.get("dependencies", ())}
        entry = next(
            (n for n in _SCRIPTS if "no test" not in scripts.get(n, "no test").lower()), ""
        )
        commands = _sort(commands_of(entry, scripts)) if entry else []
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        return NodeScript(invalid=str(error))
    configs = [path for pattern in _CONFIGS for path in root.glob(pattern)]
    settings = text + "".join(read_source(ctx, path) for path in configs)
    if not any(map(_runs_tests, commands)):  # Then a program that we do not know runs them.
        commands = [
            replace(c, kind="test") if isinstance(c, Other) and c.kind == "unknown" else c
            for c in commands
        ]
    if not (is_written := any(map(_runs_tests, commands))):
        commands = [c for c in commands if isinstance(c, Other) and c.kind != "chore"]
        named = {*needs, *package, *(r for r in RUNNERS for path in configs if r in path.name)}
        commands += [Step(runner) for runner in RUNNERS if runner in named][:1]
    has_projects = bool(re.search(r"""\b(projects|workspace)["']?\s*:\s*[\["']""", settings))
    variables = {f"npm_package_{k}": str(package[k]) for k in ("name", "version") if k in package}
    return NodeScript(
        commands,
        is_written,
        has_projects or any(root.glob("vitest.workspace.*")),
        "workspaces" in package or any((root / name).exists() for name in _WORKSPACE_FILES),
        bool(needs),
        bool(_FINDS_BUILT.search(settings)),
        variables | {"npm_lifecycle_event": entry or "test"},
        str(package.get("name", "")),
    )


def _runs_tests(command: Step | Other) -> bool:
    return isinstance(command, Step) or command.kind == "test"


def _sort(commands: list[Words]) -> list[Step | Other]:
    found: list[Step | Other] = []
    setups: list[Words] = [[]]  # One for each open bracket.
    for words in commands:
        line = " ".join(words)
        if line == "(":
            setups.append([*setups[-1]])
        elif line == ")":
            setups = setups[:-1] or setups
        elif words[0] in ("cd", "export"):
            setups[-1].append(line)
        elif isinstance(words[-1], Whole):
            parts = (_other(part.strip(), []) for part in re.split(r"[;&|\n]+", words[-1]))
            kinds = {part.kind for part in parts if part.line}
            order = ("test", "build", "unknown", "check", "chore", "online")
            exports = [f"export {word}" for word in words[:-1]]
            whole = Other(words[-1], "chore", [*setups[-1], *exports])
            found.append(replace(whole, kind=min(kinds, key=order.index, default="chore")))
        elif step := _step(words, setups[-1]):
            found += [] if "--clearCache" in words else [step]
        else:
            found.append(_other(line, [*setups[-1]]))
    return found


def _other(line: str, setup: Words) -> Other:
    """A full run takes in every step that is not `online`, so a wrong kind hides no failure."""
    bare = _VARIABLES.sub("", line)
    if _NEEDS_NETWORK.match(bare):
        return Other(line, "online", setup)
    if chore := _CHORES.match(bare):
        if chore["check"] or "--noEmit" in bare:
            return Other(line, "check", setup)
        return Other(line, "build" if chore[2] == "tsc" else "chore", setup)
    if _OTHER_RUNNER.search(bare) or (_RUNS_TESTS.search(bare) and not _CHECKS.match(bare)):
        return Other(line, "test", setup)
    if _CHECKS.search(bare):
        return Other(line, "check", setup)
    if _BUILDS.search(bare) and not re.search(r"(^|[ /])(tests?|e2e|spec)/", bare):
        return Other(line, "build", setup)
    return Other(line, "test" if _MAY_TEST.search(bare) else "unknown", setup)


def _step(words: Words, setup: Words) -> Step | None:
    """The step, if the command is a runner that we can start just as the command would."""
    setup, wrapper = [*setup], list[str]()
    for at, word in enumerate(words):
        name = os.path.basename(plain(word))
        rest = [word for word in words[at + 1 :] if word != "--"]
        if ASSIGNMENT.match(word):
            setup.append(f"export {word}")
        elif (found := _BINARY.fullmatch(name)) and (word == name or "node_modules" in word):
            return Step(found[1], rest, [], setup, wrapper)
        elif name in ("node", "tsx") and "--test" in rest:
            return Step("node:test", rest, ["--import=tsx"] * (name == "tsx"), setup, wrapper)
        elif name == "node":
            options = [word for word in rest if word.startswith("-")]
            for count in range(min(len(rest), 2 * len(options) + 1)):
                if "node_modules" in rest[count] and (inner := _step(rest[count:], setup)):
                    return replace(inner, node_options=rest[:count], wrapper=wrapper)
            return None
        elif _OTHER_RUNNER.match(name):
            return None
        elif wrapper or name in _WRAPPERS:
            wrapper.append(word)
        elif name not in _STARTERS:
            return None
    return None
