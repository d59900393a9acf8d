"""Go: the compiler for types, go vet and staticcheck for lint, and gosec for security."""

import json
import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from tar_toolkit.checking import Check, Diagnostic, Report, Severity, Target, combined
from tarloop import CannotCheck

from ..toolchain import Go, find_go, json_values
from .modules import compile_module, has_sources

_LINT: tuple[Severity, Check] = ("warning", "lint")
_Checker = Callable[[Target, Go, Path], Awaitable[Iterable[Diagnostic]]]


async def analyse(target: Target, checks: Sequence[Check]) -> Report:
    if not has_sources(target):
        return Report()
    compiled = await target.attempt("types", "go build", partial(compile_module, check="types"))
    others = (one for one in _CHECKERS if one[0] in checks)
    report = await combined(
        *(target.attempt(*one[:2], partial(_run, compiled, *one)) for one in others)
    )
    if "types" in checks:
        report.add(compiled)
    return report


async def _run(
    compiled: Report, check: Check, name: str, checker: _Checker, target: Target
) -> Report:
    """These checkers cover the files that the compiler does, and need them to compile."""
    go = await find_go(target.scope.ctx, target.project)
    if not (program := go.executable if name == "go vet" else go.find(name)):
        if check == "lint":
            return Report()
        return target.gap(check, name, f"Run: {go.install_command(name)}", absent=True)
    if compiled.diagnostics:
        return target.gap(check, name, "The code must compile first.")
    rows = [replace(row, check=check, checker=name) for row in compiled.checks]
    uncovered = [replace(file, check=check) for file in compiled.uncovered]
    if not any(row.state == "ran" for row in rows):
        return Report([], rows, uncovered)
    found = (one for one in await checker(target, go, program) if target.scope.holds(one.path))
    return Report(list(dict.fromkeys(found)), rows, uncovered)


async def _vet(target: Target, go: Go, program: Path) -> Iterable[Diagnostic]:
    done = await target.run(go, [program, "vet", "-json", "./..."])
    if done.returncode:
        raise target.failure("go vet", done)
    found = []
    for report in json_values(done.output):  # On standard error before Go 1.26.
        for analyzers in report.values():
            for analyzer, items in analyzers.items():
                if isinstance(items, dict):
                    raise CannotCheck(f"go vet's {analyzer} failed: {items.get('error')}")
                for item in items:
                    file, *place = re.split(r":(?=\d+(?::\d+)?$)", item["posn"])
                    line, column, *_ = *map(int, place), 1, 1
                    source, what = target.source(file), (analyzer, item["message"])
                    found.append(source.diagnostic(line, column, *_LINT, *what, unit="utf-8"))
    return found


async def _staticcheck(target: Target, go: Go, program: Path) -> Iterable[Diagnostic]:
    done = await target.run(go, [program, "-f", "json", "./..."])
    items = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    if (done.returncode and not items) or any(
        item["code"] in ("compile", "config") for item in items
    ):
        raise target.failure("staticcheck", done)
    return [
        target.source(at["file"]).diagnostic(
            at["line"], at["column"], *_LINT, item["code"], item["message"], unit="utf-8"
        )
        for item in items
        for at in [item["location"]]
    ]


async def _gosec(target: Target, go: Go, program: Path) -> Iterable[Diagnostic]:
    report = await target.read_json(go, [program, "-fmt=json", "-no-fail", "-tests", "./..."])
    if errors := report.get("Golang errors"):
        raise CannotCheck(f"gosec could not load the code: {json.dumps(errors)[:300]}")
    return [
        target.source(item["file"]).diagnostic(
            int(item["line"].partition("-")[0]),
            int(item["column"]),
            "warning" if item["severity"] == "LOW" else "error",
            "security",
            item["rule_id"],
            item["details"],
            unit="utf-8",
        )
        for item in report["Issues"] or ()
    ]


_CHECKERS: list[tuple[Check, str, _Checker]] = [
    ("security", "gosec", _gosec),
    ("lint", "go vet", _vet),
    ("lint", "staticcheck", _staticcheck),
]
