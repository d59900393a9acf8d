"""The readers of reports, on damaged ones: no crash, and no pass that the intact one lacks."""

import json
import random
import re
import shlex

import pytest

from tar_lang_go.runner.events import GoReader, Package
from tar_lang_node.runner.shell import commands_of, plain
from tar_lang_python.runner.invocations import declared_in
from tar_tool_tr.render import render
from tar_tool_tr.verdict import Verdict
from tar_toolkit.runners import Exit, SuiteReport, TestReport, read_events, read_junit, selectors
from tar_toolkit.runners.ids import MAX_SELECTOR

FAILURE = {"message": "assert 1 == 2", "frames": [["a.py", 3]], "expected": "2", "actual": "1"}
EVENTS = [
    {"event": "begin", "runner": "pytest"},
    {"event": "collected", "ids": ["a.py::a", "a.py::b"]},
    {"event": "start", "id": "a.py::a"},
    {"event": "result", "id": "a.py::a", "outcome": "passed"},
    {"event": "start", "id": "a.py::b"},
    {"event": "result", "id": "a.py::b", "outcome": "failed", "failure": FAILURE},
    {"event": "end"},
]
GO = [
    {"Action": "start"},
    {"Action": "run", "Test": "TestA"},
    {"Action": "pass", "Test": "TestA"},
    {"Action": "run", "Test": "TestB"},
    {"Action": "run", "Test": "TestB/c"},
    {"Action": "output", "Test": "TestB/c", "Output": "    a_test.go:9: got 1, want 2\n"},
    {"Action": "fail", "Test": "TestB/c"},
    {"Action": "output", "Test": "TestB", "Output": "panic: no\n\t/a/a.go:4 +0x1\n"},
    {"Action": "fail", "Test": "TestB"},
    {"Action": "output", "Output": "FAIL\n"},
    {"Action": "fail"},
]
JUNIT = b"""<?xml version="1.0" encoding="UTF-8"?>
<testsuites><testsuite failures="1">
<testcase classname="a" name="a" file="a.rb"/>
<testcase classname="a" name="b">
<failure message="no">at a.rb:3</failure>
</testcase>
</testsuite></testsuites>"""
ODD = [
    None,
    -1,
    1e999,
    10**30,
    "",
    "\ud800",
    "\x1b[2J",
    "x" * 9000,
    [],
    [[]],
    {},
    [["a", -5]],
    "fail",
    "\0",
    f"{'x' * 200}[{'9' * 5000} characters cut]{'x' * 200}",
]


def from_events(lines):
    return read_events(lines, SuiteReport("runner"))


def from_go(lines):
    report = SuiteReport("go test")
    files = {"TestA": "a_test.go", "TestB": "a_test.go"}
    GoReader(report, lambda _: Package(".", files), lambda path: path).read(lines, Exit(1))
    return report


def from_junit(lines):
    report = SuiteReport("runner")
    read_junit([b"\n".join(lines)], report, lambda path: path or None)
    return report


READERS = {
    "events": (from_events, [json.dumps(event).encode() for event in EVENTS]),
    "go": (from_go, [json.dumps({**event, "Package": "p"}).encode() for event in GO]),
    "junit": (from_junit, JUNIT.splitlines()),
}


def judge(report, exit_code):
    reports = [(None, report.settle(Exit(exit_code)))]
    return Verdict(reports, [], "all", True, lambda failure: None, lambda path, line: "")


def damage(lines, rng):
    lines, at = list(lines), rng.randrange(len(lines))
    line, place = lines[at], rng.randrange(len(lines[at]) + 1)
    match rng.randrange(6):
        case 0:
            lines.insert(rng.randrange(len(lines)), line)
        case 1:
            rng.shuffle(lines)
        case 2:
            lines[at] = line[:place] + rng.randbytes(3) + line[place + rng.randrange(3) :]
        case 3:
            lines[at] = rng.choice([b"", b"null", b"[" * 5000, b"FAIL p [x", b"\xef\xbb\xbf{}"])
        case 4 if len(lines) > 1:
            del lines[at]
        case _ if line in READERS["events"][1] + READERS["go"][1]:
            event = json.loads(line)
            target = event.get("failure", event)
            target[rng.choice([*target])] = rng.choice(ODD)
            lines[at] = json.dumps(event).encode()
    return lines


@pytest.mark.parametrize(("read", "intact"), READERS.values(), ids=READERS)
def test_a_damaged_report_of_a_failed_run_is_never_a_pass(read, intact):
    assert judge(read(intact), 1).counts["passed"] == 1
    rng = random.Random(7)
    suite = type("Suite", (), {"name": ".", "language": "go"})
    for _ in range(1500):
        lines = intact
        for _ in range(rng.randint(1, 3)):
            lines = damage(lines, rng)
        verdict = judge(read(lines), 1)
        verdict.reports = [(suite, verdict.reports[0][1])]
        text, _ = render(verdict)
        assert verdict.status == "fail", lines
        assert "\x1b" not in text and len(text) < 4000
        report = verdict.report()
        assert TestReport.from_data(json.loads(json.dumps(report.to_data()))) == report


