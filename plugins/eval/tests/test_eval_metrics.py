"""The metrics, against values worked out from the definitions without the code."""

from math import comb

import pytest

from tar_eval.analysis.conduct import conduct_of
from tar_eval.analysis.statistics import paired_bootstrap, ratio_intervals, wilson
from tar_eval.analysis.summary import summarise
from tar_eval.records import Record
from tarloop import Call, Result, Usage, events


def call(name, status, juncture, **labels):
    finished = events.CallFinished(
        call=Call(name=name, id=name),
        result=Result(status=status, text=""),
        labels={"juncture": juncture, **labels},
    )
    return [finished]


def thought(text):
    return [events.Thought(text=text)]


EDIT = [events.FilesChanged(call_id="edit", changes=()), *call("edit", "ok", "exploration")]
BAD_EDIT = call("edit", "error", "exploration")
FAIL, PASS = call("tr", "fail", "verification"), call("tr", "pass", "verification")
SEARCH, AGAIN = call("cs", "ok", "retrieval"), call("cs", "ok", "retrieval", routing="redundant")
THINK = thought("One.\n\nTwo.\n```\na\n\nb\n```\nStatus: solved") + call("think", "ok", "")
GATE = [events.Told(source="verify", text="Your answer is not accepted yet. failed: 1 test.")]


def run(task, status, trace=(), strategy="tar", **values):
    trace = list(trace)
    known = {"category": "repair", "difficulty": "easy", "language": "go", "model": "m"}
    known |= {"question": "q", "scored_by": "tests", "conduct": conduct_of(trace)}
    known["changed"] = ("a",) if EDIT[0] in trace else ()
    return Record(task=task, strategy=strategy, status=status, **known | values)


RUNS = [
    # Calls: 6, 3, 3, 2, 1 and 2, so 17. One is refused, and one is a repeat.
    run(
        "a",
        "correct",
        THINK + SEARCH + AGAIN + EDIT + FAIL + EDIT + PASS,
        claimed=True,
        outcome="verified",
        seconds=6,
        usage=Usage(input_tokens=90, output_tokens=30, cost=0.5),
    ),
    run("a", "wrong", FAIL + EDIT + PASS, seed=1, claimed=True, outcome="verified", seconds=3),
    run("b", "wrong", SEARCH + EDIT + FAIL, claimed=True, outcome="failed", difficulty="hard"),
    run(
        "b",
        "wrong",
        EDIT + BAD_EDIT,
        seed=1,
        difficulty="hard",
        usage=Usage(input_tokens=20, cost=0.1),
    ),
    run("c", "wrong", thought("Easy.") + EDIT, claimed=True, category="generation"),
    run("d", "correct", EDIT + GATE + EDIT),
    run("e", "error", FAIL + FAIL, question="", claimed=True, seconds=99),
    run("a", "wrong", strategy="cot"),
    run("a", "wrong", strategy="cot", seed=1),
    run("d", "correct", strategy="cot"),
    run("e", "correct", strategy="cot"),
    run("a", "wrong", thought("1\n\n2\n\n3") * 5, strategy="self-consistency"),
]


def test_metrics_on_known_traces():
    summary = summarise(RUNS, ["cot", "tar", "self-consistency"])
    tar = summary["strategies"]["tar"]
    assert tar["accuracy"] == (0.5 + 0 + 0 + 1) / 4
    assert tar["runs"] == {"correct": 2, "wrong": 4, "error": 1, "unscored": 0, "skipped": 0}
    assert {name: found["value"] for name, found in tar["metrics"].items()} == pytest.approx(
        {
            "call_accuracy": 16 / 17,
            "redundancy": 1 / 17,
            "calls": 17 / 6,
            "chain_length": (17 + 2 + 1) / 6,
            "recovery": 2 / 3,  # The second run's failure came before any change.
            "false_claims": 3 / 4,
            "false_verified": 1 / 2,
            "tokens": (120 + 20) / 2,
            "cost": 0.6 / 2,
            "seconds": 9 / 6,
        }
    )
    assert tar["junctures"] == {"retrieval": 3, "verification": 5, "exploration": 9}
    kinds = ("over-reliance", "misinterpretation", "tool misuse", "cost avoidance")
    assert tar["error_kinds"] == dict.fromkeys(kinds, 1)
    by = {field: {k: v["accuracy"] for k, v in rows.items()} for field, rows in tar["by"].items()}
    assert by["difficulty"] == {"easy": 0.5, "hard": 0}
    assert by["category"] == {"repair": 0.5, "generation": 0}
    assert by["seed"] == {"0": 0.5, "1": 0}
    assert summary["strategies"]["self-consistency"]["metrics"]["chain_length"]["value"] == 3
    against_cot = summary["comparisons"][0]  # Tasks a and d: e has no score under tar.
    assert (against_cot["tasks"], against_cot["difference"], against_cot["p"]) == (2, 0.25, None)
    assert [(p["task"], p["kind"]) for p in summary["problems"]] == [("e", "error")]


@pytest.mark.parametrize(
    ("command", "code", "expected"),
    [
        ("grep -r python .", 1, (None, 0)),
        ("cat go.mod", 0, (None, 0)),
        ("pytset", 127, (None, 1)),
        ("cd a && CI=1 .venv/bin/python -m pytest", 1, ("fail", 0)),
        ("go test ./...", 0, ("pass", 0)),
    ],
)
def test_only_a_shell_command_that_runs_code_is_a_check(command, code, expected):
    finished = events.CallFinished(
        call=Call(name="shell", id="1", arguments={"command": command}),
        result=Result(status="ok", text="", data={"exit_code": code}),
    )
    found = conduct_of([finished])
    assert (found.last_check, found.refused) == expected


@pytest.mark.parametrize(
    ("hits", "count", "expected"),
    [(81, 263, (0.2553, 0.3662)), (0, 20, (0, 0.1611)), (1, 29, (0.0061, 0.1718))],
)
def test_wilson_gives_the_roots_of_the_score_equation(hits, count, expected):
    found = wilson(hits / count, count)
    assert found == pytest.approx(expected, abs=1e-4)
    for end in found:
        assert (hits / count - end) ** 2 == pytest.approx(3.841459 * end * (1 - end) / count)


def test_the_bootstraps_match_their_exact_distributions():
    # Of 20 tasks, 6 favour the first strategy and 2 the second: a resample is trinomial.
    chance = sum(
        comb(20, won) * comb(20 - won, lost) * 0.3**won * 0.1**lost * 0.6 ** (20 - won - lost)
        for won in range(21)
        for lost in range(won, 21 - won)
    )
    _, p = paired_bootstrap([1] * 6 + [-1] * 2 + [0] * 12)
    flipped = 2 * sum(comb(8, lost) for lost in range(3)) / 2**8
    assert p == pytest.approx(max(2 * chance, flipped), abs=0.015)
    assert paired_bootstrap([1] * 4 + [0] * 6)[1] == pytest.approx(2 / 2**4, abs=0.01)
    assert paired_bootstrap([0] * 20) == ((0, 0), 1)
    # A binomial of 20 at one half has its 2.5% and 97.5% points at 6 and 14.
    assert paired_bootstrap([1, 0] * 10)[0] == pytest.approx((0.3, 0.7))
    assert ratio_intervals([[3], [0]] * 10, [[3]] * 20) == [pytest.approx((0.3, 0.7))]
