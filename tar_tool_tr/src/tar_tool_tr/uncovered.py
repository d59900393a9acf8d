"""What a full run left out, although the project's own command may leave it out too."""

from collections.abc import Collection
from posixpath import basename

from tar_toolkit.runners import Runners, Suite, SuiteReport, Uncovered, file_of, within
from tarloop import Context


def uncovered(
    ctx: Context, suites: list[Suite], ran: list[tuple[Suite, SuiteReport]], files: Collection[str]
) -> list[Uncovered]:
    seen = {file_of(test) for _, r in ran for test in (*r.outcomes, *r.deselected)}
    # A command that names no files may have run a suite that is left to it.
    unsure = [suite.name for suite, report in ran if report.files_unknown]
    found = [
        Uncovered("project", suite.name, suite.language or "command")
        for suite in suites
        if suite.optional or suite.left_to_outer
        if not (suite.left_to_outer and any(within(file, suite.name) for file in seen))
        if seen.isdisjoint(suite.files)
        if suite.optional or not any(within(suite.name, name) for name in unsure)
    ]
    for suite, report in ran:
        found += report.uncovered
        if report.deselected:
            found.append(Uncovered("deselected", suite.name, str(len(report.deselected))))
        if report.ended and not report.files_unknown:
            found += (Uncovered("file", file) for file in _passed_over(ctx, suite, seen, files))
    return list(dict.fromkeys(found))


def _passed_over(ctx: Context, suite: Suite, seen: set[str], files: Collection[str]) -> list[str]:
    """The files with tests of which none was reported, as through `testpaths` or a build tag."""
    # A test that is built first is reported under its built file's name.
    built = {_stem(file) for file in seen.difference(files)}
    others = (file for file in suite.files if file not in seen and _stem(file) not in built)
    runners = ((file, ctx.service(Runners).for_file(file)) for file in others)
    return [f for f, r in runners if r and r.defines_test and r.defines_test.search(r.read(f))]


def _stem(path: str) -> str:
    return basename(path).rpartition(".")[0]
