"""What `verify` asks a language pack: which files are the product, and which are its tests."""

from typing import TYPE_CHECKING

from ..exports import lazy_exports

if TYPE_CHECKING:
    from .base import Conventions, Import, Versions, WrittenTest, is_test_input

__all__ = ["Conventions", "Import", "Versions", "WrittenTest", "is_test_input"]
__getattr__ = lazy_exports(__name__, {".base": " ".join(__all__)})
