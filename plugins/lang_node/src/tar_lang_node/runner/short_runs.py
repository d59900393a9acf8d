"""What differs in a run that is to answer one question soon, and is no verdict on the suite."""

import re
from dataclasses import replace

from tar_toolkit.runners import Failure, Job, SuiteReport, read_source

from .scripts import NodeScript, Other, Step
from .shell import Words

_REPORTS_COVERAGE = re.compile(r"\b(nyc|c8) (report|check-coverage)\b")
_NYC_SETTINGS = (".nycrc*", "nyc.config.*")
_NYC_LOADS = re.compile(r"""\b(require|extends)["']?\s*:| (--require|-i)\b""")
_NYC_OFF = ["--check-coverage=false", "--instrument=false", "--silent"]


def is_short(job: Job) -> bool:
    """Whether it runs only some tests, or tries other content. No gate of the suite applies."""
    return bool(job.select or job.replaced)


def only_tests(script: NodeScript, needs_build: bool) -> list[Step | Other]:
    """The commands that run tests, and those that prepare for them."""
    is_test = [isinstance(c, Step) or c.kind == "test" for c in script.commands]
    if not any(is_test):
        return script.commands
    left_out = ("check", "online") if needs_build else ("check", "online", "build")
    return [
        command
        for at, command in enumerate(script.commands)
        if isinstance(command, Step)
        or (
            any(is_test[at:])
            and command.kind not in left_out
            and (is_test[at] or not _REPORTS_COVERAGE.search(command.line))
        )
    ]


def without_coverage(job: Job, step: Step) -> Step:
    """The step, outside the tool that measures its coverage."""
    if step.wrapper[:1] == ["nyc"] and _NYC_LOADS.search(_nyc_settings(job, step.wrapper)):
        # It loads the project's compiler too.
        kept = [word for word in step.wrapper if not word.startswith("--check-coverage")]
        return replace(step, wrapper=[*kept, *_NYC_OFF])
    return replace(step, wrapper=[]) if step.wrapper[:1] in (["c8"], ["nyc"]) else step


def _nyc_settings(job: Job, wrapper: Words) -> str:
    root = job.suite.root
    files = [path for pattern in _NYC_SETTINGS for path in root.glob(pattern)]
    in_manifest = read_source(job.ctx, root / "package.json").partition('"nyc": {')[2]
    return " ".join([*wrapper, in_manifest, *(read_source(job.ctx, path) for path in files)])


def note_early_end(job: Job, report: SuiteReport) -> None:
    """After a failure that ended the run, what was cut short neither failed nor was skipped."""
    if job.fail_fast and report.failures:
        report.running.clear()
        report.ended = True
        report.outcomes.update((t, "not_run") for t, o in report.outcomes.items() if o == "skipped")
        report.gaps.append(Failure("The run ended at its first failure."))
