"""TypeScript and JavaScript: by the project's tsc and tsconfig, and else for syntax alone."""

import json
import re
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
    scratch_folder,
)
from tarloop import CannotCheck, Context

from .. import JAVASCRIPT
from ..toolchain import Node, find_node
from .compiler import PARSE_ONLY, find_compiler
from .projects import compile_projects

_WORKER = Path(__file__).with_name("javascript_worker.cjs")
_JSX = "Unexpected token '<'"
_NEWER_THAN_NODE = re.compile(r"@|(?:for (?:await )?\()?(?:await )?using \w")
_SNIPPET = {
    "strict": True,
    "target": "esnext",
    "module": "esnext",
    "moduleResolution": "bundler",
    "moduleDetection": "force",
    "esModuleInterop": True,
    "skipLibCheck": True,
}


class _Memory:
    """A service: for each project, the last report on its files outside any tsconfig."""

    def __init__(self, ctx: Context) -> None:
        self.reports: dict[str, tuple[object, Report]] = {}


async def check_types(targets: Sequence[Target]) -> Report:
    """The type errors in the files that a tsconfig takes in."""
    scope = targets[0].scope
    compiled = await compile_projects(targets, "types")
    report = compiled.report
    for target in compiled.loose:
        typed = [
            path for path in target.files if not path.endswith(JAVASCRIPT) or path in scope.named
        ]
        report.uncovered += (
            Uncovered(path, "types", "no tsconfig.json checks its types") for path in typed
        )
        if not typed and not any(row.project == target.project.name for row in report.checks):
            reason = "No tsconfig.json sets checkJs for its JavaScript."
            report.add(target.gap("types", "tsc", reason, absent=True))
    return compiled.explained()


async def compile_files(targets: Sequence[Target]) -> Report:
    """The errors in the files that a tsconfig takes in, and the syntax errors in the others."""
    compiled = await compile_projects(targets, "compile")
    compiled.report.add(await combined(*map(_loose, compiled.loose)))
    return compiled.explained()


async def _loose(target: Target) -> Report:
    ctx, stamps = target.scope.ctx, target.scope.files.stamps
    node = await find_node(ctx, target.project)
    manifests = [stamps[path] for path in target.scope.files.layout.ending("package.json")]
    key = ([(path, stamps[path]) for path in target.files], manifests, node.fingerprint())
    reports = ctx.service(_Memory).reports
    if (known := reports.get(target.project.name)) and known[0] == key:
        return known[1]
    report, sound = Report(), True
    plain = [path for path in target.files if path.endswith((".js", ".mjs", ".cjs"))]
    rest = sorted(set(target.files).difference(plain))
    try:
        found = await _by_node(ctx, node, [(path, None) for path in plain])
        # Node reads neither JSX nor decorators, which a bundler does, nor `using` before 24.
        beyond = {
            e.path
            for e in found.diagnostics
            if e.message == _JSX or _NEWER_THAN_NODE.match(e.source)
        }
        rest += sorted(beyond)
        report.diagnostics += (one for one in found.diagnostics if one.path not in beyond)
        report.uncovered += found.uncovered
        if files := len(plain) - len(beyond) - len(found.uncovered):
            report.checks.append(target.coverage("compile", SYNTAX_ONLY, node.description, files))
    except CannotCheck as error:
        report.uncovered += (Uncovered(path, "compile", str(error)) for path in plain)
        sound = False
    try:
        report.add(await _by_tsc(target, rest))
    except CannotCheck as error:
        report.uncovered += (Uncovered(path, "compile", str(error)) for path in rest)
        sound = False
    if sound:
        reports[target.project.name] = key, report
    return report


async def _by_tsc(target: Target, paths: list[str]) -> Report:
    """Syntax is all that JavaScript has to get right. TypeScript is not covered by that."""
    if not paths:
        return Report()
    ctx = target.scope.ctx
    tsc = await find_compiler(ctx, target.project)
    files = {str(ctx.workspace / path) for path in paths}
    with scratch_folder(ctx) as folder:
        settings = {"compilerOptions": PARSE_ONLY, "files": sorted(files)}
        problems = await tsc.compile_with(ctx, folder, settings)
    typed = [path for path in paths if not path.endswith(JAVASCRIPT)]
    row = target.coverage("compile", SYNTAX_ONLY, tsc.node.description, len(paths) - len(typed))
    return Report(
        [p.diagnostic(target.source(p.file), "compile") for p in problems if p.file in files],
        [row] if row.files else [],
        [Uncovered(path, "compile", "in no tsconfig.json, so only parsed") for path in typed],
    )


async def _by_node(ctx: Context, node: Node, items: Sequence[tuple[str, str | None]]) -> Report:
    if not items:
        return Report()
    done = await run_checker(
        ctx,
        [node.executable, "--experimental-vm-modules", "--no-warnings", _WORKER],
        env=node.env,
        readable=[_WORKER],
        stdin=json.dumps(items),
    )
    with suppress(ValueError):
        report = Report()
        for (path, text), problem in zip(items, json.loads(done.stdout), strict=True):
            line, column, message = problem or (None, 0, "")
            if line == 0:
                report.uncovered.append(Uncovered(path, "compile", message))
            elif line:
                source = Source(
                    ctx.workspace, path, text.encode(errors="replace") if text else None
                )
                what = "SyntaxError", message
                found = source.diagnostic(line, column, "error", "compile", *what, unit="utf-16-le")
                report.diagnostics.append(found)
        return report
    raise checker_failure(ctx, "node", done)


async def compile_snippet(ctx: Context, code: str, dialect: str) -> Report:
    """JavaScript is parsed. TypeScript is compiled as if it lay in the workspace's root."""
    if dialect == "javascript":
        node = await find_node(ctx)
        row = Coverage(".", "typescript", "compile", SYNTAX_ONLY, "ran", 1, node.description)
        return Report((await _by_node(ctx, node, [("snippet.js", code)])).diagnostics, [row])
    tsc, content = await find_compiler(ctx, None), code.encode(errors="replace")
    with scratch_folder(ctx) as folder:
        (folder / "snippet.ts").write_bytes(content)
        if tsc.node.modules:
            (folder / "node_modules").symlink_to(tsc.node.modules[0])
        # With both as roots, `./x` is the workspace's x.
        options = _SNIPPET | {
            "rootDirs": [str(folder), str(ctx.workspace)],
            "rootDir": "/",
            "types": ["node"] if tsc.node.package("@types/node") else [],
        }
        settings = {"compilerOptions": options, "files": ["snippet.ts"]}
        problems = await tsc.compile_with(ctx, folder, settings)
    own = [problem for problem in problems if problem.file == str(folder / "snippet.ts")]
    if problems and not own:
        first = problems[0]
        raise CannotCheck(f"The snippet's imports do not compile: {first.file}: {first.message}")
    source = Source(ctx.workspace, "snippet.ts", content)
    row = Coverage(
        ".", "typescript", "compile", f"{tsc.name}, strict", "ran", 1, tsc.node.description
    )
    return Report([problem.diagnostic(source, "compile") for problem in own], [row])
