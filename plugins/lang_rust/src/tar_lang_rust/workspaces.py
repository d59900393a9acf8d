"""Which folders with a Cargo.toml are projects. A Cargo workspace is one, members and all."""

from collections.abc import Collection
from pathlib import Path

from tar_toolkit.languages import is_test_file
from tar_toolkit.toolchains import read_toml


def workspace_roots(folders: Collection[str], paths: Collection[str], root: Path) -> list[str]:
    """Pick the projects from among the folders that have a Cargo.toml.

    A crate below a workspace is its member, unless the workspace excludes it or it declares a
    workspace of its own. A crate among another's tests is their data.
    """
    declared = {
        folder: read_toml(root / folder / "Cargo.toml").get("workspace") for folder in folders
    }

    def is_project(folder: str) -> bool:
        above = ["/".join(parent.parts) for parent in Path(folder).parents]
        outer = [parent for parent in above if parent in declared]
        if outer and is_test_file(f"{folder}/Cargo.toml"):
            return False
        owner = next((parent for parent in outer if isinstance(declared[parent], dict)), None)
        if owner is None or declared[folder] is not None:
            return True
        excluded = (declared[owner] or {}).get("exclude", ())
        return any(Path(folder).is_relative_to(Path(owner, str(name))) for name in excluded)

    return list(filter(is_project, folders))


def all_members(root: Path) -> list[str]:
    """Cargo's arguments for the whole project: every member, unless it names default ones."""
    workspace = read_toml(root / "Cargo.toml").get("workspace")
    is_whole = isinstance(workspace, dict) and "default-members" not in workspace
    return ["--workspace"] if is_whole else []
