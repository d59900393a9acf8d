"""The reader of TAP."""

import random

import pytest

from tar_toolkit.runners import Exit, SuiteReport, read_tap

MARKS = {
    "passed": ("ok", ""),
    "failed": ("not ok", ""),
    "skipped": ("ok", " # SKIP no database"),
    "xfailed": ("not ok", " # todo later"),
}
NOISE = ["", "building...", "ok  \texample.com/a\t0.1s", "  # note", "1.. 2", "okay", "\x1b[0m"]


def read(text, exit_code=0):
    report = SuiteReport("tap")
    if not read_tap(text.split("\n"), report, " > ".join, lambda path: path):
        return None
    return report.settle(Exit(exit_code))


def document(rng, depth=0, above=()):
    """Random TAP, and the outcome of each test in it that holds no other."""
    lines, outcomes, count = [], {}, rng.randint(1, 4)
    for number in range(1, count + 1):
        title = f"{rng.choice(['a', 'caf', 'b # c', 'not ok', '1..2'])} {rng.random()}"
        outcome = rng.choice([*MARKS])
        if depth < 3 and rng.random() < 0.3:
            inner, held = document(rng, depth + 1, (*above, title))
            lines += [f"# Subtest: {title}", *(f"    {line}" for line in inner)]
            outcome = "failed" if "failed" in held.values() else "passed"
            outcomes |= held
        else:
            outcomes[" > ".join((*above, title))] = outcome
        word, directive = MARKS[outcome]
        lines.append(f"{word} {number} - " + title.replace("#", "\\#") + directive)
        if rng.random() < 0.3:
            lines += ["  ---", "  output: |", "    not ok 9", "    1..9", "    ...", "  ..."]
        lines += rng.sample(NOISE, rng.randrange(2))
    lines.insert(rng.choice([0, len(lines)]), f"1..{count}")
    return lines, outcomes


def test_any_document_is_read_whole():
    rng = random.Random(5)
    for _ in range(500):
        lines, outcomes = document(rng)
        more, others = document(rng) if rng.random() < 0.3 else ([], {})
        text = rng.choice(["\n", "\r\n"]).join([*lines, *(["TAP version 14"] * bool(more)), *more])
        report = read(text)
        assert (report.outcomes, report.complete) == (outcomes | others, True), text


def test_a_document_that_lost_its_end_or_a_test_is_not_complete():
    rng = random.Random(6)
    for _ in range(300):
        lines = ["TAP version 13", *document(rng)[0]]
        needed = [
            at
            for at, line in enumerate(lines)
            if line.startswith(("ok ", "not", "1..")) and line not in NOISE
        ]
        at = rng.choice(needed)
        for damaged in (lines[:at], lines[:at] + lines[at + 1 :]):
            assert not read("\n".join(damaged)).complete, damaged


def test_noise_never_raises():
    rng = random.Random(7)
    words = ["ok", "not ok", " 1", "1..", "2", "#", " SKIP", "\n", "  ", "---", "...", "\\", "\0"]
    for _ in range(3000):
        read("".join(rng.choices(words, k=30)))


@pytest.mark.parametrize("text", ["", "ok", "ok  \tpkg\t0.1s", "test a ... ok", "ok 1 - no plan"])
def test_other_output_is_no_tap(text):
    assert read(text) is None


@pytest.mark.parametrize(
    "text",
    [
        "1..2\nok 1\nBail out! no database\nok 2",
        "1..1\nok 1\nok 2",
        "1..1\n    1..2\n    ok 1\nok 1",
        "1..1\n" + "".join(f"{' ' * depth}ok 1\n" for depth in range(1, 200)) + "ok 1",
    ],
)
def test_tap_that_fails_as_a_whole(text):
    assert read(text).problems


def test_a_failure_has_its_group_message_and_place():
    text = "TAP version 13\n# adds\nnot ok 1 equal\n"
    text += "  ---\n  expected: 2\n  at: f (a.js:3:1)\n  ...\n1..1"
    failure = read(text, 1).failures["adds > equal"]
    assert (failure.message, failure.frames) == ("expected: 2", (("a.js", 3),))


def test_subtests_in_braces_follow_their_test():
    inner = "    ok 1 - x\n    1..1\n}\n"
    text = f"TAP version 13\nok 1 - a # time=3ms {{\n{inner}\nok 2 - b {{\n{inner}1..2"
    report = read(text)
    assert (report.outcomes, report.complete) == ({"a > x": "passed", "b > x": "passed"}, True)
