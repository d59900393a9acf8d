"""`dr` on Cargo projects, with crates laid out as Cargo unpacks them."""

import random
import shutil

import pytest

from tar_lang_rust.docs import RustDocs
from tar_toolkit.docs import DocSource, SourceReader
from tarloop import Toolbox

pytestmark = pytest.mark.needs("cargo")
KILN = """//! Fires clay.
mod oven;
pub use oven::{Kiln, Glaze as Coat};
pub use kiln_parts::*;

cfg_heat! {
    /// Bakes the pots.
    #[cfg(feature = "heat")]
    pub fn fire(pots: u8) -> bool { true }
}
macro_rules! more { () => { pub mod shelf { /** Holds pots. */ pub struct Shelf; } }; }
more!();

/// Spins the wheel.
#[macro_export]
macro_rules! spin { ($speed:expr) => {}; }
pub const KEY: &str = "s3cret";
pub(crate) fn inner() {}
#[doc(hidden)]
pub fn hidden() {}
#[cfg(test)]
pub fn tested() {}
"""
OVEN = """/// An oven.
pub struct Kiln<T> { /** Degrees inside. */ pub heat: T, fuel: u8 }
impl<T> Kiln<T> {
    /// Lowers the heat.
    pub fn cool(&mut self) {}
}
pub trait Glaze { /** Coats a pot. */ fn dip(&self) {} }
impl<T> Glaze for Kiln<T> {}
pub fn unreachable() {}
"""


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def crate(name, version, code, more=""):
    manifest = f'[package]\nname = "{name}"\nversion = "{version}"\n{more}'
    return {"Cargo.toml": manifest, "src/lib.rs": code}


def lock(version):
    package = '[[package]]\nname = "{}"\nversion = "{}"\n'.format
    return (
        f'{package("app", "0.1.0")}dependencies = ["kiln"]\n'
        f'{package("kiln", version)}source = "registry+x"\ndependencies = ["kiln-parts"]\n'
        f'{package("kiln-parts", "1.0.0")}source = "registry+x"\n'
    )


@pytest.fixture
async def ask(workspace, tmp_path):
    unpacked = tmp_path / "cargo/registry/src/own"
    write(unpacked / "kiln-1.0.0", crate("kiln", "1.0.0", KILN) | {"src/oven.rs": OVEN})
    write(
        unpacked / "kiln-parts-1.0.0", crate("kiln-parts", "1.0.0", "/// Shuts.\npub struct Door;")
    )
    own = crate("app", "0.1.0", "/// Counts the pots.\nfn tally() {}", '[dependencies]\nkiln = "1"')
    write(workspace, own | {"Cargo.lock": lock("1.0.0")})
    # A toolchain whose standard library is tiny, whether or not rust-src is installed.
    library = tmp_path / "rust/lib/rustlib/src/rust/library"
    write(library / "std", crate("std", "0.0.0", "extern crate alloc as a;\npub use a::vec;"))
    vec = "pub mod vec { pub struct Vec; impl Vec { /** Appends. */ pub fn push() {} } }"
    write(library / "alloc", crate("alloc", "0.0.0", f"{vec}\nimpl str {{ pub fn trim() {{}} }}"))
    scripts = {"rustc": f"echo {tmp_path / 'rust'}", "cargo": "echo cargo 1.90.0"}
    for name, script in scripts.items():
        write(tmp_path / "rust/bin", {name: f"#!/bin/sh\n{script}\n"})
        (tmp_path / "rust/bin" / name).chmod(0o755)
    toolchains = {"rust": tmp_path / "rust/bin/cargo", "cargo_home": tmp_path / "cargo"}
    async with Toolbox(workspace, tools=["dr"], toolchains=toolchains) as box:
        yield lambda query, **more: box.call("dr", {"query": query, **more})


