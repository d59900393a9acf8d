"""Judges by one checker that the project had chosen at the start."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from tar_toolkit.checking import (
    CheckerProgram,
    Checkers,
    ProjectCheck,
    files_for,
    find_program,
    is_unplaced,
    run_project_check,
)
from tar_toolkit.diagnostics import Diagnostic, new_diagnostics
from tar_toolkit.text import count, some
from tar_toolkit.toolchains import stamp
from tarloop import CannotCheck, in_thread

from ..bench import Bench
from ..change import Version
from ..judgement import Finding
from .moves import Moves
from .reports import (
    FIX,
    RESTORE,
    Outcome,
    as_advice,
    as_lines,
    report_on,
    unenforced,
    why_not_run,
    written,
)
from .suppressions import Silencers

_MOST_NAMED = 200


class _LeftOut(CannotCheck):
    """The checker cannot judge this project here, whatever the change."""


@dataclass(frozen=True)
class _New:
    counting: list[Diagnostic]
    others: list[Diagnostic]


class Chosen:
    def __init__(
        self,
        bench: Bench,
        check: ProjectCheck,
        later: Sequence[ProjectCheck],
        settings: Sequence[str],
    ) -> None:
        """Args:
        later: The checks that the final files have chosen.
        settings: The changed files that hold settings of this pack's checkers.
        """
        self._bench, self._change, self.check = bench, bench.change, check
        alike = [one for one in later if (one.name, one.folder) == (check.name, check.folder)]
        self._later = check if check in alike else next(iter(alike), None)
        words = {word.rpartition("=")[2].removeprefix("./") for word in check.arguments}
        named = [
            path
            for path in bench.change.paths
            if check.inside(path) in words and not path.endswith(check.pack.suffixes)
            if not check.may_read(path) or not check.checker.per_file
        ]
        self._settings = list(dict.fromkeys([*settings, *named]))
        self._program = CheckerProgram(None)
        self._finding = asyncio.Lock()
        self.decides = False
        """Whether it ran, as the project's own."""

    def is_needed(self) -> bool:
        """Whether the change has a file that it may read, or settings."""
        paths, root = self._change.paths, self._bench.ctx.workspace
        return any(files_for(one, paths, root) for one in (self.check, self._later) if one) or any(
            self.check.inside(path) is not None for path in self._settings
        )

    def may_read(self, paths: Sequence[str]) -> bool:
        """Whether it may say of any of these files more than how it is formatted."""
        return not self.check.checker.formats and bool(self._files(paths))

    async def program(self) -> CheckerProgram:
        async with self._finding:
            if not (self._program.path or self._program.unlike):
                self._program = await find_program(self._bench.ctx, self.check, self._change.before)
        return self._program

    async def judge(self, silencers: Silencers) -> Outcome:
        name, outcome = self.check.name, Outcome()
        await self.program()
        try:
            if unlike := self._program.unlike:
                if self._program.path and not self.check.checker.formats:
                    new = await self._new(self.check, self._change.final)
                    near = [one for one in new.counting if one.path in self._change.paths]
                    outcome.advisories += as_advice(near, name)
                raise _LeftOut(unlike)
            outcome = await self._judge(silencers)
        except _LeftOut as why:
            outcome.left_out.append((self._program.unlike or str(why), name))
        except CannotCheck as error:
            if self._program.unlike:
                outcome.left_out.append((self._program.unlike, name))
            else:
                outcome.doubts.append(
                    Finding(f"{name} did not finish.", [str(error)], kind="not-run")
                )
        else:
            outcome.ran.append(name)
            self.decides = True
        return outcome

    async def _judge(self, silencers: Silencers) -> Outcome:
        """The start's command and settings count. New ones can only make a failure less grave."""
        check, name = self.check, self.check.name
        causes = self._settings + [check.source] * (self._later != check)
        new = await (self._as_at_start() if causes else self._new(check, self._change.final))
        outcome, errors = Outcome(advisories=as_advice(new.others, name)), new.counting
        if errors and causes and not (errors := await self._under_new_settings()):
            # A new style, or a comment that only stricter settings need, lets nothing through.
            let_off = [one for one in new.counting if not silencers.is_needless(one)]
            if let_off and not check.checker.formats:
                text = f"{name} passes only with the changes to {some(dict.fromkeys(causes), 3)}."
                outcome.doubts.append(Finding(text, as_lines(let_off), RESTORE, "tests-changed"))
        elif errors and (wanted := await self._missing_version()):
            text = f"The project asks for {name} {wanted}, and the installed one finds new errors."
            advice = "Install that version."
            outcome.doubts.append(Finding(text, as_lines(errors), advice, "not-run"))
        elif errors:
            text = f"{name} finds {count(len(errors), 'new error')}."
            advice = f"Format the files with {name}." if check.checker.formats else FIX
            outcome.failures.append(Finding(text, as_lines(errors), advice))
        elif silencers.bare and self._later and self.may_read(list(silencers.of_files)):
            outcome.add(silencers.judge((await self._new(self._later, silencers.bare)).counting))
        return outcome

    async def _as_at_start(self) -> _New:
        """By the start's command and settings, whose paths may follow files that have moved."""
        check, change = self.check, self._change
        version = change.restoring(self._settings) if self._settings else change.final
        moves = await in_thread(lambda: Moves(change))
        check = replace(check, arguments=tuple(map(moves.followed, check.arguments)))
        new = await self._new(check, version, may_stop=True)
        # Only as a second try, since a word in the settings may just look like a path.
        if new.counting and moves.places and self._settings:
            return await self._new(check, moves.restoring(self._settings), may_stop=True)
        return new

    async def _missing_version(self) -> str:
        """The version that the final files ask for, if that is not the installed one."""
        check, files = self._later or self.check, self._change.after
        checkers: Checkers = check.pack.load("checkers")
        program = check.checker.command.split()[0]
        if not (pin := check.version or checkers.pinned(program, files, check.folder)):
            return ""
        found = await find_program(self._bench.ctx, replace(check, version=pin), files)
        return pin if found.unlike else ""

    async def _under_new_settings(self) -> list[Diagnostic]:
        later = self._later
        if not later or later.enforced < self.check.enforced:
            return []
        try:
            return (await self._new(later, self._change.final)).counting
        except CannotCheck:  # They may be for a version of it that is not installed.
            return []

    async def reads(self, spoiled: Version, paths: Sequence[str]) -> set[str]:
        """Those of these files in which it finds an error, in a version where they are spoiled."""
        if not self.may_read(paths):
            return set()
        return {one.path for one in await self._errors(self.check, spoiled)}.intersection(paths)

    async def _new(self, check: ProjectCheck, version: Version, may_stop: bool = False) -> _New:
        """The errors in a version that the start does not have.

        A checker of single files first sees only the changed ones. Whatever that finds must be
        confirmed by the project's own command, which knows best what it leaves out.
        A checker that stops and names no place raises `CannotCheck`, unless it `may_stop`.
        """
        start, paths = self._change.first, self._change.paths
        if check.checker.per_file and len(paths) <= _MOST_NAMED:
            if not (now := await self._errors(check, version, paths)):
                return _New([], [])
            if not any(map(is_unplaced, now)):
                old = await self._errors(self.check, start, paths)
                if not new_diagnostics(old, now):
                    return _New([], [])
        if not (now := await self._errors(check, version)):
            return _New([], [])
        old = await self._errors(self.check, start)
        if any(map(is_unplaced, old)):
            raise _LeftOut("not working here")
        if stopped := list(filter(is_unplaced, now)):
            if may_stop:
                return _New(stopped, [])
            raise CannotCheck(stopped[0].message)
        new = new_diagnostics(old, now)
        stops_at = check.checker.stops_at
        if stops_at is not None and any(re.fullmatch(stops_at, one.code) for one in old):
            new = written(new, self._change)
        others = new if old and not self.check.enforced else unenforced(old, new)
        excused = set(others)
        shown = [one for one in others if one.path in paths and not check.checker.formats]
        return _New([one for one in new if one not in excused], shown)

    async def _errors(
        self, check: ProjectCheck, version: Version, among: Sequence[str] | None = None
    ) -> list[Diagnostic]:
        only = None
        if among is not None:
            present = [path for path in among if path in version.snapshot.files]
            if not (only := files_for(check, present, self._bench.ctx.workspace)):
                return []
        program = self._program.path
        assert program
        run = partial(run_project_check, check=check, program=program, only=only)
        what = check.folder, check.command, check.variables, check.files, stamp(program), only
        report = await report_on(self._bench, version, run, what)
        if reason := why_not_run(report):
            raise _LeftOut(reason) if report.checks[0].state == "absent" else CannotCheck(reason)
        return report.diagnostics

    def _files(self, paths: Sequence[str]) -> list[str]:
        return files_for(self.check, paths, self._bench.ctx.workspace)
