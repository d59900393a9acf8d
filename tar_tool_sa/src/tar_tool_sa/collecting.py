"""Runs the project's own checkers, and ours where it has none of a kind."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from tar_toolkit.checking import (
    Check,
    CheckCommandSettings,
    Checkers,
    Diagnostic,
    ProjectCheck,
    Report,
    Scope,
    combined,
    files_for,
    find_checks,
    find_program,
    is_unplaced,
    run_check_command,
    run_project_check,
)
from tar_toolkit.languages import Language, installed
from tar_toolkit.text import decode
from tarloop import ToolError, in_thread

_MOST_NAMED = 200
_MAX_SETTINGS_BYTES = 8 << 20


@dataclass
class Collected:
    report: Report = field(default_factory=Report)
    ours: dict[int, bool] = field(default_factory=dict)
    """By id, the findings that are only advice, and whether each is worth reading."""
    missing: list[str] = field(default_factory=list)
    """The checkers that the project has chosen, but not installed."""

    def graded(self, findings: Sequence[Diagnostic]) -> list[Diagnostic]:
        """These findings, with those that are only advice left out or lowered to `info`."""
        return [
            replace(one, severity="info") if id(one) in self.ours else one
            for one in findings
            if self.ours.get(id(one), True)
        ]


class _Texts(Mapping[str, str]):
    """The workspace's visible files, each read when it is asked for."""

    def __init__(self, scope: Scope) -> None:
        self._workspace, self._files = scope.workspace, scope.files.tree.files

    def __getitem__(self, path: str) -> str:
        if path not in self._files:
            raise KeyError(path)
        try:
            return decode(self._workspace.read(path, _MAX_SETTINGS_BYTES)).replace("\r\n", "\n")
        except ToolError:
            return ""

    def __contains__(self, path: object) -> bool:
        return path in self._files

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)


async def collect(scope: Scope, kinds: Sequence[Check]) -> Collected:
    """All that the checks of these kinds find in a call's files."""
    collected = Collected()
    packs = {pack: targets for pack in installed() if (targets := scope.targets(pack))}
    folders = [one.project.name for targets in packs.values() for one in targets if one.files]
    chosen = await in_thread(lambda: find_checks(_Texts(scope), folders))
    chosen = [one for one in chosen if one.checker.check in kinds]
    packs |= {one.pack: [] for one in chosen if one.pack not in packs}
    collected.report = await combined(
        *(_collect_pack(scope, pack, kinds, chosen, collected) for pack in packs),
        _run_commands(scope, kinds),
    )
    return collected


async def _collect_pack(
    scope: Scope,
    pack: Language,
    kinds: Sequence[Check],
    chosen: Sequence[ProjectCheck],
    collected: Collected,
) -> Report:
    if not (own := [one for one in chosen if one.pack is pack]):
        return await scope.check(kinds, [pack])
    checkers: Checkers = pack.load("checkers")
    # Without a command, there is nothing to go by but the settings, which the pack heeds too.
    built_in = [
        one
        for one in own
        if one.is_compiler or (not one.enforced and checkers.runs_itself(scope.ctx, one.checker))
    ]
    served: list[ProjectCheck] = []

    async def run(check: ProjectCheck) -> Report:
        if not (files := files_for(check, _held(scope, check), scope.workspace.root)):
            return Report()
        program = await find_program(scope.ctx, check, _Texts(scope))
        if program.path and not program.unlike:
            few = check.checker.per_file and not scope.whole and len(files) <= _MOST_NAMED
            report = await run_project_check(scope.ctx, check, program.path, files if few else None)
            if report.checks[0].state != "absent":
                served.append(check)
                found = (d for d in report.diagnostics if is_unplaced(d) or scope.holds(d.path))
                return replace(report, diagnostics=list(found))
        collected.missing.append(f"{check.name} ({program.unlike or 'not installed'})")
        return Report()

    report = await combined(*(run(one) for one in own if one not in built_in))
    deciding = {one.checker.check for one in built_in}
    replaced = {one.checker.check for one in served if not one.checker.formats} - deciding
    if not (rest := [kind for kind in kinds if kind not in replaced]):
        return report
    ours = await scope.check(rest, [pack])
    if served or built_in:
        if "types" not in checkers.advises(set()):  # They are the compiler's.
            deciding.add("types")
        places = {(one.path, one.line, one.code) for one in report.diagnostics}
        for one in ours.diagnostics:
            if one.check not in deciding:
                is_repeated = (one.path, one.line, one.code) in places
                collected.ours[id(one)] = checkers.is_worth_advice(one) and not is_repeated
        ours = Report(
            ours.diagnostics,
            [row for row in ours.checks if row.check in deciding or row.state == "ran"],
            [file for file in ours.uncovered if file.check in deciding],
        )
    report.add(ours)
    return report


def _held(scope: Scope, check: ProjectCheck) -> Iterator[str]:
    return filter(scope.holds, scope.files.layout.ending(*check.checker.suffixes))


async def _run_commands(scope: Scope, kinds: Sequence[Check]) -> Report:
    """Those under `[verify] checks` count as lint. They run in turn, as in a script."""
    report, ctx = Report(), scope.ctx
    for command in ctx.settings.section(CheckCommandSettings).checks if "lint" in kinds else ():
        report.add(await run_check_command(ctx, command))
    return report
