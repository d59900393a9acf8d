"""Judges by the project's own check commands, which `[verify] checks` lists at the start."""

from collections.abc import Sequence

from tar_toolkit.checking import is_unplaced, run_check_command
from tar_toolkit.diagnostics import Diagnostic, Report, new_diagnostics
from tar_toolkit.snapshots import mode_of
from tar_toolkit.text import some

from ..settings import VerifySettings
from . import names
from .bench import Bench
from .change import Version
from .drivers import run_by
from .judgement import Finding, Judgement
from .material import Material

_NO_PROGRAM = b"\n}]) ( [ { \" ' this is no program\n"


class OwnChecks:
    """Only what is newly wrong fails a change."""

    def __init__(self, bench: Bench, found: Judgement) -> None:
        self._bench, self._change, self._found = bench, bench.change, found
        self._commands = bench.settings(bench.change.first).section(VerifySettings).checks
        self._passed: list[str] = []

    async def judge(self, material: Material) -> None:
        """Run each command on the final files, and on the start if it fails."""
        change, found = self._change, self._found
        final = await self._run(None if change.is_in_place else change.final, self._commands)
        failing = [command for command, report in final.items() if _errors(report)]
        start = await self._run(change.first, failing) if change.paths else final
        for command, report in final.items():
            if reason := _why_not_run(report):
                found.doubts.append(Finding(f"The check `{command}` could not run.", [reason]))
            elif command in failing:
                self._blame(command, start[command], report)
            else:
                self._passed.append(command)
        if self._passed:
            found.checks.append(f"checks passed: {some([f'`{one}`' for one in self._passed], 6)}")
            await self._under_old_settings(material)

    async def reads(self, paths: Sequence[str]) -> bool:
        """Whether a check that passed fails once these files are spoiled, and so reads them."""
        change = self._change
        spoiled = {
            path: change.snapshots.keep(
                mode_of(change.now.files[path]), _NO_PROGRAM + change.new(path).encode()
            )
            for path in paths
        }
        reports = await self._run(change.version(change.now.with_files(spoiled)), self._passed)
        return any(map(_errors, reports.values()))

    def _blame(self, command: str, start: Report, now: Report) -> None:
        found, old, errors = self._found, _errors(start), _errors(now)
        if reason := _why_not_run(start):
            text = f"The check `{command}` fails, and could not run at the start."
            found.doubts.append(Finding(text, [*as_lines(errors), reason], "Fix the cause."))
        elif not old:
            text = f"The check `{command}` fails, and did not at the start."
            found.failures.append(Finding(text, as_lines(errors), "Fix the cause."))
        elif not any(map(is_unplaced, (*old, *errors))) and (
            new := [one for one in new_diagnostics(old, errors) if one.path in self._change.paths]
        ):  # One that stops at its first error may only now reach an old one in another file.
            text = f"The check `{command}` finds errors that it did not at the start."
            found.failures.append(Finding(text, as_lines(new), "Fix the cause."))
        else:
            text = f"The check `{command}` fails, as at the start."
            found.doubts.append(Finding(text, as_lines(errors)))

    async def _under_old_settings(self, material: Material) -> None:
        """A check must also pass with its scripts, and all that may be its settings, unchanged."""
        change, packs = self._change, self._bench.packs
        scripts = {path for command in self._passed for path in run_by(command, packs.before)}
        settings = [
            path
            for path in change.paths
            if (path in scripts and path not in material.product)
            or packs.sets_checkers(path)
            or (path in material.others and not names.is_code(path) and not names.is_prose(path))
            or (path in material.tests and not names.is_code(path) and not names.is_sample(path))
            or (path in material.mixed and not names.is_code(path))
        ]
        reports = await self._run(change.restoring(settings), self._passed if settings else ())
        for command, report in reports.items():
            if evidence := as_lines(_errors(report)) or _why_not_run(report).splitlines():
                text = f"The check `{command}` passes only with the changes to {some(settings, 3)}."
                advice = "Make it pass as it was. If it had to change, say why in your answer."
                self._found.doubts.append(Finding(text, evidence, advice))

    async def _run(self, version: Version | None, commands: Sequence[str]) -> dict[str, Report]:
        if not commands:
            return {}
        async with self._bench.open(version) as ctx:
            return {command: await run_check_command(ctx, command) for command in commands}


def _errors(report: Report) -> list[Diagnostic]:
    return [one for one in report.diagnostics if one.severity == "error"]


def _why_not_run(report: Report) -> str:
    return next((row.reason for row in report.checks if row.state != "ran"), "")


def as_lines(errors: Sequence[Diagnostic]) -> list[str]:
    """Each error as a line of evidence."""
    return [
        d.message
        if is_unplaced(d)
        else f"{d.path}:{d.line}:{d.column}: {f'[{d.code}] ' if d.code else ''}{d.message}"
        for d in errors
    ]
