"""What a full run left out, although the project's own command may leave it out too."""

import re
from posixpath import basename

from tarloop import Context

from .records import Report, Uncovered, file_of
from .sources import read_source
from .suites import Suite

_DEFINES_TEST = re.compile(
    r"^[ \t]*((async )?def test|func Test(?!Main)|(await )?(it|test|describe|t(ap)?\.test)[(.])",
    re.M,
)


def uncovered(
    ctx: Context, suites: list[Suite], ran: list[tuple[Suite, Report]]
) -> list[Uncovered]:
    found = [Uncovered("project", s.name, s.language or "command") for s in suites if s.optional]
    seen = {file_of(test) for _, r in ran for test in (*r.outcomes, *r.deselected)}
    for suite, report in ran:
        found += report.uncovered
        if report.deselected:
            found.append(Uncovered("deselected", suite.name, str(len(report.deselected))))
        # A JUnit report need not name files.
        if report.ended and not (suite.command and seen.isdisjoint(suite.files)):
            found += (Uncovered("file", file) for file in _passed_over(ctx, suite, seen))
    return list(dict.fromkeys(found))


def _passed_over(ctx: Context, suite: Suite, seen: set[str]) -> list[str]:
    """The files with tests of which none was reported, as through `testpaths` or a build tag."""
    others = [file for file in suite.files if file not in seen]
    if suite.script and suite.script.build:  # A source is reported under its built file's name.
        built = {_stem(file) for file in seen if not file.endswith(("ts", "tsx"))}
        others = [file for file in others if _stem(file) not in built]
    return [file for file in others if _DEFINES_TEST.search(read_source(ctx, file))]


def _stem(path: str) -> str:
    return basename(path).rpartition(".")[0]