def passing(lines):
    text = b"\n".join(line for line in lines if not re.search(rb"<failure|</failure", line))
    text = text.replace(b'"failed"', b'"passed"').replace(b'"fail"', b'"pass"')
    return text.replace(b"FAIL", b"PASS").replace(b'failures="1"', b'tests="2"').splitlines()


@pytest.mark.parametrize(("read", "intact"), READERS.values(), ids=READERS)
def test_a_passing_report_that_is_cut_or_holds_noise_is_no_pass(read, intact):
    lines = passing(intact)
    assert judge(read(lines), 0).status == "pass"
    whole = b"\n".join(lines)
    for at in range(len(whole)):
        assert judge(read(whole[:at].splitlines()), 0).status != "pass"
        assert judge(read((whole[:at] + b"\0" + whole[at:]).splitlines()), 0).status != "pass"
    for noise in (b"[" * 100_000, b'{"a":' * 100_000, b"<a>" * 100_000, b"1" * 10_000):
        assert judge(read([*lines[:2], noise + b"<", *lines[2:]]), 0).status != "pass"


@pytest.mark.parametrize(
    "xml",
    [
        '<testsuite tests="2">{}</testsuite>',
        '<testsuite>{}<error message="setup"/></testsuite>',
        '<testsuite>{}<testcase name="b" status="failed"/></testsuite>',
        '<testsuite>{}<testcase name="b"><failed/></testcase></testsuite>',
        '<testsuite>{}<testcase name="b"><x><failure/></x></testcase></testsuite>',
        '<testsuite>{}<testcase name="b"><skipped/><failure/></testcase></testsuite>',
        '<!DOCTYPE a [<!ENTITY e SYSTEM "other.xml">]><a>{}&e;</a>',
        '<!DOCTYPE a SYSTEM "other.dtd"><a>{}&e;</a>',
        '<?xml version="1.0" encoding="none"?><a>{}</a>',
    ],
)
def test_junit_that_is_no_pass(xml):
    assert judge(from_junit([xml.format('<testcase name="a"/>').encode()]), 0).status != "pass"


def test_junit_as_tap_writes_it():
    case = '<testcase name="ok" classname="a.js &gt; adds"/>'
    report = from_junit([f'<testsuite tests="3" assertions="2">{case * 2}</testsuite>'.encode()])
    assert judge(report, 0).status == "pass"
    assert [*report.outcomes] == ["a.js::adds > ok", "a.js::adds > ok [2]"]


def test_vast_ids_and_many_failures_take_linear_time():
    test = "a.py::a" + "[/" * 500_000
    assert len(selectors(test)) <= MAX_SELECTOR
    events = ({"Action": "fail", "Package": "p", "Test": f"TestA/{n}"} for n in range(20_000))
    assert len(from_go(json.dumps(event).encode() for event in events).failures) == 20_000


@pytest.mark.parametrize(("read", "intact"), READERS.values(), ids=READERS)
def test_a_report_that_is_cut_short_is_never_a_pass_even_with_exit_code_0(read, intact):
    whole = b"\n".join(intact)
    for end in range(len(whole) + 1):
        assert judge(read(whole[:end].splitlines()), 0).status == "fail"


def test_any_script_is_split_into_the_words_that_the_shell_would_see():
    rng = random.Random(3)
    for _ in range(2000):
        noise = "".join(rng.choices(["a", " ", *"'\"`\\$()&|;<>2\n", "npm run test"], k=12))
        commands_of("test", {"test": noise})
        wanted = [[noise, "b"], ["c", noise]]
        found = commands_of("test", {"test": " && ".join(map(shlex.join, wanted))})
        assert [list(map(plain, words)) for words in found] == wanted


def test_any_recipe_is_followed_or_left_without_an_error(tmp_path):
    rng = random.Random(4)
    words = [
        "test:",
        "\n",
        "\n\t",
        " ",
        "pytest",
        "[testenv]",
        "commands =",
        "-m",
        "unittest",
        "cd",
    ]
    words += ["{posargs}", "$(A)", "A = $(A)$(A)", "'", "\\", "&&", "-c", "\0", "x" * 300, "="]
    for _ in range(2000):
        name = rng.choice(["Makefile", "tox.ini", "scripts/test", "noxfile.py", "pyproject.toml"])
        start = rng.choice(["", "test:\n\tpytest ", "[testenv]\ncommands = pytest "])
        files = {name: start + "".join(rng.choices(words, k=12))}
        found = declared_in(tmp_path, lambda path, files=files: files.get(path, ""))
        assert not any("$" in word for call in found.pytest for word in call.options)
