"""The findings in the workspace as the Toolbox found it."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from tar_toolkit.checking import Check, Diagnostic, Report, Scope
from tar_toolkit.snapshots import Found
from tar_toolkit.workspace import Tree, Workspace
from tarloop import CannotCheck, Context, in_thread


class Baseline:
    """A service, made when the Toolbox opens. It checks nothing until it is asked."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._tree: Tree | None = None
        with suppress(CannotCheck):
            self._tree = ctx.service(Workspace).scan()
        self._found = ctx.service(Found)
        self._known: dict[Check, Report] = {}
        self._turn = asyncio.Lock()

    async def is_current(self) -> bool:
        """Whether no file has changed yet."""
        if self._tree and (await self._ctx.service(Workspace).current()).changes_since(self._tree):
            self._tree = None  # A stamp never comes back.
        return self._tree is not None

    def lacks(self, checks: Sequence[Check]) -> list[Check]:
        return [check for check in checks if check not in self._known]

    def keep(self, checks: Sequence[Check], report: Report) -> None:
        for check in checks:
            self._known[check] = Report(
                [found for found in report.diagnostics if found.check == check],
                [row for row in report.checks if row.check == check],
            )

    async def findings(self, checks: Sequence[Check], now: Report) -> list[Diagnostic]:
        """Raises `CannotCheck` if they cannot be had for a check that ran in full `now`."""
        from tar_toolkit.views import open_view

        from .collecting import collect

        async with self._turn:
            if missing := self.lacks(checks):
                if (snapshot := await in_thread(lambda: self._found.snapshot)) is None:
                    raise CannotCheck(self._found.problem)
                async with open_view(self._ctx, snapshot) as view:
                    scope = await Scope.of(view.toolbox.context, None)
                    then = (await collect(scope, missing)).report
                self.keep(missing, then)
        ran = {(row.project, row.language, row.check) for row in now.checks if row.state == "ran"}
        failed = {(row.project, row.check, row.checker) for row in now.checks if row.state != "ran"}
        for check in checks:
            for row in self._known[check].checks:
                ran_in_full = (row.project, row.language, check) in ran and (
                    (row.project, check, row.checker) not in failed
                )
                if row.state == "failed" and ran_in_full:
                    raise CannotCheck(row.reason)
        return [found for check in checks for found in self._known[check].diagnostics]
