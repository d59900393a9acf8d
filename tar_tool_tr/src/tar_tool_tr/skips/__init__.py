"""Finds the tests that were skipped only because of the sandbox.

A runner says that a test was skipped, sometimes why and where, but not what the condition read.
So `guards.py` finds the conditions in the source. `values.py` works out those that it can, once
with the user's variables and once with the sandbox's. `causes.py` then looks in the conditions
that remain for something that the host has and the sandbox withheld.
"""

from collections.abc import Collection

from tar_toolkit.runners import SuiteReport
from tar_toolkit.sandbox import Sandbox
from tarloop import Context

from .causes import Causes
from .guards import Guards
from .syntax import Code


def sandbox_skips(
    ctx: Context, reports: list[SuiteReport], files: Collection[str]
) -> dict[str, str]:
    """For each test that only the sandbox made skip, a sentence that names the grant it needs.

    Args:
        files: All the files of the workspace, as relative paths.
    """
    sandbox = ctx.service(Sandbox)
    if not sandbox.settings.enabled:
        return {}
    code = Code(ctx, files)
    guards, causes = Guards(code), Causes(ctx, code)
    found = {}
    for report in reports:
        for test, outcome in report.outcomes.items():
            if outcome == "skipped":
                skip = report.skip_of(test)
                if grant := causes.grant(test, skip.message, guards.of(test, skip)):
                    found[test] = grant
    return found
