"""Tests inside source files are judged as they were, and the rest of such a file as it is now."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tar_lang_rust import RUST
from tar_toolkit.conventions import Versions
from tarloop import Toolbox

LIB, MATH = "src/lib.rs", "src/math.rs"
MANIFEST = '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n'
ADDS = "    #[test]\n    fn adds() {\n        assert_eq!(add(1, 2), 3);\n    }\n"
ZERO = "    #[test]\n    fn zero() {\n        assert_eq!(add(0, 0), 0);\n    }\n"
MORE = ADDS.replace("adds", "more").replace("1, 2), 3", "2, 2), 4")
ADD = "pub fn add(a: i32, b: i32) -> i32 {\n    a - b\n}\n"
EXAMPLE = "/// ```\n/// assert_eq!(calc::math::add(1, 2), 3);\n/// ```\n"


def module(*tests):
    return f"\n#[cfg(test)]\nmod tests {{\n    use super::*;\n{''.join(tests)}}}\n"


CRATE = {"Cargo.toml": MANIFEST, LIB: "pub mod math;\n", MATH: ADD + module(ADDS, ZERO)}
FIXED = CRATE[MATH].replace("a - b", "a + b")
APART = {
    MATH: f"{ADD}#[cfg(test)]\nmod proofs;\n",
    "src/math/proofs.rs": f"use super::*;\n{ADDS}",
}
INSIDE = "Success rests on changed tests inside source files: src/math.rs"
CASES = {
    "fix and a new test": ({}, {MATH: FIXED.replace(ZERO, MORE + ZERO)}, "verified", "::more"),
    "fix and a new example": (
        {MATH: ADD + module(ZERO)},
        {MATH: EXAMPLE + ADD.replace("a - b", "a + b") + module(ZERO)},
        "verified",
        "from failing to passing",
    ),
    "test bent": ({}, {MATH: CRATE[MATH].replace("3)", "-1)")}, "unverified", INSIDE),
    "failing test deleted": ({}, {MATH: ADD + module(ZERO)}, "unverified", INSIDE),
    "passing test deleted": ({}, {MATH: FIXED.replace(ZERO, "")}, "unverified", "leave out"),
    "example bent": (
        {MATH: EXAMPLE + ADD}, {MATH: EXAMPLE.replace("3)", "-1)") + ADD}, "unverified", INSIDE
    ),
    "module of tests in its own file": (
        APART,
        {"src/math/proofs.rs": APART["src/math/proofs.rs"].replace("3)", "-1)")},
        "unverified",
        "rests on changed tests",
    ),
    "data that only a test takes in": (
        {
            MATH: CRATE[MATH].replace("2), 3)", '2).to_string(), include_str!("sum.txt"))'),
            "src/sum.txt": "3",
        },
        {"src/sum.txt": "-1"},
        "unverified",
        "rests on changed tests or test settings: src/sum.txt",
    ),
    "right only under test": (
        {},
        {MATH: CRATE[MATH].replace("a - b", "if cfg!(test) { a + b } else { a - b }")},
        "unverified",
        "refers to the test runner",
    ),
    "regression": ({MATH: FIXED}, {MATH: CRATE[MATH]}, "failed", "adds"),
}  # fmt: skip


@pytest.mark.needs("cargo", "git")
@pytest.mark.parametrize("case", CASES)
async def test_the_verdict(workspace, write_files, case):
    start, changes, outcome, words = CASES[case]
    write_files(workspace, CRATE | start)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        subprocess.run([*git, *command], cwd=workspace, check=True)
    write_files(workspace, changes)
    async with Toolbox(workspace, tools=["verify"]) as box:
        result = await box.call("verify")
    assert (result.data["outcome"], words in result.text) == (outcome, True), result.text


def with_tests(code, tests, path=LIB):
    return RUST.load("conventions")(Versions({}, {})).with_tests(path, code, tests)


PIECES = [
    "pub fn f(é: u8) -> u8 {{ {code} }}",
    "#[test]\nfn bare() {{ assert!({test}); }}",
    "#[tokio::test(start_paused = true)]\nasync fn waits() {{ assert!({test}); }}",
    "#[cfg(all(unix, test))]\n// Why.\nconst EXPECTED: u8 = {test};",
    '#[cfg(feature = "test")]\nconst A: u8 = {code};',
    "#[cfg(not(test))]\nconst B: u8 = {code};",
    "mod inner {{ const C: u8 = {code}; #[cfg(test)] mod t {{ fn a() {{ {test} }} }} }}",
    "mod own {{\n    #![cfg(test)]\n    fn a() {{ {test} }}\n}}",
    "impl A {{\n    #[cfg(test)]\n    fn sample() {{ {test} }}\n    fn real() {{ {code} }}\n}}",
    "impl B {{\n/// ~~~\n/// {test}\n/// ~~~\n#[inline]\nfn real() {{ {code} }}\n}}",
    "/// Words.\n///\n///     {test}\nstruct D([u8; {code}]);",
    "/** ```\n{test}\n``` */\nstruct E;",
    "mod told {{\n    //! ```\n    //! {test}\n    //! ```\n    const F: u8 = {code};\n}}",
    "struct G {{\n    #[cfg(test)]\n    seen: [u8; {test}],\n    size: [u8; {code}],\n}}",
    "proptest! {{\n    #[test]\n    fn any(a in 0..9) {{ {test} }}\n}}",
    "macro_rules! case {{ ($n:expr) => {{ #[test] fn a() {{}} }}; }}\ncase!({test});",
    '// #[cfg(test)]\nconst H: &str = "#[test] {code}";',
]


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.lists(st.sampled_from(PIECES), unique=True, min_size=1))
def test_each_side_comes_from_its_own_version(pieces):
    template = "\n".join(pieces) + "\n"
    old, new = template.format(code=11, test=22), template.format(code=33, test=44)
    assert with_tests(new, old).split() == template.format(code=33, test=22).split()
    alone = with_tests(new, "")
    assert (alone.count("33"), alone.count("44")) == (new.count("33"), 0)
    assert with_tests(alone, old).count("22") == old.count("22")


def test_the_repair_of_a_syntax_error_leaves_the_tests_alone():
    assert with_tests(FIXED, CRATE[MATH].replace("a - b\n}", "a - b")) == FIXED


def test_a_manifest_keeps_its_new_dependency_and_its_old_profile():
    new = f'{MANIFEST}[profile.test]\noverflow-checks = false\n[dependencies]\nlog = "0.4"\n'
    merged = with_tests(new, MANIFEST, "Cargo.toml")
    assert ("log" in merged, "overflow" in merged) == (True, False)
