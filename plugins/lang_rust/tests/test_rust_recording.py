"""Lines are marked in the sources: `// ran`, `// never`, and nothing for what is no code line."""

import pytest

from tar_toolkit.runners import SOMEWHERE, RunRequest, TestReport, Watch
from tarloop import Toolbox

pytestmark = pytest.mark.needs("cargo")

MANIFEST = '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "{}"\n'
LIB = """#![no_std]
#![forbid(unsafe_code)]
#![deny(warnings, missing_docs, unreachable_pub, unused_qualifications, rust_2018_idioms)]
#![deny(unused_results, trivial_casts)]
//! A shop.
mod limits;
#[cfg(windows)]
mod windows;

/// Text.
pub const NOTE: &str = include_str!("note.txt");

/// Twice.
pub const fn twice(n: u32) -> u32 {
    n * 2
}

/// A price.
pub fn price(count: u32) -> u32 { // ran
    #![allow(unused_mut)]
    // A comment.
    let cells = [0u32; { 1 + 1 }]; // ran
    #[cfg(any(
        windows, // A comment.
    ))]
    let count = count + 1; // never
    if count > limits::MOST // ran
        && count != 77 // never
    {
        return 0; // never
    } else if count == 1 { // ran
        return cells[0]; // ran
    }
    let each = match count { // ran
        0 => 0, // never
        2 | 3 => { // ran
            twice(2) // ran
        }
        _ => // never
            3, // never
    };
    None.map(|n: u32| // ran
        n + 1) // never
        .unwrap_or(each * count) // ran
}

/// Parts.
pub mod parts {
    #[allow(unused_imports)]
    use super::*;

    /// ```
    /// assert_eq!(shop::parts::half(None), None);
    /// ```
    pub fn half(n: Option<u32>) -> Option<u32> { // ran
        let half = n? // ran
            .checked_div(2);
        half // never
    }

    /// Not called.
    pub fn third(n: Option<u32>) -> Option<u32> { // never
        n? // never
            .checked_div(3) // never
    }

    /// Only the program calls it.
    pub fn greeting() -> &'static str { // ran
        if NOTE.len() > 1 // ran
            || NOTE.is_empty() // ran
            || NOTE == "x" // never
        {
            return "hello"; // ran
        }
        "" // never
    }
}
"""
MAIN = """fn main() { // ran
    println!("{}", shop::parts::greeting()); // ran
}
"""
TESTS = """#[test]
fn one() { assert_eq!(shop::price(1), 0); }
#[test]
fn two() { assert_eq!(shop::price(2), 8); }
#[test]
fn program() {
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_shop"));
    assert_eq!(command.env_clear().output().unwrap().stdout, b"hello\\n");
}
"""
SHOP = {
    "src/lib.rs": LIB,
    "src/main.rs": MAIN,
    "src/limits.rs": "pub(crate) const MOST: u32 = 9;\n",
    "src/windows.rs": "fn f() {}\n",
    "src/note.txt": "",
    "tests/cart.rs": TESTS,
}


def marked(source, *marks):
    return {n for n, line in enumerate(source.split("\n"), 1) if line.endswith(marks)}


def line_of(text):
    return LIB[: LIB.index(text)].count("\n") + 1


def lines_run(recording, path, test=None):
    footprints = [one for one in recording.footprints if not test or one.tests == [test]]
    return {line for one in footprints for line in one.lines.get(path, ())}


async def record(box, *paths, is_optional=False):
    with (request := RunRequest(Watch(frozenset(paths), is_optional))).applied():
        result = await box.call("tr", {})
    return result, request.recording


@pytest.mark.parametrize("edition", ["2018", "2024"])
async def test_the_lines_that_ran_are_recorded_by_test(workspace, write_files, edition):
    write_files(workspace, {"Cargo.toml": MANIFEST.format(edition), **SHOP})
    async with Toolbox(workspace) as box:
        result, recording = await record(box, *(path for path in SHOP if path.startswith("src")))
    assert (result.status, recording.unmeasured) == ("pass", {}), result.text
    assert set(result.data["written"]) <= {"Cargo.lock"}
    for path, source in [("src/lib.rs", LIB), ("src/main.rs", MAIN)]:
        assert recording.code_lines[path] == marked(source, "// ran", "// never")
        assert lines_run(recording, path) - {SOMEWHERE} == marked(source, "// ran")
    one, two, doc = (
        lines_run(recording, "src/lib.rs", test)
        for test in ("tests/cart.rs::one", "tests/cart.rs::two", "src/lib.rs::doc parts::half #1")
    )
    assert line_of("return cells") in one - two
    assert line_of("twice(2)") in two - one
    assert line_of("let half") in doc - one - two
    assert lines_run(recording, "src/limits.rs") == {SOMEWHERE}
    assert lines_run(recording, "tests/cart.rs") == {SOMEWHERE}
    assert lines_run(recording, "src/windows.rs") == set()
    assert all(
        {"src/note.txt", "Cargo.toml"} <= f.read for f in recording.footprints if f.is_shared
    )
    assert recording.seconds.keys() == TestReport.from_data(result.data).outcomes.keys()
    assert (recording.languages, recording.knows_reads) == ({"rust"}, False)


