"""The arguments of each JavaScript runner: the script's own, then ours."""

import os
import re
from pathlib import Path
from urllib.parse import quote

from tar_toolkit.runners import MAX_PATTERN, Job, escape_pattern
from tar_toolkit.sandbox import Sandbox

from .scripts import Step
from .shell import Verbatim, Words, plain
from .short_runs import is_short

INSIDE = Path(__file__).parent / "inside"
# Vite refuses to load a file from outside the project, but leaves a data URL to Node.
_FOR_VITEST = "data:text/javascript," + quote(
    f'export {{ default }} from "{(INSIDE / "vitest.mjs").as_uri()}"', safe=""
)
_GLOB_MARK = re.compile(r"[*?[{(]")
# What a script may ask for that would never end, rewrite snapshots, run only what git calls
# changed, or take the reporter's place. A match takes the option's values with it.
_VALUE, _SWITCH = r"(=[^\0]*|\0[^-\0][^\0]*)", r"(=[^\0]*|\0true|\0false)?"
_DROPPED = {
    "vitest": rf"run|watch|(?<=^\0)dev|(-[wu]|--(run|ui|update|watch)){_SWITCH}"
    rf"|--(reporter|changed){_VALUE}?",
    "jest": rf"(-[uof]|--(updateSnapshot|watch(All)?|only(Changed|Failures)|lastCommit)){_SWITCH}"
    rf"|--changedSince{_VALUE}|--reporters(=[^\0]*|{_VALUE}+)",
    "mocha": rf"(-[wp]|--(watch|parallel|dry-run)){_SWITCH}|(-R|--reporter){_VALUE}",
    "node:test": rf"--watch|--test-update-snapshots|--test-reporter(-destination)?{_VALUE}",
}
_COVERAGE = (
    rf"|--(no-)?(coverage(\.enabled)?|collect-?[cC]overage|experimental-test-coverage){_SWITCH}"
    rf"|--(coverage\.[\w.]+|test-coverage-\w+){_VALUE}?"
)
TYPE_TESTS = re.compile(r"-d\.[cm]?tsx?$")
"""The files that vitest only checks with the compiler."""
_BAIL = r"|(-b|--(no-)?bail)(=[^\0]*|\0\d+)?"
_TAKES_VALUE = re.compile(r"(?!--(test|coverage|runInBand|verbose)$)-[^=]+")


def own_arguments(job: Job, step: Step) -> Words:
    """The script's arguments, less the paths among them if others are selected."""
    joined = "".join(f"\0{word}" for word in step.arguments)
    dropped = _DROPPED[step.runner] + _COVERAGE * is_short(job) + _BAIL * can_bail(job, step)
    if job.select and not any(p.is_dir() or TYPE_TESTS.search(p.name) for p in job.paths):
        dropped += "|--typecheck"
    words = re.sub(rf"\0({dropped})(?=\0|$)", "", joined).split("\0")[1:]
    if not job.select or step.runner == "mocha":
        return words
    return [
        word
        for before, word in zip(["", *words], words, strict=False)
        if word.startswith("-") or _TAKES_VALUE.fullmatch(before) or not _is_path(job, word)
    ]


def can_bail(job: Job, step: Step) -> bool:
    """Whether the run is to end at a failure. It must not at an unselected test's."""
    names_tests = any("::" in selector for selector in job.select)
    is_exact = step.runner == "mocha" or (step.runner != "node:test" and bool(_name_filter(job)))
    return job.fail_fast and (is_exact or not names_tests)


def _is_path(job: Job, word: str) -> bool:
    return "*" in word or "$(" in word or os.path.exists(job.suite.root / plain(word))


def _verbatim(*words: object) -> Words:
    return [Verbatim(word) for word in words]


def _literal(path: str) -> str:
    """The glob that matches only this path."""
    return _GLOB_MARK.sub(r"[\g<0>]", path)


def _name_filter(job: Job) -> list[str]:
    """One pattern holds for all files, so it serves only if every selector names a test."""
    names = [re.sub(r" \[\d+\]$", "", selector.partition("::")[2]) for selector in job.select]
    pattern = "|".join(escape_pattern(name).replace(" > ", " (> )?") for name in names)
    usable = names and all(names) and len(pattern) < MAX_PATTERN and "\0" not in pattern
    return [f"--testNamePattern=^ ?({pattern})( |$)"] if usable else []


def _vitest(job: Job, step: Step) -> Words:
    nested = [os.path.relpath(name, job.suite.name) for name in job.suite.nested]
    ours = _verbatim(
        f"--reporter={_FOR_VITEST}",
        *(["--passWithNoTests"] if "--passWithNoTests" not in step.arguments else []),
        *(f"--exclude={_literal(folder)}/**" for folder in nested),
        *["--coverage.enabled=false"] * is_short(job),
        *["--bail=1"] * can_bail(job, step),
        *("--no-cache", *_name_filter(job), *job.paths),
    )
    return ["run", *own_arguments(job, step), *ours]


def _jest(job: Job, step: Step) -> Words:
    # Patterns are matched against whole paths, and so cannot begin like an option.
    patterns = [
        f"/{escape_pattern(str(path.relative_to(job.suite.root)))}(/|$)" for path in job.paths
    ]
    limited = any(_is_path(job, word) for word in step.arguments[:1])
    if job.suite.nested and not patterns and not limited:
        nested = "|".join(
            escape_pattern(f"{job.ctx.workspace / name}/") for name in job.suite.nested
        )
        patterns = [f"^(?!{nested})/"]
    return own_arguments(job, step) + _verbatim(
        f"--reporters={INSIDE / 'jest.cjs'}",
        f"--cacheDirectory={job.ctx.service(Sandbox).cache / 'jest'}",
        *["--coverage=false"] * is_short(job),
        *["--bail"] * can_bail(job, step),
        *("--ci", "--passWithNoTests", "--no-watchman", *_name_filter(job), *patterns),
    )


def _mocha(job: Job, step: Step) -> Words:
    """Any file may hold hooks for all, so all are loaded and the reporter selects."""
    ours = ["--no-parallel", "--no-watch", "--no-dry-run", "--full-trace"]
    ours += ["--bail"] * can_bail(job, step)
    return own_arguments(job, step) + _verbatim(f"--reporter={INSIDE / 'mocha.cjs'}", *ours)


def for_node_test(job: Job, step: Step, files: list[str], globs: bool) -> Words:
    """`files` are the selected ones. `globs` is whether Node takes each path for a pattern."""
    name = _literal if globs else str
    words = _verbatim("--test", f"--test-reporter={INSIDE / 'node_test.mjs'}")
    words += _verbatim(f"--require={INSIDE / 'node_test_file.cjs'}")
    root, moved = job.suite.root, any(line.startswith("cd ") for line in step.setup)
    for word in own_arguments(job, step):  # sh knows no `**`, and Node before 21 no patterns.
        pattern = not moved and re.match(r"[\w.][^=]*\*", plain(word))
        found = (
            sorted(root.glob(re.sub(r"(?<=[^/])\*\*|\*\*(?!/)", "*", plain(word))))
            if pattern
            else []
        )
        inside = [name(f"./{path.relative_to(root)}") for path in found]
        words += _verbatim(*(path for path in inside if "/node_modules/" not in path)) or [word]
    return words + _verbatim(*(name(str(job.ctx.workspace / file)) for file in files))


ARGUMENTS = {"vitest": _vitest, "jest": _jest, "mocha": _mocha}
