"""The contract check finds what is wrong with a pack."""

import subprocess
import sys

import pytest

PACK = """
from tar_toolkit.checking import CheckCommand, Checkers
from tar_toolkit.languages import Language
from tar_toolkit.runners import Runner

CHECKERS = Checkers(CheckCommand("lax", ("compile",), ("true",)))


class Tests(Runner):
    command = "true"


PACK = Language(name="lax", title="Lax", {facts})
"""
CHECK = """
from tar_toolkit.testing import check_language

files = {"a.lax": "1", "tests/a.lax": "1"}
check_language("lax", files=files, source="a.lax", wrong="2", broken="(")
"""


@pytest.mark.parametrize(
    ("facts", "rules"),
    [
        ('suffixes=("lax",), docs="lax_pack:Missing"', ["suffixes", "loads"]),
        ('suffixes=(".lax", ".go"), tests=("*.lax",)', ["suffixes", "product"]),
        (
            'suffixes=(".lax",), checkers="lax_pack:CHECKERS", runner="lax_pack:Tests"',
            ["errors", "fails", "unbuilt", "refuses", "verifies"],
        ),
    ],
)
def test_each_broken_rule_is_named(install, facts, rules):
    install("lax_pack", PACK.format(facts=facts), "languages", "lax", ":PACK")
    done = subprocess.run([sys.executable, "-c", CHECK], capture_output=True, text=True)
    named = [line[2:].partition(":")[0] for line in done.stderr.splitlines() if line[:2] == "- "]
    assert named == rules, done.stderr