async def test_probes_never_change_an_outcome(workspace, write_files):
    code = "pub fn column() -> u32 {\n    column!()\n}\n"
    tests = "#[test]\nfn notices() { assert_eq!(shop::column(), 5); }\n"
    tests += "#[test]\nfn wrong() { assert_eq!(shop::column(), 0); }\n"
    files = {"Cargo.toml": MANIFEST.format(2015), "src/lib.rs": code, "tests/a.rs": tests}
    write_files(workspace, files | {"src/lib.rs": code.replace("{\n", "{\n    let _ = 1;\n")})
    expected = {"tests/a.rs::notices": "passed", "tests/a.rs::wrong": "failed"}
    async with Toolbox(workspace) as box:
        result, recording = await record(box, "src/lib.rs")
        assert TestReport.from_data(result.data).outcomes == expected
        assert "left: 5" in result.text
        assert "behave differently" in recording.unmeasured["src/lib.rs"]

        write_files(workspace, {"src/lib.rs": f"#![forbid(dead_code)]\n{code}"})
        result, recording = await record(box, "src/lib.rs", "tests/a.rs")
        assert TestReport.from_data(result.data).outcomes == expected
        assert recording.unmeasured.keys() == {"src/lib.rs"}
        assert lines_run(recording, "tests/a.rs", "tests/a.rs::notices") == {2}
        assert "does not build" in recording.unmeasured["src/lib.rs"]

        result, recording = await record(box, "src/lib.rs", is_optional=True)
        assert "not recorded" in recording.unmeasured["src/lib.rs"]
        assert lines_run(recording, "src/lib.rs") == {SOMEWHERE}


async def test_each_program_holds_only_the_packages_that_it_needs(workspace, write_files):
    def manifest(name, rest=""):
        return MANIFEST.format(2021).replace("shop", name) + rest

    macro = (
        "#[proc_macro]\npub fn same(x: proc_macro::TokenStream) -> proc_macro::TokenStream {\nx\n}"
    )
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["a", "b", "m"]\nresolver = "2"\n',
        "a/Cargo.toml": manifest("a", '[dependencies]\nm = { path = "../m" }\n'),
        "a/src/lib.rs": "#[test]\nfn t() { m::same!(()) }\n",
        "b/Cargo.toml": manifest("b"),
        "b/build.rs": "fn main() {}\n",
        "b/examples/e.rs": "fn main() {}\n",
        "b/src/lib.rs": "macro_rules! odd { (~) => {} }\nodd!(~);\nfn f() {}\n"
        "#[test]\nfn t() { std::thread::spawn(f).join().unwrap() }\n",
        "m/Cargo.toml": manifest("m", "[lib]\nproc-macro = true\n"),
        "m/src/lib.rs": macro,
    }
    write_files(workspace, files)
    async with Toolbox(workspace) as box:
        for _ in range(2):  # The macro runs again, though nothing has changed.
            result, recording = await record(box, "m/src/lib.rs", "b/src/lib.rs", "b/examples/e.rs")
            assert (result.status, recording.unmeasured) == ("pass", {}), result.text
            assert lines_run(recording, "m/src/lib.rs") == {SOMEWHERE, 2, 3}
    compiled = {tuple(one.tests): set(one.lines) for one in recording.footprints if one.read}
    assert compiled["a/src/lib.rs::t",] == {"a/src/lib.rs", "m/src/lib.rs"}
    assert compiled["b/src/lib.rs::t",] == {"b/src/lib.rs", "b/build.rs"}
    assert lines_run(recording, "b/src/lib.rs", "b/src/lib.rs::t") == {SOMEWHERE, 3, 5}
    assert lines_run(recording, "b/examples/e.rs") == set()
    assert any("b/examples/e.rs" in one.read for one in recording.footprints)


async def test_a_flaky_test_is_not_laid_to_the_probes(workspace, write_files):
    code = """#[test]
fn fails_once() {
    let mark = std::env::temp_dir().join("has-run");
    assert!(std::fs::create_dir(mark).is_err());
}
"""
    write_files(workspace, {"Cargo.toml": MANIFEST.format(2021), "src/lib.rs": code})
    async with Toolbox(workspace) as box:
        result, recording = await record(box, "src/lib.rs")
    assert TestReport.from_data(result.data).outcomes == {"src/lib.rs::fails_once": "flaky"}
    assert recording.unmeasured == {}
