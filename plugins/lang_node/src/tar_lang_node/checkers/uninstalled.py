"""Packages that lie in a repository but are not installed with it, such as its examples."""

import json
from contextlib import suppress

from tar_toolkit.checking import Target
from tar_toolkit.files import small_text

from ..toolchain import find_node


async def why_uninstalled(target: Target) -> str | None:
    """The reason to give for files that a checker fails on for lack of their package's install.

    None for the workspace's own package, and for one that has its own node_modules or finds all
    of its dependencies in those above it. What a checker says of those is the code's fault.
    """
    project = target.project
    if project.name == "." or (project.root / "node_modules").exists():
        return None
    needs: list[str] = []
    with suppress(ValueError, TypeError, AttributeError):
        manifest = json.loads(small_text(project.root / "package.json"))
        needs = [*manifest.get("dependencies", ()), *manifest.get("devDependencies", ())]
    node = await find_node(target.scope.ctx, project)
    if all(map(node.package, needs)):
        return None
    return f"the dependencies of {project.name} are not installed"
