"""Rust in evaluation tasks."""

from collections.abc import Collection, Iterator, Mapping
from glob import escape
from pathlib import Path

from tar_toolkit.languages import is_test_file, matches
from tar_toolkit.tasks import TaskSupport, manifest_table
from tar_toolkit.toolchains import Toolchain

from .toolchain import Rust


class RustTasks(TaskSupport):
    """What `eval` and `mine` need to know of Rust."""

    programs = ("rustc",)

    def own_names(self, files: Mapping[str, bytes]) -> Iterator[str]:
        for path in files:
            is_manifest = path.rpartition("/")[2] == "Cargo.toml"
            if is_manifest and not (is_test_file(path) or matches(path, ("vendor/",))):
                package = manifest_table(files, path).get("package")
                if isinstance(package, dict) and isinstance(name := package.get("name"), str):
                    yield name

    def releases(self, names: Collection[str], toolchain: Toolchain) -> Iterator[Path]:
        """The crates that Cargo has fetched, packed or not."""
        assert isinstance(toolchain, Rust)
        for name in map(escape, names):
            yield from toolchain.home.glob(f"registry/*/*/{name}-[0-9]*.*")
            yield from toolchain.home.glob(f"git/*/{name}-{'[0-9a-f]' * 16}")
