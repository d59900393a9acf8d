"""Compiling Go code that is in no file."""

import json
import re

from tar_toolkit.checking import Coverage, Report, Scope, Source, Target, scratch_folder
from tar_toolkit.toolchains import Project
from tarloop import Context

from ..toolchain import find_go
from .build import build


async def compile_snippet(ctx: Context, code: str) -> Report:
    """It is laid over the workspace's module as one more package, or else is a module itself."""
    content = code.encode(errors="replace")
    # On the same line, so that no line's number changes.
    head = b"" if re.search(rb"^package\s", content, re.M) else b"package snippet;"
    scope = await Scope.of(ctx, None)
    with scratch_folder(ctx) as folder:
        (folder / "snippet.go").write_bytes(head + content)
        in_module = (ctx.workspace / "go.mod").is_file()
        project = Project("go", ctx.workspace if in_module else folder, ".")
        go = await find_go(ctx, project)
        if in_module:
            laid = {str(ctx.workspace / "tarloopsnippet/snippet.go"): str(folder / "snippet.go")}
            (folder / "overlay.json").write_text(json.dumps({"Replace": laid}))
            what = [f"-overlay={folder}/overlay.json", "./tarloopsnippet"]
        else:
            version = ".".join(re.findall(r"\d+", go.version)[:2])
            (folder / "go.mod").write_text(f"module snippet\n\ngo {version}\n")
            what = ["."]
        result = await build(Target(scope, project, []), go, what, needs_main=False)
    source, report = Source(ctx.workspace, "snippet.go", content), Report()
    for found in (found for errors in result.errors.values() for found in errors):
        if found.path.endswith("snippet.go"):
            column = found.column - (len(head) if found.line == 1 else 0)
            found = source.diagnostic(found.line, column, "error", "compile", "", found.message)
        report.diagnostics.append(found)
    report.checks.append(Coverage(".", "go", "compile", "go build", "ran", 1, go.description))
    return report
