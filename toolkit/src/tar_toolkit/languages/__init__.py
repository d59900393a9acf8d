"""Language packs: the record that a pack provides, and the packs that are installed."""

from .record import Capability, Language, SandboxNeeds
from .registry import GROUP, installed, language_of, named, titles
from .roles import TEST_FOLDERS, is_test_file, matches

__all__ = [
    "GROUP",
    "TEST_FOLDERS",
    "Capability",
    "Language",
    "SandboxNeeds",
    "installed",
    "is_test_file",
    "language_of",
    "matches",
    "named",
    "titles",
]
