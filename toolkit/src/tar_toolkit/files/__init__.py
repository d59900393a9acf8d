"""A plugin's own files and caches, and quick looks at others. None of it needs a context."""

from typing import TYPE_CHECKING

from ..exports import lazy_exports

if TYPE_CHECKING:
    from .caches import InUse, workspace_key
    from .peeking import entries, key_values, small_text
    from .removal import remove, remove_tree
    from .storing import read_cache, replace_file, try_lock, write_cache

__all__ = [
    "InUse",
    "entries",
    "key_values",
    "read_cache",
    "remove",
    "remove_tree",
    "replace_file",
    "small_text",
    "try_lock",
    "workspace_key",
    "write_cache",
]
__getattr__ = lazy_exports(
    __name__,
    {
        ".caches": "InUse workspace_key",
        ".peeking": "entries key_values small_text",
        ".removal": "remove remove_tree",
        ".storing": "read_cache replace_file try_lock write_cache",
    },
)
