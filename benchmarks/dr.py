"""dr's accuracy, its confidence, and its speed beside pydoc.

Accuracy: titles of questions that people asked on Stack Overflow (CC BY-SA), each given to dr with
no `package` or `language`, in a project of one language (dr_corpus.py). Python's are from CoNaLa
(Yin, Deng, Chen, Vasilescu and Neubig, 2018), whose annotators picked the code that answers each.
A question counts if such code calls just one installed function, which is then the right answer.
A seeded hash of the question's id deals half to tuning; only the other half is scored here. The
Go and JavaScript questions are from readers' lists of much-voted ones (dr_public.py names them),
have model-labelled answers, and were never tuned on. The model is the optional embedding model.

The confidence is checked on those, and on model-written questions with model-labelled answers
(dr_questions/) that it was not fitted on. These say nothing of accuracy, since the same model wrote
dr's vocabulary.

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

from dr_corpus import Question, model_folder, project, questions, toolbox
from dr_public import public_questions
from table import Table

TARGET = 0.85
NAMES = ("json.loads", "flask.redirect", "sqlalchemy.select", "pandas.merge")


class Asked(NamedTuple):
    question: Question
    place: int
    confidence: float | None
    ms: float


async def ask_all(wanted: list[Question], model: Path | None = None) -> list[Asked]:
    found = []
    for name in dict.fromkeys(question.project for question in wanted):
        async with toolbox(name, model=model) as box:
            await box.call("dr", {"query": "index all of it"})
            for question in (each for each in wanted if each.project == name):
                start = time.perf_counter()
                result = await box.call("dr", {"query": question.text})
                ms = (time.perf_counter() - start) * 1000
                assert not result.data["gaps"] or name == "project", result.text
                assert "Ranked without" not in result.text, result.text
                found.append(
                    Asked(question, question.place(result.data["results"]), result.confidence, ms)
                )
    return found


def accuracy(plain: list[Asked], with_model: list[Asked]) -> None:
    print(
        "| Held-out questions | Number | Right first | In the top five "
        "| With the model: first | In the top five |\n" + "|---" * 6 + "|"
    )
    groups = {"All": None, "Python": "python", "JavaScript": "typescript", "Go": "go"}
    for label, name in groups.items():
        cells = []
        for asked in (plain, with_model):
            places = [each.place for each in asked if name in (None, each.question.project)]
            cells += [f"{mean(0 < place <= most for place in places):.1%}" for most in (1, 5)]
        print(f"| {label} | {len(places)} | {' | '.join(cells)} |")
    pairs = [(bool(a.place), bool(b.place)) for a, b in zip(plain, with_model, strict=True)]
    five = mean(right for right, _ in pairs)
    margin = 1.96 * (five * (1 - five) / len(pairs)) ** 0.5
    print(
        f"\nThe top five's {five:.1%} has a margin of {margin * 100:.0f} points at 95% confidence, "
        f"and {'meets' if five >= TARGET else 'misses'} the target of {TARGET:.0%}. The model "
        f"brings {pairs.count((False, True))} questions into the top five and puts "
        f"{pairs.count((True, False))} out. A warm question takes "
        f"{median(each.ms for each in plain):.0f} ms, or "
        f"{median(each.ms for each in with_model):.0f} ms with the model.\n"
    )


def refusals(people: list[Asked], written: list[Asked]) -> None:
    hopeless = [each for each in written if not each.question.accepted]
    refused = [sum(each.confidence is None for each in group) for group in (hopeless, people)]
    print(
        f'"Nothing fits" was said of {refused[0]} of {len(hopeless)} model-written questions that '
        f"have no answer, and of {refused[1]} of people's {len(people)}, which all have one.\n"
    )


def calibration(groups: dict[str, list[Asked]]) -> None:
    print(
        "| Questions | Answered | Mean confidence | Right first | Expected calibration error "
        "| Brier score | That of the best constant |\n" + "|---" * 7 + "|"
    )
    for label, asked in groups.items():
        pairs = [(e.confidence, e.place == 1) for e in asked if e.confidence is not None]
        error = sum(
            abs(sum(said - right for said, right in pairs if min(int(said * 5), 4) == step))
            for step in range(5)
        ) / len(pairs)
        claimed, base = (mean(values) for values in zip(*pairs, strict=True))
        brier = mean((said - right) ** 2 for said, right in pairs)
        print(
            f"| {label} | {len(pairs)} | {claimed:.2f} | {base:.2f} | {error:.3f} | {brier:.3f} "
            f"| {base * (1 - base):.3f} |"
        )
    print()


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
    for each in pythons[::3]:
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
    held_out = [each for each in public_questions() if each.part == "held-out"]
    plain, with_model = await ask_all(held_out), await ask_all(held_out, model_folder())
    written = await ask_all([each for each in questions() if each.part in ("held-out", "late")])
    accuracy(plain, with_model)
    refusals(plain, written)
    calibration(
        {"People's": plain, "People's, with the model": with_model, "Model-written": written}
    )
    await speed(written)


if __name__ == "__main__":
    asyncio.run(main())
