"""A module's errors, and which of its files the go command covered."""

from dataclasses import replace

from tar_toolkit.checking import APART, Check, Report, Target, Uncovered
from tar_toolkit.text import count

from ..toolchain import find_go
from ..toolchain.cache import BuildCache
from .build import build


def has_sources(target: Target) -> bool:
    return any(_counts(target, path) for path in target.files)


def _counts(target: Target, path: str) -> bool:
    """By Go's conventions, some folders hold no source of the module."""
    parts = path.removeprefix(f"{target.project.name}/").split("/")
    apart = any(part in ("testdata", "vendor") or part[0] in "._" for part in parts)
    return not apart or path in target.scope.named


async def compile_module(target: Target, check: Check) -> Report:
    """The errors in the packages that the call is about, and in those above and below them."""
    scope = target.scope
    files = [path for path in target.files if _counts(target, path)]
    apart = [Uncovered(path, check, APART) for path in target.files if not _counts(target, path)]
    if not (target.project.root / "go.mod").is_file():
        reason = "in no module; run: go mod init NAME"
        return Report(uncovered=[*(Uncovered(path, check, reason) for path in files), *apart])
    if scope.whole and not files:
        return Report(uncovered=apart)
    go = await find_go(scope.ctx, target.project)
    await scope.ctx.service(BuildCache).warm(go)
    result, checker = await build(target, go), "go build"
    asked = [path for one in result.packages.values() for path in one.files if scope.holds(path)]
    reached = result.dependents(result.holding(asked))
    needed = result.dependencies(reached) | {""} if reached or files else set()
    errors = (found for name, own in result.errors.items() if name in needed for found in own)
    report = Report([replace(found, check=check) for found in dict.fromkeys(errors)])
    known = {path for package in result.packages.values() for path in package.files}
    report.uncovered += (file for file in apart if file.path not in known)
    if result.packages:
        reason = "left out by a build constraint or by its folder's name"
        report.uncovered += (Uncovered(path, check, reason) for path in files if path not in known)
    elif not result.errors:
        report.uncovered += (Uncovered(path, check, "in no package") for path in files)
    if covered := len(known.intersection(files)):
        report.checks.append(target.coverage(check, checker, go.description, covered))
    waiting = {
        name.partition(" ")[0].removesuffix("_test")
        for name in reached
        if not result.packages[name].compiled and result.packages[name].files
    } - {name.partition(" ")[0].removesuffix("_test") for name in result.errors}
    if waiting or "" in result.errors:
        what = count(len(waiting), "more package") if waiting else "The module"
        report.add(
            target.gap(check, checker, f"{what} cannot be compiled until those errors are gone.")
        )
    return report
