import random

import pytest

from tar_lang_rust.runner.libtest import programs
from tar_toolkit.runners import TestReport
from tar_toolkit.testing import check_language
from tarloop import Toolbox

pytestmark = pytest.mark.needs("cargo")

MANIFEST = '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n'
LIB = """pub mod tax;

/// ```
/// assert_eq!(shop::total(2), 6);
/// ```
pub fn total(count: u32) -> u32 {
    count * 3
}
"""
TAX = """pub fn rate() -> u32 {
    20
}

#[cfg(test)]
mod tests {
    #[test]
    fn right() {}

    #[test]
    fn wrong() {
        println!("test fake ... ok");
        assert_eq!(super::rate(), 19);
    }

    #[test]
    #[ignore = "slow"]
    fn slow() {}

    #[test]
    #[should_panic]
    fn panics() {
        panic!()
    }
}
"""
SHOP = {
    "Cargo.toml": MANIFEST,
    "src/lib.rs": LIB,
    "src/tax.rs": TAX,
    "tests/cart.rs": "#[test]\nfn two() {\n    assert_eq!(shop::total(2), 6);\n}\n",
}


def outcomes(result):
    return TestReport.from_data(result.data).outcomes


def test_the_pack_keeps_the_contract():
    right = "pub fn total(count: u32) -> u32 {\n    count * 3\n}\n"
    check_language(
        "rust",
        files={"Cargo.toml": MANIFEST, "src/lib.rs": right, "tests/cart.rs": SHOP["tests/cart.rs"]},
        source="src/lib.rs",
        wrong=right.replace("* 3", "* 4"),
        broken=right.replace("* 3", "* true"),
        symbol="total",
    )


async def test_tests_are_named_by_their_own_files_and_can_be_selected(workspace, write_files):
    write_files(workspace, SHOP)
    async with Toolbox(workspace) as box:
        result = await box.call("tr", {})
        assert outcomes(result) == {
            "src/tax.rs::tests::right": "passed",
            "src/tax.rs::tests::wrong": "failed",
            "src/tax.rs::tests::slow": "skipped",
            "src/tax.rs::tests::panics": "passed",
            "tests/cart.rs::two": "passed",
            "src/lib.rs::doc total #1": "passed",
        }
        assert result.status == "fail"
        assert "src/tax.rs:13" in result.text
        assert "left: 20" in result.text
        for selector, test in [
            ("tests/cart.rs", "tests/cart.rs::two"),
            ("src/tax.rs::tests::right", "src/tax.rs::tests::right"),
            ("src/lib.rs", "src/lib.rs::doc total #1"),
        ]:
            result = await box.call("tr", {"select": [selector]})
            assert (result.status, outcomes(result)) == ("pass", {test: "passed"}), result.text


@pytest.mark.parametrize("ending", ["exit(0)", "abort()"])
async def test_a_program_that_ends_early_is_no_pass(workspace, write_files, ending):
    code = f"#[test]\nfn a() {{}}\n#[test]\nfn b() {{ std::process::{ending} }}\n"
    write_files(workspace, {"Cargo.toml": MANIFEST, "src/lib.rs": code})
    async with Toolbox(workspace) as box:
        assert (await box.call("tr", {})).status in ("fail", "unknown")


async def test_a_test_program_without_a_harness_is_judged_by_its_exit_code(workspace, write_files):
    own = '[[test]]\nname = "own"\nharness = false\n'
    files = {"src/lib.rs": "", "tests/own.rs": "fn main() { std::process::exit(3) }\n"}
    write_files(workspace, {"Cargo.toml": MANIFEST + own, **files})
    async with Toolbox(workspace) as box:
        assert outcomes(await box.call("tr", {})) == {"tests/own.rs::main": "failed"}


@pytest.mark.parametrize("settings", [{}, {"command": "cargo test"}], ids=str)
async def test_a_failure_is_a_failure_with_backtraces_on(
    workspace, write_files, monkeypatch, settings
):
    monkeypatch.setenv("RUST_BACKTRACE", "1")
    write_files(workspace, SHOP)
    async with Toolbox(workspace, tr=settings) as box:
        result = await box.call("tr", {})
    assert (result.status, result.data["grants"]) == ("fail", []), result.text


def test_noise_between_the_lines_never_changes_a_verdict():
    chance = random.Random(7)
    words = {"passed": "ok", "failed": "FAILED", "skipped": "ignored"}
    noises = ["", "", "child output", "ok\n", "FAILED\n", "running late\n"]
    for _ in range(300):
        truth = {f"m::t{n}": chance.choice(list(words)) for n in range(chance.randint(0, 6))}
        text = f"     Running tests/a.rs (/t/a-1)\n\nrunning {len(truth)} tests\n"
        for name, verdict in truth.items():
            text += f"{chance.choice(noises)}test {name} ... {words[verdict]}\n"
        if failed := [name for name in truth if truth[name] == "failed"]:
            text += "\nfailures:\n\n"
            text += "".join(f"---- {name} stdout ----\ntest x ... ok\n\n" for name in failed)
            text += "\nfailures:\n" + "".join(f"    {name}\n" for name in failed)
        counts = [list(truth.values()).count(verdict) for verdict in words]
        text += "\ntest result: ok. {} passed; {} failed; {} ignored\n".format(*counts)
        (program,) = programs(text)
        assert {case.name: case.verdict for case in program.cases} == truth
        assert program.is_complete
        cut = (
            next(programs(text[: chance.randint(60, text.rindex("test result"))]), None)
            if truth
            else None
        )
        assert not cut or not cut.is_complete
