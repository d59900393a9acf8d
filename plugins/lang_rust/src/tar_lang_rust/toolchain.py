"""A Rust project's toolchain."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tar_toolkit.files import small_text
from tar_toolkit.sandbox import Sandbox
from tar_toolkit.toolchains import Project, Toolchain, Toolchains, read_toml, stamp, which
from tar_toolkit.workspace import Workspace
from tarloop import CannotCheck, Context

_CHOOSERS = ("rust-toolchain", "rust-toolchain.toml", ".tool-versions", "mise.toml", ".mise.toml")
"""The files by which a folder chooses its version of Rust."""
_ANSWERS: dict[object, tuple[object, str]] = {}
"""What Cargo said of itself in given circumstances, with the stamp of the compiler it named."""


@dataclass(frozen=True, kw_only=True)
class Rust(Toolchain):
    """Cargo, and the crates that it has fetched."""

    executable: Path
    version: str
    """Such as "1.85.0"."""
    home: Path
    """CARGO_HOME."""
    root: Path
    host: str
    """The platform that it runs on, such as "x86_64-unknown-linux-gnu"."""
    sysroot: Path

    def is_at_least(self, major: int, minor: int) -> bool:
        """Whether Cargo is of this version or a later one."""
        return tuple(map(int, self.version.split(".")[:2])) >= (major, minor)

    def install_command(self, name: str) -> str:
        return "rustup component add clippy" if "clippy" in name else f"cargo install {name}"

    def watched(self) -> Iterator[str | Path]:
        yield from (self.executable, self.root / "Cargo.lock", self.home / "git/checkouts")
        yield from sorted(self.home.glob("registry/src/*"))


def _holds_token(settings: object) -> bool:
    return isinstance(settings, dict) and (
        "token" in settings or any(map(_holds_token, settings.values()))
    )


async def find_rust(ctx: Context, project: Project | None = None) -> Rust:
    """The Rust of a project, or of the workspace's root. Raises `CannotCheck` if there is none."""
    sandbox = ctx.service(Sandbox)
    root = project.root if project else ctx.workspace
    usual = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    toolchains = ctx.service(Toolchains)
    named, home = toolchains.named_program("rust"), toolchains.setting("cargo_home") or usual
    if not (cargo := named or which("cargo", [*sandbox.path, usual / "bin"])):
        raise CannotCheck("cargo is not on PATH. Install Rust, such as with rustup.")
    bins = tuple(dict.fromkeys((cargo.parent, *map(Path, sandbox.path), usual / "bin")))
    env = {
        "PATH": os.pathsep.join(map(str, bins)),
        "CARGO_HOME": str(home),
        "CARGO_NET_OFFLINE": "true",
        "CARGO_TERM_COLOR": "never",
        "RUSTUP_AUTO_INSTALL": "0",
    }
    # The user's settings say which mirror the crates came from, but project code gets no token.
    settings = [file for file in home.glob("config*") if not _holds_token(read_toml(file))]
    folders = (cargo.parent, usual / "bin", home / "registry", home / "git", *settings)
    said = await _ask_version(ctx, root, cargo, env, folders)
    version = said.split()[1]
    return Rust(
        description=f"Rust {version}",
        env=env,
        folders=folders,
        bins=bins,
        executable=cargo,
        version=version,
        home=home,
        root=root,
        host=said.partition("\nhost: ")[2].partition("\n")[0],
        sysroot=Path(said.splitlines()[-1]),
    )


async def _ask_version(
    ctx: Context, root: Path, cargo: Path, env: dict[str, str], folders: tuple[Path, ...]
) -> str:
    """Cargo's description of itself, then the sysroot. Only rustup knows which ones apply."""
    sandbox, workspace = ctx.service(Sandbox), ctx.service(Workspace)
    variables = sandbox.variables() | env
    rustup = Path(os.environ.get("RUSTUP_HOME") or Path.home() / ".rustup")
    real = workspace.origin / workspace.relative(root)
    above = [at for at in (root, *root.parents) if at.is_relative_to(workspace.root)]
    above += workspace.origin.parents
    circumstances = (
        (real, cargo, sandbox.settings.model_dump_json(), *sorted(variables.items())),
        tuple(map(stamp, (cargo, rustup / "settings.toml", rustup / "toolchains"))),
        tuple(small_text(folder / name) for folder in above for name in _CHOOSERS),
    )
    compiler, said = _ANSWERS.get(circumstances, (None, ""))
    if said and compiler == _compiler_stamp(said):
        return said
    argv = ["sh", "-c", '"$0" -vV && rustc --print sysroot', str(cargo)]
    done = await sandbox.run(
        argv, cwd=root, env=env, readable=folders, read_only=True, timeout_s=30
    )
    if done.returncode or not done.stdout.startswith("cargo "):
        raise CannotCheck(f"{cargo} does not run: {done.stderr.strip()[:400]}")
    _ANSWERS[circumstances] = _compiler_stamp(done.stdout), done.stdout
    return done.stdout


def _compiler_stamp(said: str) -> object:
    return stamp(Path(said.splitlines()[-1], "bin", "rustc"))
