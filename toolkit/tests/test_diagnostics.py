from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from tar_toolkit.checking import Coverage, Report, Source, Uncovered, new_diagnostics


def findings(lines, path="a.py", check="types"):
    """One for each line that holds the word `bad`."""
    source = Source(Path("/w"), path, "\n".join(lines).encode())
    numbers = (n for n, line in enumerate(lines, 1) if "bad" in line)
    return [source.diagnostic(n, 1, "error", check, "E1", f"bad, see line {n}") for n in numbers]


def test_moved_indented_and_renamed_findings_are_old():
    old = findings(["bad(1)", "x", "bad(2)"])
    assert not new_diagnostics(old, findings(["", "if x:", "    bad(2)", "bad(1)"]))
    assert not new_diagnostics(old, findings(["bad(1)", "bad(2)"], path="moved.py"))


def test_a_copy_is_new_and_is_the_one_named():
    old = findings(["a", "bad()", "b"])
    new = new_diagnostics(old, findings(["c", "bad()", "d", "a", "bad()", "b"]))
    assert [found.line for found in new] == [2]


def test_a_fix_does_not_excuse_another_finding():
    assert new_diagnostics(findings(["total = bad(price)"]), findings(["return [bad]"]))


def test_rewording_keeps_a_finding_old_unless_it_is_about_security():
    before, after = ["total = bad(price)"], ["totals = bad(prices)"]
    assert not new_diagnostics(findings(before), findings(after))
    assert new_diagnostics(findings(before, check="security"), findings(after, check="security"))


LINES = st.lists(st.sampled_from(["bad(a)", "bad(b)", "  bad(a)", "fine", ""]), max_size=12)


@settings(derandomize=True, database=None, deadline=None)
@given(LINES, LINES, st.randoms())
def test_exactly_the_added_findings_are_new(kept, added, random):
    lines = kept + added
    random.shuffle(lines)
    assert len(new_diagnostics(findings(kept), findings(lines))) == len(findings(added))


def test_columns_count_characters():
    source = Source(Path("/w"), "a.go", "\ufeffx\r\n'é😀' + q\r\n".encode())
    for unit, column in (("utf-8", 12), ("utf-16-le", 9), (None, 8)):
        found = source.diagnostic(2, column, "error", "compile", "", "in /w/a.go", unit=unit)
        assert (found.column, found.source, found.message) == (8, "'é😀' + q", "in a.go")


def test_a_report_survives_as_data():
    row = Coverage(".", "go", "lint", "go vet", "failed", reason="no")
    report = Report(findings(["bad"]), [row], [Uncovered("b.go", "lint", "why")])
    assert Report.from_data(report.data()) == report
