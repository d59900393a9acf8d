"""What Cargo needs in the sandbox."""

from tar_toolkit.languages import PackageIndex, SandboxNeeds

_REGISTRY = PackageIndex(
    program="cargo",
    variables=("CARGO_REGISTRIES_*_TOKEN", "CARGO_REGISTRY_GLOBAL_CREDENTIAL_PROVIDERS"),
    index_variables=("CARGO_REGISTRIES_*_INDEX",),
    path_variables=("CARGO_HTTP_CAINFO",),
    settings_files=(".cargo/config.toml", ".cargo/config"),
    proxy_variables=("CARGO_HTTP_PROXY",),
    # No command prints the default registry, but the error of one that cannot reach it does.
    default_hosts=(("--config", "net.retry=0", "search", "a"), r"`(https://\S+)/config\.json`"),
    file_hosts=("config.json", r'"dl":\s*"(https://[^/"]+)'),
)

NEEDS = SandboxNeeds(
    variables=("RUSTFLAGS", "RUSTDOCFLAGS", "RUSTUP_TOOLCHAIN", "RUST_MIN_STACK", "RUST_BACKTRACE"),
    homes={"RUSTUP_HOME": ".rustup"},
    readable=(".cargo/registry",),
    programs=("cargo",),
    installation_markers=("lib/rustlib",),
    indexes=(_REGISTRY,),
)
