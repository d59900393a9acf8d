"""Notices a patch by the project, which a preloaded library would not have met."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from operator import is_
from types import ModuleType

_STANDARD = os.path.dirname(os.__file__)
_HEAP_TYPE = 1 << 9
# pytest sets these on every run.
_EXPECTED: dict[object, set[str]] = {
    "sys": {"argv", "path", "stdin", "stdout", "stderr", "excepthook", "unraisablehook"},
    "warnings": {"filters", "showwarning"},
    "threading": {"excepthook"},
    "pdb": {"set_trace"},
}


class Patches:
    """Watches `sys.modules`, and the public names in the standard library and in what is added."""

    def __init__(self) -> None:
        self._modules = dict(sys.modules)
        self._names: dict[object, tuple[Mapping[str, object], dict[str, object]]] = {
            name: (vars(module), dict(vars(module)))
            for name, module in self._modules.items()
            if type(module) is ModuleType and _is_standard(vars(module).get("__file__") or "")
        }

    def add(self, module: object) -> None:
        """Watch a module that the project has imported, and the classes in it."""
        if type(module) is not ModuleType or module in self._names:
            return
        classes = [value for value in vars(module).values() if issubclass(type(value), type)]
        for owner in classes:
            if owner.__flags__ & _HEAP_TYPE:  # No other can be patched.
                self._names.setdefault(id(owner), (vars(owner), vars(owner).copy()))
        known = module.__name__ in self._names
        self._names[module] = ({}, {}) if known else (vars(module), dict(vars(module)))

    def settle(self) -> None:
        """Take all as it is now for unpatched."""
        self._modules = dict(sys.modules)
        for now, then in self._names.values():
            then.update(now)

    def found(self) -> bool:
        if any(map(_is_stub, sys.modules.keys() - self._modules.keys())):
            return True
        return any(
            now.get(key) is not value
            for name, (now, then) in self._names.items()
            if _differ(now, then)
            for key, value in then.items()
            if value is not None
            and (key[:1] != "_" or type(name) is int)
            and key not in _EXPECTED.get(name, ())
        ) or not all(map(is_, map(sys.modules.get, self._modules), self._modules.values()))


def _is_standard(path: str) -> bool:
    return not path or (path.startswith(_STANDARD) and "-packages/" not in path)


def _is_stub(name: str) -> bool:
    module = sys.modules.get(name)
    if name.startswith(("_", "cython")) or name.partition(".")[0] != name:
        return module is None
    if type(module) is ModuleType:
        return not (vars(module).get("__spec__") or "__file__" in vars(module))
    return not isinstance(module, ModuleType)


def _differ(now: Mapping[str, object], then: dict[str, object]) -> bool:
    try:
        return now != then
    except Exception:  # Two arrays, for one, cannot say.
        return True
