"""Each project's own toolchain. Nothing is remembered that a change on disk could outdate."""

from importlib import import_module
from typing import TYPE_CHECKING

from ..languages.folders import environments_in
from ..projects import Language, Project, Projects
from ..sandbox.variables import is_ours
from .base import Toolchain, own_program, repository_top, shown, stamp, upward, which
from .service import Toolchains, ToolchainSettings
from .toml import read_toml, setting

if TYPE_CHECKING:  # TEMPORARY
    from tar_lang_go.toolchain import Go
    from tar_lang_node.toolchain import Node
    from tar_lang_python.toolchain import Python

__all__ = [
    "Go",
    "Language",
    "Node",
    "Project",
    "Projects",
    "Python",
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


def __getattr__(name: str) -> object:  # TEMPORARY
    if name not in ("Go", "Node", "Python"):
        raise AttributeError(name)
    return getattr(import_module(f"tar_lang_{name.lower()}.toolchain"), name)
