"""Python: `compile()` in the project's interpreter, and the imports of the project's own code."""

import asyncio
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tar_toolkit.checking import (
    SYNTAX_ONLY,
    Coverage,
    Report,
    Source,
    Target,
    Uncovered,
    checker_failure,
    combined,
    run_checker,
)
from tarloop import Context, in_thread

from ..toolchain import Python, find_python
from .imports import Imports
from .stored import Stored

_WORKER = Path(__file__).with_name("compile_worker.py").read_text()
_FILES_PER_WORKER = 100
_CHECKER = "syntax, own imports"

Problem = tuple[int, int, str, str] | None


async def compile_project(target: Target) -> Report:
    """The syntax errors and the broken imports in a project's share of a call."""
    return await target.attempt("compile", _CHECKER, _check)


async def _check(target: Target) -> Report:
    python = await find_python(target.scope.ctx, target.project)
    return await combined(_compile(target, python), _imports(target, python))


async def _imports(target: Target, python: Python) -> Report:
    imports = target.scope.ctx.service(Imports)
    return Report(await in_thread(lambda: imports.broken(target, python)))


async def _compile(target: Target, python: Python) -> Report:
    scope, ctx, stamps = target.scope, target.scope.ctx, target.scope.files.stamps
    if not target.files:
        return Report()
    sound = ctx.service(Stored).about(f"{python.executable} {python.version}")
    todo = [path for path in target.files if sound.get(path, stamps[path]) is None]
    report = Report()
    workers = min(-(-len(todo) // _FILES_PER_WORKER), os.cpu_count() or 1)
    shares = [todo[start::workers] for start in range(workers)]
    answers = await asyncio.gather(*(_run(ctx, python, [(p, None) for p in s]) for s in shares))
    for share, problems in zip(shares, answers, strict=True):
        for path, problem in zip(share, problems, strict=True):
            if problem is None:
                sound.set(path, stamps[path], "")
                continue
            line, column, kind, message = problem
            if kind:
                source = scope.source(path)
                found = source.diagnostic(line, column, "error", "compile", kind, message)
                report.diagnostics.append(found)
            else:
                report.uncovered.append(Uncovered(path, "compile", message))
    sound.save()
    files = len(target.files) - len(report.uncovered)
    report.checks.append(target.coverage("compile", _CHECKER, python.description, files))
    return report


async def compile_snippet(ctx: Context, code: str) -> Report:
    """The syntax error in a snippet, if it has one."""
    python = await find_python(ctx)
    report = Report(
        [], [Coverage(".", "python", "compile", SYNTAX_ONLY, "ran", 1, python.description)]
    )
    if problem := (await _run(ctx, python, [("snippet.py", code)]))[0]:
        line, column, kind, message = problem
        source = Source(ctx.workspace, "snippet.py", code.encode(errors="replace"))
        report.diagnostics.append(
            source.diagnostic(line, column, "error", "compile", kind, message)
        )
    return report


async def _run(
    ctx: Context, python: Python, items: Sequence[tuple[str, str | None]]
) -> list[Problem]:
    finished = await run_checker(
        ctx,
        [str(python.executable), "-I", "-S", "-B", "-c", _WORKER],
        env=python.env,
        readable=python.folders,
        stdin=json.dumps(items),
    )
    with suppress(ValueError):
        if not finished.returncode and len(problems := json.loads(finished.stdout)) == len(items):
            return list(problems)
    raise checker_failure(ctx, python.description, finished)
