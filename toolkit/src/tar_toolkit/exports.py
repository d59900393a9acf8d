"""Lets a package export names without importing them, since every command pays for imports."""

import sys
from collections.abc import Callable, Mapping
from importlib import import_module


def lazy_exports(package: str, modules: Mapping[str, str]) -> Callable[[str], object]:
    """Make a package's `__getattr__`, which imports each exported name when it is first used.

    Args:
        package: The package's `__name__`.
        modules: For each relative module name, the names that it provides, separated by spaces.
    """
    sources = {name: module for module, names in modules.items() for name in names.split()}

    def get(name: str) -> object:
        if name not in sources:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        value = getattr(import_module(sources[name], package), name)
        setattr(sys.modules[package], name, value)
        return value

    return get
