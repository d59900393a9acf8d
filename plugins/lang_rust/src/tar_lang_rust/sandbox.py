"""What Cargo needs in the sandbox."""

from tar_toolkit.languages import SandboxNeeds

NEEDS = SandboxNeeds(
    variables=("RUSTFLAGS", "RUSTDOCFLAGS", "RUSTUP_TOOLCHAIN", "RUST_MIN_STACK"),
    homes={"RUSTUP_HOME": ".rustup"},
    readable=(".cargo/registry",),
    programs=("cargo",),
    installation_markers=("lib/rustlib",),
)