async def test_public_items_under_the_names_that_code_uses(ask):
    for query, name, imported, doc in [
        ("kiln::Kiln::<u8>::cool", "kiln::Kiln::cool", "kiln::Kiln", "Lowers the heat."),
        ("Kiln::heat", "kiln::Kiln::heat", "kiln::Kiln", "Degrees inside."),
        ("kiln::Kiln::dip", "kiln::Kiln::dip", "kiln::Kiln", "Coats a pot."),
        ("kiln::Door", "kiln::Door", "kiln::Door", "Shuts."),
        ("kiln::shelf::Shelf", "kiln::shelf::Shelf", "kiln::shelf::Shelf", "Holds pots."),
        ("spin!", "kiln::spin", "kiln::spin", "Spins the wheel."),
        ("bake pots", "kiln::fire", "kiln::fire", "Bakes the pots."),
        ("tally", "app::tally", "app::tally", "Counts the pots."),
        ("Vec::push", "std::vec::Vec::push", "std::vec::Vec", "Appends."),
    ]:
        result = await ask(query)
        found = [(each["name"], each["import"], each["doc"]) for each in result.data["results"]]
        assert found[:1] == [(name, f"use {imported};", doc)], result.text
    (fire,) = (await ask("kiln::fire")).data["results"]
    assert fire["signature"] == '#[cfg(feature = "heat")] pub fn fire(pots: u8) -> bool'
    assert fire["source"].endswith("src/lib.rs:9")
    assert "pub const KEY: &str\n" in (await ask("kiln::KEY")).text
    assert (await ask("str::trim")).data["results"]


async def test_what_is_not_public_is_not_found(ask):
    for name in ("inner", "hidden", "tested", "unreachable", "oven::Kiln"):
        result = await ask(f"kiln::{name}")
        assert (result.status, result.data["results"]) == ("ok", []), result.text
    # A derive or another crate's trait may add it.
    assert (await ask("kiln::Kiln::clone")).status == "unknown"


async def test_the_version_follows_the_lock(ask, workspace):
    assert (await ask("kiln::fire")).data["results"][0]["version"] == "1.0.0"
    write(workspace, {"Cargo.lock": lock("1.1.0")})
    result = await ask("fire", package="kiln")
    assert (result.status, "cargo fetch" in result.text) == ("unknown", True), result.text
    write(workspace / "vendor/kiln", crate("kiln", "1.1.0", "pub fn fire() {}"))
    assert (await ask("kiln::fire")).data["results"][0]["signature"] == "pub fn fire()"
    write(workspace, {"Cargo.lock": "package = [1]"})
    assert "malformed" in (await ask("fire", package="kiln")).text


async def test_a_folder_outside_the_workspace_needs_a_grant(ask, workspace, tmp_path):
    write(tmp_path / "private", crate("private", "1.0.0", "pub fn secret() {}"))
    write(workspace, crate("app", "0.1.0", "", '[dependencies]\nprivate.path = "../private"'))
    result = await ask("secret", package="private")
    assert (result.status, "sandbox.readable" in result.text) == ("unknown", True), result.text


async def test_a_missing_standard_library_is_named(ask, tmp_path):
    shutil.rmtree(tmp_path / "rust/lib")
    result = await ask("Vec::push")
    assert (result.status, "rust-src" in result.text) == ("unknown", True), result.text


def test_damage_to_one_file_costs_only_its_own_items(tmp_path):
    chance = random.Random(5)
    source = DocSource("rust", "kiln", "1.0.0", "direct", str(tmp_path), ("kiln",))
    files = crate("kiln", "1.0.0", "pub mod oven;\npub fn sound() {}")
    words = (KILN + OVEN + "pub use self::*; pub use super::oven as oven; mod oven;").split(" ")
    for _ in range(200):
        kept = (word for word in words if chance.random() < 0.9)
        write(tmp_path, files := files | {"src/oven.rs": " ".join(kept)})
        reader = SourceReader(source.root, dict.fromkeys(files, ""))
        names = [entry.name for entry in RustDocs().extract(source, reader, dict)]
        assert "kiln.sound" in names and not reader.unread, files["src/oven.rs"]
