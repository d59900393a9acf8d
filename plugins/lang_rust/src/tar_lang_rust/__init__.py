"""The language pack for Rust. Every command imports this module."""

from tar_toolkit.languages import Language

from .sandbox import NEEDS

RUST = Language(
    name="rust",
    title="Rust",
    suffixes=(".rs",),
    manifests=("Cargo.toml",),
    tests=("tests.rs", "**/benches/*.rs"),
    test_settings=("**/.cargo/config", "**/.cargo/config.toml", "rust-toolchain*"),
    toolchain_settings=("cargo_home",),
    sandbox=NEEDS,
    conventions="tar_lang_rust.conventions:RustConventions",
    tasks="tar_lang_rust.tasks:RustTasks",
    toolchain="tar_lang_rust.toolchain:find_rust",
    projects="tar_lang_rust.workspaces:workspace_roots",
    syntax="tar_lang_rust.syntax:SYNTAX",
    checkers="tar_lang_rust.checkers:CHECKERS",
    runner="tar_lang_rust.runner:RustRunner",
    packages="tar_lang_rust.packages:CargoPackages",
    docs="tar_lang_rust.docs:RustDocs",
)
