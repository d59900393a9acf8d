"""TEMPORARY."""

from tar_lang_python.toolchain.editables import find_editables as find_editables
