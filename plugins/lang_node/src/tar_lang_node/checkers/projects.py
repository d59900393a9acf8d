"""What each tsconfig's compiler says of the files that a call is about."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tar_toolkit.checking import Check, Refused, Report, Scope, Servers, Target
from tar_toolkit.toolchains import Toolchains
from tarloop import CannotCheck, log

from .. import JAVASCRIPT
from .compiler import Compiler, Problem, find_compiler
from .server import Tsc, tsc_launch
from .uninstalled import why_uninstalled

_CONFIGS = ("tsconfig.json", "jsconfig.json")
# The codes for a module, types or settings that are not found, and for another version's options.
_SET_UP = re.compile(r"TS(2307|2688|2792|2875|2882|6053|7016|5\d{3})")
_SYNTAX_FIRST = "tsc checks no types until the syntax errors are gone."


@dataclass
class _Answer:
    config: str
    files: set[str]
    problems: list[Problem]
    stopped: bool
    checks_javascript: bool
    lacks_set_up: bool
    """Whether any error, also one that the call is not about, is such as an install would cure."""


@dataclass
class Compiled:
    report: Report = field(default_factory=Report)
    loose: list[Target] = field(default_factory=list)
    """For each project, the files that no tsconfig takes in."""
    reasons: dict[str, str] = field(default_factory=dict)
    """Why a file is loose although a tsconfig takes it in."""

    def explained(self) -> Report:
        """The report, with those reasons for its uncovered files."""
        files = self.report.uncovered
        explained = [replace(one, reason=self.reasons.get(one.path, one.reason)) for one in files]
        return replace(self.report, uncovered=explained)


async def compile_projects(targets: Sequence[Target], check: Check) -> Compiled:
    """A tsconfig may span many packages, so this works on the whole workspace at once."""
    scope = targets[0].scope
    compiled, base = Compiled(), f"{scope.workspace.root}/"
    asked = {base + path for target in targets for path in target.files}
    left = set(asked)
    problems: dict[Problem, int] = {}

    def owner(config: str | Path) -> Target:
        return Target(scope, scope.ctx.service(Toolchains).owner(config, "node"), [])

    def give_up(config: Path, reason: CannotCheck) -> None:
        if below := {name for name in asked if name.startswith(f"{config.parent}/")}:
            compiled.report.add(owner(config).gap(check, "tsc", reason))
            left.difference_update(below)

    groups: dict[Path, list[tuple[Path, Compiler]]] = defaultdict(list)
    for config in _configs(scope):
        try:
            tsc = await find_compiler(scope.ctx, owner(config).project)
            groups[tsc.package].append((config, tsc))
        except CannotCheck as error:
            give_up(config, error)
    for group in groups.values():
        configs, tsc = [config for config, _ in group], _joined([tsc for _, tsc in group])
        try:
            answers = await _ask(scope, tsc, configs, asked)
        except CannotCheck as error:
            for config in configs:
                give_up(config, error)
            continue
        for answer in answers:
            target = owner(answer.config)
            if answer.lacks_set_up and (reason := await why_uninstalled(target)):
                compiled.reasons |= {name.removeprefix(base): reason for name in answer.files}
                continue
            if check == "types" and not answer.checks_javascript:
                answer.files = {name for name in answer.files if not name.endswith(JAVASCRIPT)}
            problems |= {
                p if p.file else p._replace(file=answer.config): 0 for p in answer.problems
            }
            if count := len(left & answer.files):
                row = target.coverage(check, tsc.name, tsc.node.description, count)
                compiled.report.checks.append(row)
            if answer.stopped:
                compiled.report.add(target.gap(check, tsc.name, _SYNTAX_FIRST))
            left -= answer.files
    compiled.report.diagnostics = [
        p.diagnostic(scope.source(p.file), check) for p in sorted(problems)
    ]
    for target in targets:
        if files := [path for path in target.files if base + path in left]:
            compiled.loose.append(Target(scope, target.project, files))
    return compiled


def _configs(scope: Scope) -> list[Path]:
    paths = scope.files.layout.ending(*_CONFIGS)
    found = (scope.workspace.root / path for path in paths if not scope.excludes(path))
    return sorted(
        (path for path in found if path.name in _CONFIGS), key=lambda p: (len(p.parts), p)
    )


def _joined(compilers: list[Compiler]) -> Compiler:
    """One compiler that several packages use, with the installed packages of them all."""
    node = compilers[0].node
    modules = tuple(dict.fromkeys(path for tsc in compilers for path in tsc.node.modules))
    return replace(
        compilers[0], node=replace(node, modules=modules, folders=(*node.folders, *modules))
    )


async def _ask(scope: Scope, tsc: Compiler, configs: list[Path], asked: set[str]) -> list[_Answer]:
    async def work(server: Tsc) -> list[_Answer]:
        answers = []
        for config, program in server.programs.items():
            if not scope.whole and asked.isdisjoint(program.files):
                continue
            if program.options.get("noCheck"):
                raise CannotCheck(f"{scope.workspace.relative(config)} sets noCheck.")
            syntax, others = await program.check()
            lacks_set_up = any(_SET_UP.fullmatch(one.code) for one in (*syntax, *others))
            if others and not scope.whole:
                unrelated = program.files - await program.dependents(asked)
                others = [problem for problem in others if problem.file not in unrelated]
            answers.append(
                _Answer(
                    config,
                    set(program.files),
                    syntax + others,
                    bool(syntax),
                    bool(program.options.get("checkJs")),
                    lacks_set_up,
                )
            )
        return answers

    try:
        if not tsc.version.startswith("7.0."):  # Its API was a preview, and differs.
            launch = tsc_launch(tsc, configs[0].parent, configs)
            return await scope.ctx.service(Servers).ask(Tsc, launch, scope.files, work)
    except Refused as error:
        log("debug", "tsc's API failed, so its command is used", error=str(error))
    answers = [await _cold(scope, tsc, config) for config in configs]
    return [answer for answer in answers if scope.whole or asked & answer.files]


async def _cold(scope: Scope, tsc: Compiler, config: Path) -> _Answer:
    shown = await tsc.run(scope.ctx, "-p", config, "--showConfig")
    settings = {} if shown.returncode else json.loads(shown.stdout)
    options = settings.get("compilerOptions", {})
    if settings.get("references") or options.get("noCheck"):
        # The command would read the referenced projects' last build, not their sources.
        raise CannotCheck(f"With {tsc.name}, project references and noCheck are not supported.")
    problems, files = await tsc.compile(scope.ctx, config)
    # These are the codes of syntax and of settings, after which the command looks no further.
    stopped = any(
        not p.file or re.fullmatch(r"TS(1\d{3}|17\d{3}|5\d{3})", p.code) for p in problems
    )
    lacks_set_up = any(_SET_UP.fullmatch(one.code) for one in problems)
    checks_javascript = bool(options.get("checkJs"))
    return _Answer(str(config), set(files), problems, stopped, checks_javascript, lacks_set_up)
