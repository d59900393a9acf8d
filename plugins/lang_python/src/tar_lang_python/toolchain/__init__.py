"""A Python project's toolchain."""

from tar_toolkit.toolchains import Project, Python, Toolchains
from tarloop import Context

__all__ = ["Python", "find_python"]


async def find_python(ctx: Context, project: Project | None = None) -> Python:
    """The toolchain of a project, or of the workspace's root. May raise `CannotCheck`."""
    return await ctx.service(Toolchains).python(project)
