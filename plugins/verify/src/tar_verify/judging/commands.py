"""Judges by the check commands that `[verify] checks` lists at the start."""

import re
from collections.abc import Collection, Sequence

from tar_toolkit.checking import CheckCommandSettings, is_unplaced, run_check_command
from tar_toolkit.diagnostics import Report, new_diagnostics
from tar_toolkit.languages import is_test_file
from tar_toolkit.text import some

from .bench import Bench
from .change import Version
from .checks.reports import FIX, RESTORE, Outcome, as_lines, errors_in, why_not_run
from .drivers import run_by
from .judgement import Finding

_LIKE_SETTINGS = re.compile(r"(^|/)\.[^/]+$|\.(toml|cfg|conf|ini|ya?ml|json[c5]?|xml|mk)$")


class ListedChecks:
    """Only what is newly wrong fails a change."""

    def __init__(self, bench: Bench) -> None:
        self._bench, self._change = bench, bench.change
        self._commands = bench.settings(bench.change.first).section(CheckCommandSettings).checks
        self.passed: list[str] = []

    async def judge(self) -> Outcome:
        """Run each command on the final files, and on the start if it fails."""
        change, outcome = self._change, Outcome()
        final = await self._run(None if change.is_in_place else change.final, self._commands)
        failing = [command for command, report in final.items() if errors_in(report)]
        start = await self._run(change.first, failing) if change.paths else final
        for command, report in final.items():
            if reason := why_not_run(report):
                text = f"The check `{command}` could not run."
                outcome.doubts.append(Finding(text, [reason], kind="not-run"))
                continue
            outcome.ran.append(f"`{command}`")
            if command in failing:
                self._blame(command, start[command], report, outcome)
            else:
                self.passed.append(command)
        return outcome

    async def faults(self, version: Version) -> set[str] | None:
        """The files that the passing checks blame in another version. None if they still pass."""
        reports = await self._run(version, self.passed)
        errors = [one for report in reports.values() for one in errors_in(report)]
        return {one.path for one in errors} if errors else None

    def _blame(self, command: str, start: Report, now: Report, outcome: Outcome) -> None:
        old, errors = errors_in(start), errors_in(now)
        if reason := why_not_run(start):
            text = f"The check `{command}` fails, and could not run at the start."
            outcome.doubts.append(Finding(text, [*as_lines(errors), reason], FIX, "not-run"))
        elif not old:
            text = f"The check `{command}` fails, and did not at the start."
            outcome.failures.append(Finding(text, as_lines(errors), FIX))
        elif not any(map(is_unplaced, (*old, *errors))) and (
            new := [one for one in new_diagnostics(old, errors) if one.path in self._change.paths]
        ):  # One that stops at its first error may only now reach an old one in another file.
            text = f"The check `{command}` finds errors that it did not at the start."
            outcome.failures.append(Finding(text, as_lines(new), FIX))
        else:  # Or it may not have reached a new one.
            text = f"The check `{command}` fails, as at the start."
            outcome.doubts.append(Finding(text, as_lines(errors), kind="still-failing"))

    async def under_old_settings(self, product: Collection[str]) -> Outcome:
        """A check must also pass with its scripts, and all that may be its settings, unchanged."""
        change, packs, outcome = self._change, self._bench.packs, Outcome()
        scripts = {path for command in self.passed for path in run_by(command, change.before)}
        settings = [
            path
            for path in (change.paths if self.passed else ())
            if packs.sets_checkers(path)
            or (path not in product and path in scripts)
            or (path not in product and _LIKE_SETTINGS.search(path) and not is_test_file(path))
        ]
        reports = await self._run(change.restoring(settings), self.passed) if settings else {}
        for command, report in reports.items():
            if evidence := as_lines(errors_in(report)) or why_not_run(report).splitlines():
                text = f"The check `{command}` passes only with the changes to {some(settings, 3)}."
                outcome.doubts.append(Finding(text, evidence, RESTORE, "tests-changed"))
        return outcome

    async def _run(self, version: Version | None, commands: Sequence[str]) -> dict[str, Report]:
        if not commands:
            return {}
        async with self._bench.open(version) as ctx:
            return {command: await run_check_command(ctx, command) for command in commands}
