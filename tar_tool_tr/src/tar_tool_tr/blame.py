"""Whether the sandbox or the machine, not the code, made a test fail."""

import json
import re
import shutil
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path

from tar_toolkit.languages import language_of
from tar_toolkit.runners import Failure, SuiteReport
from tar_toolkit.sandbox import Sandbox
from tar_toolkit.workspace import Workspace
from tarloop import CannotCheck, Context

_OPENS_FUNCTION = re.compile(r"\s*((async )?(def|fn|func|function) |(it|test)[.(])")
_MAX_FUNCTION_LINES = 60
_NO_SPACE = re.compile("no space left on device|ENOSPC", re.I)
_NEARLY_FULL = 32 << 20


def check_space(ctx: Context, report: SuiteReport) -> None:
    """Raises CannotCheck if a full disk, not the code, broke the run."""
    causes = (*report.problems, *report.failures.values())
    if not report.ended or any(_NO_SPACE.search(c.message + c.output) for c in causes):
        sandbox = ctx.service(Sandbox)
        for folder in (sandbox.temp, sandbox.cache, ctx.workspace):
            if not report.timed_out and shutil.disk_usage(folder).free < _NEARLY_FULL:
                raise CannotCheck(
                    f"The disk that holds {folder} is full. The user must free space."
                )


class Blame:
    """For one call. `lines` gives the lines of a file."""

    def __init__(self, ctx: Context, lines: Callable[[str], list[str]]) -> None:
        self._ctx, self._lines = ctx, lines
        self._by_output = cache(ctx.service(Sandbox).blame)

    def __call__(self, failure: Failure) -> str | None:
        """A sentence that names the grant that is lacking, if one is."""
        return self._by_output(f"{failure.message}\n{failure.output}") or self._by_source(failure)

    @cached_property
    def _hidden(self) -> list[str]:
        workspace, settings = self._ctx.service(Workspace), self._ctx.service(Sandbox).settings
        granted = [workspace.root / path for path in (*settings.readable, *settings.writable)]
        secrets = workspace.secret_paths() if settings.enabled else []
        return [workspace.relative(path) for path in secrets if path not in granted]

    def _by_source(self, failure: Failure) -> str | None:
        """A secret file's error is often lost. So see if the failure or its code names one."""
        if not self._hidden:
            return None
        code = []
        for path, line in failure.frames:
            for text in reversed(self._lines(path)[:line][-_MAX_FUNCTION_LINES:]):
                code.append(text)
                if _OPENS_FUNCTION.match(text):
                    break
        source = "\n".join(code)
        module = re.search(r"No module named '([\w.]+)'", failure.message)
        for path in self._hidden:
            name = Path(path).name
            named = re.search(rf"""["'/]{re.escape(name)}["']""", source)
            stem = f"/{path}".rpartition(".")[0] if language_of(path) else ""
            imported = module and stem.endswith(f"/{module[1].replace('.', '/')}")
            is_quoted = "/" in path and path in failure.message
            if named or imported or is_quoted or (name == ".env" and "dotenv" in source):
                return (
                    f"The sandbox hides {path}, which a failing test seems to read. The user can"
                    f" add `readable = [{json.dumps(path)}]` under [sandbox] in their settings."
                )
        return None
