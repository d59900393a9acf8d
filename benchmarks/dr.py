"""dr's accuracy, its confidence, and its speed beside pydoc.

Accuracy: model-written questions with model-labelled answers, in dr_questions/, each asked with no
`package` or `language` in a project of one language (dr_corpus.py), or in Flask's own source. The
first questions were written before the ranking and split by a seeded hash: half for tuning, a
quarter to fit the confidence, a quarter held out. The model that wrote them then wrote dr's
vocabulary, so "late" questions were written after its first tuning. The vocabulary and the tuning
questions have grown since, without sight of the other questions; but one model wrote them all, so
people's own words may do worse. The target is judged on all the questions that were never used for
tuning. The confidence's error is measured on those used neither for tuning nor to fit it.

Speed: pydoc is `python -m pydoc NAME` in the same environment, with its bytecode compiled. Warm is
a call to an open Toolbox. A first answer starts with an empty cache, from a new Toolbox in this
process or from the command. pydoc takes no question, so a question is set beside pydoc's time for
the name that answers it. Times are medians.
"""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

from dr_corpus import Question, project, questions, toolbox
from table import Table

TARGET = 0.85
NAMES = ("json.loads", "flask.redirect", "sqlalchemy.select", "pandas.merge")


class Asked(NamedTuple):
    question: Question
    place: int
    confidence: float | None
    ms: float


async def ask_all() -> list[Asked]:
    found = []
    for name in ("python", "typescript", "go", "project"):
        async with toolbox(name) as box:
            await box.call("dr", {"query": "index all of it"})
            for question in (each for each in questions() if each.project == name):
                start = time.perf_counter()
                result = await box.call("dr", {"query": question.text})
                ms = (time.perf_counter() - start) * 1000
                assert not result.data["gaps"] or name == "project", result.text
                found.append(
                    Asked(question, question.place(result.data["results"]), result.confidence, ms)
                )
    return found


def accuracy(asked: list[Asked]) -> None:
    answerable = [each for each in asked if each.question.accepted]
    untuned = [each for each in answerable if each.question.part != "tuning"]
    groups = {
        "Never used for tuning": untuned,
        "- written before the ranking": [e for e in untuned if e.question.part != "late"],
        "- written after the first tuning": [e for e in untuned if e.question.part == "late"],
        **{
            f"- {name}": [e for e in untuned if e.question.project == name]
            for name in ("python", "typescript", "go", "project")
        },
        "- naming a package or language": [e for e in untuned if e.question.names_a_package],
        "- naming neither": [e for e in untuned if not e.question.names_a_package],
        "Used for tuning": [each for each in answerable if each.question.part == "tuning"],
    }
    print(
        "| Questions | Number | Right first | Right in the top five | Target | |\n"
        + "|---" * 6
        + "|"
    )
    for label, group in groups.items():
        first, five = (mean(0 < each.place <= most for each in group) for most in (1, 5))
        goal = (
            f"{TARGET:.0%} | {'met' if five >= TARGET else 'missed'}" if group is untuned else "| "
        )
        print(f"| {label} | {len(group)} | {first:.1%} | {five:.1%} | {goal} |")
    hopeless = [e for e in asked if not e.question.accepted and e.question.part != "tuning"]
    refused = [sum(each.confidence is None for each in group) for group in (hopeless, untuned)]
    print(
        f'\n"Nothing fits" was said of {refused[0]} of {len(hopeless)} questions that have no '
        f"answer, and of {refused[1]} of {len(untuned)} that have one.\n"
    )


def calibration(asked: list[Asked]) -> None:
    unseen = [each for each in asked if each.question.part in ("held-out", "late")]
    pairs = [(each.confidence, each.place == 1) for each in unseen if each.confidence is not None]
    print("| Confidence | Answers | Mean confidence | Right first |\n|---|---|---|---|")
    error = 0.0
    for step in range(5):
        if group := [pair for pair in pairs if min(int(pair[0] * 5), 4) == step]:
            said, was = (mean(values) for values in zip(*group, strict=True))
            error += abs(said - was) * len(group) / len(pairs)
            span = f"{step / 5:.1f} to {step / 5 + 0.2:.1f}"
            print(f"| {span} | {len(group)} | {said:.2f} | {was:.2f} |")
    base = mean(right for _, right in pairs)
    print(
        f"\nExpected calibration error {error:.3f}. Brier score "
        f"{mean((said - right) ** 2 for said, right in pairs):.3f}, where the best constant gives "
        f"{base * (1 - base):.3f}.\n"
    )


def command_ms(*argv: str | Path, **variables: str) -> float:
    start = time.perf_counter()
    quiet = subprocess.DEVNULL
    subprocess.run(argv, check=True, stdout=quiet, stderr=quiet, env=os.environ | variables)
    return (time.perf_counter() - start) * 1000


def pydoc_ms(name: str) -> float:
    python = project("python") / ".venv/bin/python"
    return median(command_ms(python, "-m", "pydoc", name, PAGER="cat") for _ in range(5))


async def first_ms(query: str) -> float:
    with tempfile.TemporaryDirectory() as cache:
        start = time.perf_counter()
        async with toolbox("python", Path(cache)) as box:
            result = await box.call("dr", {"query": query})
            assert result.data["results"], result.text
            return (time.perf_counter() - start) * 1000


def first_command_ms(query: str) -> float:
    command = Path(sys.executable).with_name("tarloop"), "call", "dr", json.dumps({"query": query})
    with tempfile.TemporaryDirectory() as cache:
        return command_ms(*command, "-C", project("python"), TARLOOP_CACHE_DIR=cache)


async def speed(asked: list[Asked]) -> None:
    table, pydoc = Table(), {name: pydoc_ms(name) for name in NAMES}
    async with toolbox("python") as box:
        for name in NAMES:
            times = []
            for _ in range(21):
                start = time.perf_counter()
                await box.call("dr", {"query": name})
                times.append((time.perf_counter() - start) * 1000)
            table.row(f"Warm, {name}", median(times), "pydoc", pydoc[name], 7)
    pythons = [
        each for each in asked if each.question.project == "python" and each.question.accepted
    ]
    python = project("python") / ".venv/bin/python"
    theirs, ours = [], []
    for each in pythons[::8]:
        try:
            theirs.append(command_ms(python, "-m", "pydoc", each.question.accepted[0], PAGER="cat"))
            ours.append(each.ms)
        except subprocess.CalledProcessError:  # The label is not a whole name.
            continue
    table.row(f"Warm, {len(ours)} questions", median(ours), "pydoc", median(theirs), 7)
    firsts = {name: name for name in NAMES} | {"flask redirect to another page": "flask.redirect"}
    for query, name in firsts.items():
        ms = median([await first_ms(query) for _ in range(3)])
        table.row(f"First answer, {query}", ms, "pydoc", pydoc[name], 0.1)
    for name in NAMES[:2]:
        ms = median(first_command_ms(name) for _ in range(3))
        table.row(f"First answer by the command, {name}", ms, "pydoc", pydoc[name], 0.1)
    ms = await first_ms("parse a JSON string")
    table.row(
        "First answer, a question of the whole environment", ms, "pydoc", pydoc["json.loads"], 0.1
    )


async def main() -> None:
    asked = await ask_all()
    accuracy(asked)
    calibration(asked)
    await speed(asked)


if __name__ == "__main__":
    asyncio.run(main())
