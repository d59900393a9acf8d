import os

import pytest

from tarloop import Toolbox

pytestmark = pytest.mark.needs("cargo")


def manifest(name, more=""):
    return f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n{more}'


SHOP = {
    "Cargo.toml": '[workspace]\nmembers = ["prices", "cart"]\nresolver = "2"\n',
    "prices/Cargo.toml": manifest("prices"),
    "prices/src/lib.rs": "pub fn rate() -> u32 {\n    3\n}\n",
    "prices/benches/nightly.rs": "#![feature(test)]\n",
    "cart/Cargo.toml": manifest("cart", '[dependencies]\nprices = { path = "../prices" }\n'),
    "cart/build.rs": "fn main() {}\n",
    "cart/src/lib.rs": "pub fn total() -> u32 {\n    prices::rate() * 2\n}\n",
}


def places(result):
    return [(one["path"], one["line"], one["code"]) for one in result.data["diagnostics"]]


async def test_a_change_that_breaks_another_member_fails_there(workspace, write_files):
    write_files(workspace, SHOP)
    async with Toolbox(workspace) as box:
        result = await box.call("cc", {})
        assert result.status == "pass", result.text
        assert [row["project"] for row in result.data["checks"]] == ["."]
        write_files(workspace, {"prices/src/lib.rs": "pub fn rate() -> u8 {\n    3\n}\n"})
        result = await box.call("cc", {"paths": ["prices/src/lib.rs"]})
    assert (result.status, places(result)) == ("fail", [("cart/src/lib.rs", 2, "E0308")])
    assert not [*workspace.glob("target"), *workspace.glob("Cargo.lock")]


async def test_a_file_that_no_module_names_is_not_passed(workspace, write_files):
    write_files(workspace, SHOP | {"cart/src/forgotten.rs": "fn f() -> u8 { true }\n"})
    async with Toolbox(workspace) as box:
        result = await box.call("cc", {"paths": ["cart/src/forgotten.rs"]})
    assert result.status == "unknown"
    assert "`mod` line" in result.text


async def test_a_file_with_an_old_time_is_compiled_again(workspace, write_files):
    write_files(workspace, SHOP)
    async with Toolbox(workspace) as box:
        assert (await box.call("cc", {})).status == "pass"
        write_files(workspace, {"cart/src/lib.rs": "pub fn total() -> u32 { true }\n"})
        os.utime(workspace / "cart/src/lib.rs", (1e9, 1e9))
        assert (await box.call("cc", {})).status == "fail"


async def test_errors_in_tests_and_in_macros_have_their_place(workspace, write_files):
    code = "#[test]\nfn it() {\n    assert_eq!(1u8, true);\n}\n"
    write_files(workspace, {"Cargo.toml": manifest("one"), "src/lib.rs": code})
    async with Toolbox(workspace) as box:
        assert places(await box.call("cc", {})) == [("src/lib.rs", 3, "E0308")]


async def test_clippy_is_the_lint(workspace, write_files):
    code = "pub fn empty(v: &[u8]) -> bool {\n    v.len() == 0\n}\n"
    write_files(workspace, {"Cargo.toml": manifest("one"), "src/lib.rs": code})
    async with Toolbox(workspace) as box:
        assert places(await box.call("sa", {})) == [("src/lib.rs", 2, "clippy::len_zero")]
        assert (await box.call("cc", {})).status == "pass"


async def test_a_crate_that_was_not_fetched_is_no_error_of_the_code(workspace, write_files):
    needs = '[dependencies]\ntarloop-has-no-such-crate = "1"\n'
    write_files(workspace, {"Cargo.toml": manifest("one", needs), "src/lib.rs": ""})
    async with Toolbox(workspace) as box:
        result = await box.call("cc", {})
    assert result.status == "unknown"
    assert "cargo fetch" in result.text


async def test_a_fuzzing_crate_that_is_not_set_up_matters_only_when_named(workspace, write_files):
    needs = '[dependencies]\ntarloop-has-no-such-crate = "1"\n'
    fuzz = {"fuzz/Cargo.toml": manifest("fuzz", needs), "fuzz/src/lib.rs": ""}
    write_files(workspace, {"Cargo.toml": manifest("one"), "src/lib.rs": "", **fuzz})
    async with Toolbox(workspace) as box:
        assert (await box.call("cc", {})).status == "pass"
        assert (await box.call("cc", {"paths": ["fuzz/src/lib.rs"]})).status == "unknown"


async def test_a_program_without_std_need_not_build_as_a_test(workspace, write_files):
    program = "#![no_std]\n#![no_main]\n\n#[panic_handler]\n"
    program += "fn stop(_: &core::panic::PanicInfo) -> ! {\n    loop {}\n}\n"
    bare = manifest("bare", '[profile.dev]\npanic = "abort"\n')
    write_files(workspace, {"Cargo.toml": bare, "src/main.rs": program})
    async with Toolbox(workspace) as box:
        result = await box.call("cc", {})
    assert result.status == "pass", result.text
