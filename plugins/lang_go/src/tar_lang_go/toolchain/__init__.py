"""A Go project's toolchain."""

from tar_toolkit.toolchains import Go, Project, Toolchains
from tarloop import Context

__all__ = ["Go", "find_go"]


async def find_go(ctx: Context, project: Project | None = None) -> Go:
    """The toolchain of a project, or of the workspace's root. May raise `CannotCheck`."""
    return await ctx.service(Toolchains).go(project)
