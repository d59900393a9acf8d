"""Turns libtest's cases into tests with ids, places and messages."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from tar_toolkit.runners import Failure, Job, SuiteReport, keep_differences, shorten

from ..messages import program_sources
from .libtest import Case, Program, programs

_DOC_TEST = re.compile(r"(?P<file>.+?) - (?P<item>.*?) ?\(line (?P<line>\d+)\)")
_PANIC = re.compile(
    r"^thread '.*panicked at (?P<file>.+):(?P<line>\d+):\d+:\n"
    r"(?P<message>(?s:.*?))(?:\n(?:note: run with|stack backtrace:)(?s:.*)|\Z)",
    re.M,
)


class Ran(NamedTuple):
    """A program that was started, and its tests."""

    program: Program
    ids: dict[str, str]
    """By the names that the program gives them."""


def add_results(job: Job, report: SuiteReport, output: str, seen_at: Path) -> list[Ran]:
    """Record in the report each test that `cargo test` ran, and return them by program.

    Args:
        seen_at: The workspace's root as Cargo saw it.
    """
    sources, ran = program_sources(output), []
    for program in programs(output):
        source = sources.get(os.path.basename(program.path or ""))
        whole = os.path.relpath(seen_at / job.suite.name / (source or "Cargo.toml"), seen_at)
        root = job.ctx.workspace / whole
        ids = _unit_ids(job, root, program) if program.path else _doc_ids(job, program)
        ran.append(Ran(program, {case.name: test for test, case in ids}))
        for test, case in ids:
            if case.verdict == "unfinished":
                report.running[test] = None
            else:
                report.record(test, case.verdict, _failure(job, case))
        said = shorten(program.output.strip())
        if not program.has_harness and program.path:
            report.exit_code_only.append(test := f"{whole}::main")
            ran[-1].ids["main"] = test
            failure = Failure("The program failed.", output=said)
            report.record(test, "failed" if program.failed else "passed", failure)
        elif not program.is_complete and not program.failed:  # As when a test calls exit(0).
            report.gaps.append(Failure(f"Not all tests of {whole} were reported.", output=said))
        elif program.failed and (
            not program.is_complete or all(case.verdict != "failed" for case in program.cases)
        ):
            report.record(whole, "error", Failure("The test program crashed.", output=said))
    return ran


def _unit_ids(job: Job, root: Path, program: Program) -> list[tuple[str, Case]]:
    """A test is named by the file of its module, and its path within that file."""
    found = []
    for case in program.cases:
        file, folder, names = root, root.parent, case.name.split("::")
        while len(names) > 1:
            folder /= names[0].removeprefix("r#")
            if not (inner := next(filter(os.path.isfile, _module_files(folder)), None)):
                break
            file, names = Path(inner), names[1:]
        found.append((f"{os.path.relpath(file, job.ctx.workspace)}::{'::'.join(names)}", case))
    return found


def _module_files(folder: Path) -> tuple[str, str]:
    return f"{folder}.rs", f"{folder}/mod.rs"


def _doc_ids(job: Job, program: Program) -> list[tuple[str, Case]]:
    """An example is numbered within its item, since its line changes with any edit above it."""
    parsed = [(_DOC_TEST.fullmatch(case.name), case) for case in program.cases]
    found, seen = [], Counter[str]()
    for parts, case in sorted(parsed, key=lambda pair: int(pair[0]["line"]) if pair[0] else 0):
        file, item = (parts["file"], parts["item"]) if parts else ("Cargo.toml", case.name)
        name = f"{os.path.normpath(f'{job.suite.name}/{file}')}::doc {item}".rstrip()
        seen[name] += 1
        found.append((f"{name} #{seen[name]}", case))
    return found


def _failure(job: Job, case: Case) -> Failure:
    if not (panics := list(_PANIC.finditer(case.said))):
        return Failure(shorten(case.said))
    panic = panics[-1]
    path = os.path.normpath(os.path.join(job.suite.name, panic["file"]))
    frames = () if os.path.isabs(path) else ((path, int(panic["line"])),)
    printed = shorten(case.said[: panic.start()].strip())
    return Failure(shorten(keep_differences(panic["message"].strip())), frames, output=printed)
