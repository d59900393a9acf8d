"""What a failure shows: the part of a comparison that differs, and its prints and locals."""

import json
import random

import pytest

from tar_toolkit.runners import SuiteReport, differences, read_junit

TOKEN = "ghp_q7Zr2LmX9vKd4TbW8nYc3HsJ6pFg5EaU"
PYTHON = f"""
import unittest
from unittest import mock

class Cart:
    def __init__(self):
        self.items = []

class Odd:
    def __repr__(self):
        raise RuntimeError

def mean(prices):
    return sum(prices) / len(prices)

def table(keys, **changed):
    return {{f"key{{n}}": "same" for n in keys}} | changed

class Test(unittest.TestCase):
    def test_a_passes(self):
        print("of another test")

    def test_locals(self):
        cart, odd, huge, header = Cart(), Odd(), "x " * 10**6, "-" * 265 + " {TOKEN} " + "y " * 99
        print("first line", "filler " * 200, "in the middle", "filler " * 200)
        mean(cart.items)

    def test_order(self):
        self.assertDictEqual(table(range(40), key20="mine"), table(reversed(range(40))))

    def test_long(self):
        assert table(range(2000), key1500="buried") == table(range(2000))

    def test_mock(self):
        send = mock.Mock()
        send(table(range(60), key30="sent"))
        send.assert_called_with(table(range(60)))
"""


@pytest.mark.parametrize("command", [None, "python -m unittest -b test_it"])
async def test_python(project, command):
    project.write({"test_it.py": PYTHON})
    settings = {"tr": {"command": command}} if command else {}
    plain, verbose = [await project.once({"verbose": v}, **settings) for v in (False, True)]
    assert project.outcomes(plain) == project.outcomes(verbose)
    for difference in ("'key20': 'mine'", "'key30': 'sent'", "'key1500': 'buried'")[
        : 3 - bool(command)
    ]:
        assert difference in plain.text
    assert "locals of" not in plain.text and "in the middle" not in plain.text
    for shown in ("in the middle", "line 13:\n  prices = []", "Cart(items=[])", "odd = <Odd>"):
        assert shown in verbose.text
    assert "of another test" not in verbose.text
    assert TOKEN[4:12] not in verbose.text and len(verbose.text) < 8000


async def test_a_secret_among_the_locals_and_prints_is_redacted(project):
    project.write({"test_it.py": f"def test_it():\n    key = '{TOKEN}'\n    print(key)\n    1 / 0"})
    text = (await project.once({"verbose": True})).text
    assert "output: [redacted-1]" in text and "key = '[redacted-1]'" in text


@pytest.mark.needs("node", "vitest", "jest", "mocha")
@pytest.mark.parametrize("runner", ["vitest --globals", "jest", "mocha *.test.js", "node --test"])
async def test_javascript(project, runner):
    head = 'const { it } = require("node:test");' if "node" in runner else ""
    equal = (
        "require('assert').deepStrictEqual(a, b)" if runner[0] in "mn" else "expect(a).toEqual(b)"
    )
    manifest = json.dumps({"scripts": {"test": runner}})
    project.write({"package.json": manifest, "a.test.js": head + f"""
        it("fails", () => {{
          const b = Array.from({{ length: 2000 }}, () => "same"), a = b.with(1000, "bur" + "ied");
          console.log("what it " + "printed");
          {equal};
        }});"""})  # fmt: skip
    project.link_node_modules()
    text = (await project.once({"verbose": True})).text
    assert "what it printed" in text and "buried" in text, text


@pytest.mark.needs("go")
async def test_go(project):
    project.write({"go.mod": "module example.com/shop\n\ngo 1.21\n", "shop_test.go": """
        package shop
        import ("fmt"; "testing")
        func TestPanic(t *testing.T) { fmt.Println("what it", "printed"); panic("no") }
        """, "a_test.go": """
        package shop
        import ("strings"; "testing")
        func TestLong(t *testing.T) {
            same := strings.Repeat("same ", 500)
            t.Errorf("Join() = %q, want %q", same+"bur"+"ied "+same, same+same)
        }"""})  # fmt: skip
    text = (await project.once({"verbose": True})).text
    assert "what it printed" in text and "same buried same" in text, text


@pytest.mark.needs("cargo")
async def test_rust(project):
    manifest = '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n'
    project.write({"Cargo.toml": manifest, "src/lib.rs": """
        #[test]
        fn long() {
            let (mut a, b) = (vec![1; 5000], vec![1; 5000]);
            a[2500] = 77;
            println!("what it {}", "printed");
            assert_eq!(a, b);
        }"""})  # fmt: skip
    text = (await project.once({"verbose": True})).text
    assert "what it printed" in text and "1, 77, 1" in text, text


def test_junit_gives_the_prints_of_the_failing_test():
    report = SuiteReport("junit")
    case = b"<testcase name='a'><failure/><system-out>said</system-out></testcase>"
    read_junit([b"<testsuite>", case, b"</testsuite>"], report, lambda _: None)
    assert report.failures["::a"].details == (("output", ("said",)),)


def test_the_first_difference_is_always_shown_and_briefly():
    rng = random.Random(1)
    for _ in range(200):
        separator = rng.choice([", ", " ", ""])
        words = rng.choices(["a", "bb", "'c'", "[1]"], k=rng.randint(1, 2000))
        changed = words.copy()
        for place in rng.sample(range(len(words)), min(len(words), rng.randint(1, 3))):
            changed[place] = "NEW"
        pairs = differences(separator.join(words), separator.join(changed))
        assert "NEW" in pairs[0][1] and "NEW" not in pairs[0][0]
        assert all(len(side) < 300 for pair in pairs for side in pair)
