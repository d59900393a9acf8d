"""`--github`: annotations on the lines, the receipt as the summary, and users' text as text."""

import re
from urllib.parse import unquote

import pytest

pytestmark = pytest.mark.needs("git")

FIX = {"calc.py": ("a - b", "a + b")}


def annotations(output):
    """What the runner would act on: each command's name, properties and message."""
    token, _, rest = output.removeprefix("::stop-commands::").partition("\n")
    lines = rest.partition(f"\n::{token}::\n")[2].split("\n")[:-1]
    found = [re.fullmatch(r"::(\w+) ([^:]*)::(.*)", line).groups() for line in lines]
    return [
        (name, {k: unquote(v) for k, v in re.findall("([^,=]+)=([^,]*)", given)}, unquote(text))
        for name, given, text in found
    ]


@pytest.fixture
def summary(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary.md"))
    return tmp_path / "summary.md"


def test_untested_lines_are_warnings_with_paths_from_the_repositorys_top(calc, tarloop, summary):
    calc.write(FIX).git("init", calc.root.parent)
    calc.git("add", ".")
    calc.git("commit", "-m", "Start")
    calc.write({"a, 100%.py": "def half(n):\n    n += 1\n    return n // 2\n"})
    done = tarloop("verify", "--github", "--allow", "untested")
    ((level, place, text),) = annotations(done.stdout)
    assert (done.returncode, level, place["title"]) == (0, "warning", "tarloop: untested")
    assert (place["file"], place["endLine"]) == ("project/a, 100%.py", "3")
    assert "No test runs" in text
    assert summary.read_text().startswith("### tarloop: unverified, with only doubts that are")


def test_a_failure_is_an_error_on_its_line_and_its_words_stay_text(calc, tarloop, summary):
    words = r"x\n::error::forged\r::add-mask::a %0A\n```\n<img src=x> @all"
    calc.write(FIX).commit().write({"calc.py": ("return a * 2", f'raise OSError("{words}")')})
    done = tarloop("verify", "--github")
    ((level, place, text),) = annotations(done.stdout)
    assert (done.returncode, level, place["file"], place["line"]) == (1, "error", "calc.py", "6")
    assert "::error::forged" in text and "%0A" in text
    heading, _, opening, *inside, closing, _ = summary.read_text().split("\n")
    assert (heading, opening) == ("### tarloop: failed", f"{closing}text")
    assert "<img src=x>" in "".join(inside) and closing not in "".join(inside)


def test_a_changed_expectation_is_marked_in_the_test(calc, tarloop):
    calc.write(FIX).commit()
    calc.write({"calc.py": ("a * 2", "a * 3"), "tests/test_calc.py": ("== 8", "== 12")})
    marked = [
        (level, place["title"], place["file"], place["line"])
        for level, place, _ in annotations(tarloop("verify", "--github").stdout)
    ]
    assert marked == [("error", "tarloop: tests-changed", "tests/test_calc.py", "11")]
