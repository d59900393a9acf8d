"""The readers of checkers' output give back what a checker meant, and never crash."""

import json
from contextlib import suppress
from dataclasses import astuple
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tar_toolkit.checking import ReportedProblem, read_lines, read_sarif

seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)

paths = st.from_regex(
    r"(/|\./)?([a-zé(][a-z)_ -]{0,5}/){0,2}[a-z]{1,5}\.[a-z]{1,3}", fullmatch=True
)
numbers = st.integers(1, 10**6)
messages = st.from_regex(r"bad [a-z'`é]{1,8}( at b\.c:3:4: x| in f\(1,2\): y|: z)?", fullmatch=True)
severities = st.sampled_from(["error", "warning"])
problems = st.builds(
    ReportedProblem, paths, numbers, numbers, severities, st.just("E101"), messages
)

# Each with what it does not say.
FORMATS = [
    ("{path}:{line}:{column}: {message}", {"severity": None, "code": ""}),
    ("{path}:{line}: {message}", {"severity": None, "code": "", "column": 1}),
    ("{path}:{line}:{column}: {code} {message}", {"severity": None}),
    ("{path}:{line}:{column} {code} {message}", {"severity": None}),
    ("{path}:{line}:{column}: {severity}: {message} [{code}]", {}),
    ("{path}:{line}:{column}: {severity}[{code}]: {message}", {}),
    ("{path}:{line}:{column}:9:9: {severity}: {message}  [{code}]", {}),
    ("  {path}:{line}:{column} - {severity} {code}: {message}", {}),
    ("{path}({line},{column}): {severity} {code}: {message}", {}),
    ("{path}({line}) : {severity} {code}: {message}", {"column": 1}),
    ("{severity}[{code}]: {message}\n  --> {path}:{line}:{column}\n   |", {}),
    (
        "\x1b[1m{path}:{line}:{column}:\x1b[m\x1b[K \x1b[31m{severity}: \x1b[0m{message} [{code}]",
        {},
    ),
]
NOISE = ["", "Found 3 errors.", "12:30:45 started", "    3 | int x;", "a.c: In function 'f':"]


@seeded
@given(
    st.lists(st.tuples(problems, st.sampled_from(FORMATS), st.sampled_from(NOISE)), max_size=4),
    st.sampled_from(["\n", "\r\n"]),
)
def test_printed_findings_are_read_back(printed, ending):
    text = "".join(f"{noise}\n{form.format(**vars(one))}\n" for one, (form, _), noise in printed)
    expected = [ReportedProblem(**vars(one) | unsaid) for one, (_, unsaid), _ in printed]
    assert read_lines(text.replace("\n", ending)) == expected


@seeded
@given(st.text("a.1:(), ->[]\x1b\nerror"))
def test_any_text_can_be_read(text):
    assert all(one.path and one.line > 0 and one.column > 0 for one in read_lines(text))


def log(*results, **run):
    return json.dumps({"version": "2.1.0", "runs": [{"results": results, **run}]})


@seeded
@given(st.lists(problems, max_size=4))
def test_sarif_is_read_back(found):
    def result(one):
        uri = "file://" * one.path.startswith("/") + quote(one.path)
        region = {"startLine": one.line, "startColumn": one.column}
        place = {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}
        said = {"ruleId": one.code, "level": one.severity, "message": {"text": one.message}}
        return said | {"locations": [place]}

    assert read_sarif(log(*map(result, found))) == found


def test_sarif_that_refers_to_its_own_tables():
    rule = {
        "id": "R1",
        "defaultConfiguration": {"level": "error"},
        "messageStrings": {"m": {"text": "{0} is unused"}},
    }
    place = {"physicalLocation": {"artifactLocation": {"index": 0}}}
    result = {"ruleIndex": 0, "message": {"id": "m", "arguments": ["x"]}, "locations": [place]}
    gone = [{"suppressions": [{"kind": "inSource"}]}, {"kind": "pass"}, {"baselineState": "absent"}]
    text = log(
        result,
        {"message": {"text": "nowhere"}},
        *(result | change for change in gone),
        tool={"driver": {"rules": [rule]}},
        artifacts=[{"location": {"uri": "a.c", "uriBaseId": "SRC"}}],
        originalUriBaseIds={
            "SRC": {"uri": "src/", "uriBaseId": "TOP"},
            "TOP": {"uri": "file:///p/"},
        },
    )
    assert list(map(astuple, read_sarif(text))) == [
        ("/p/src/a.c", 1, 1, "error", "R1", "x is unused"),
        ("", 1, 1, "warning", "", "nowhere"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        '{"runs": null}',
        '{"runs": [{}]}',
        log(invocations=[{"executionSuccessful": False}]),
    ],
)
def test_sarif_of_no_finished_run_is_refused(text):
    with pytest.raises(ValueError):
        read_sarif(text)


KEYS = ["message", "text", "locations", "physicalLocation", "region", "startLine", "ruleIndex"]
values = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=2),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=6,
)


@seeded
@given(values)
def test_damaged_sarif_raises_only_value_error(result):
    with suppress(ValueError):
        assert all(isinstance(one.message, str) for one in read_sarif(log(result)))
