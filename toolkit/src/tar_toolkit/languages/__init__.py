"""Language packs: the record that a pack provides, and the packs that are installed."""

from typing import TYPE_CHECKING

from ..exports import lazy_exports
from .needs import EnvironmentLayout, PackageIndex, SandboxNeeds
from .record import Capability, Language
from .registry import argument_type, installed, language_of, named, titles

if TYPE_CHECKING:
    from .folders import folder_names, is_environment, is_installed_folder
    from .roles import TEST_FOLDERS, allows_comments, is_test_file, matches

__all__ = [
    "TEST_FOLDERS",
    "Capability",
    "EnvironmentLayout",
    "Language",
    "PackageIndex",
    "SandboxNeeds",
    "allows_comments",
    "argument_type",
    "folder_names",
    "installed",
    "is_environment",
    "is_installed_folder",
    "is_test_file",
    "language_of",
    "matches",
    "named",
    "titles",
]
__getattr__ = lazy_exports(
    __name__,
    {
        ".folders": "folder_names is_environment is_installed_folder",
        ".roles": "TEST_FOLDERS allows_comments is_test_file matches",
    },
)
