"""Each project's own toolchain. Nothing is remembered that a change on disk could outdate."""

from ..languages.folders import environments_in
from ..projects import Project, Projects
from ..sandbox.variables import is_ours
from .base import Toolchain, own_program, repository_top, shown, stamp, upward, which
from .service import Toolchains, ToolchainSettings
from .toml import read_toml, setting

__all__ = [
    "Project",
    "Projects",
    "Toolchain",
    "ToolchainSettings",
    "Toolchains",
    "environments_in",
    "is_ours",
    "own_program",
    "read_toml",
    "repository_top",
    "setting",
    "shown",
    "stamp",
    "upward",
    "which",
]
