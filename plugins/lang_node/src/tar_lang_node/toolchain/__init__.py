"""A Node project's toolchain."""

from tar_toolkit.toolchains import Node, Project, Toolchains
from tarloop import Context

__all__ = ["Node", "find_node"]


async def find_node(ctx: Context, project: Project | None = None) -> Node:
    """The toolchain of a project, or of the workspace's root. May raise `CannotCheck`."""
    return await ctx.service(Toolchains).node(project)
