"""Finds the functions whose results may be kept for later tests, which then do not run them."""

from __future__ import annotations

from opcode import opmap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

_DECORATORS = (b"cache", b"memo", b"lazy", b"once", b"reify", b"singleton")
_STORES = ("cache", "memo", "_instance", "singleton", "registry")
_NOT_LAZY = ("test", "setup", "teardown", "__init__", "__post_init__", "__enter__", "close")
_GLOBAL, _ITEM, _ATTRIBUTE = (opmap[f"STORE_{kind}"] for kind in ("GLOBAL", "SUBSCR", "ATTR"))


def is_wrapped(code: CodeType, lines: list[bytes], caching: bytes) -> bool:
    """Whether a cache stands before the function, so that a later test never enters it.

    Args:
        lines: Those of its source.
        caching: Those of them that have the word `cache`.
    """
    if f"({code.co_name})".encode() in caching:  # parse = lru_cache()(_parse)
        return True
    for at, text in enumerate(lines[code.co_firstlineno - 1 : code.co_firstlineno + 30]):
        line = text.strip().lower()
        if line.startswith(b"@"):
            if any(word in line.partition(b"(")[0] for word in _DECORATORS):
                return True
        elif not at or line.startswith((b"def ", b"async def ")):
            break
    return False


def keeps_results(code: CodeType, module: dict[str, Any]) -> bool:
    """Whether the function stores into something that may outlive a test, as a memo does."""
    if code.co_name.lower().startswith(_NOT_LAZY):
        return False
    operations, names = code.co_code[::2], code.co_names
    if _GLOBAL in operations:
        return True
    sets_attribute = _ATTRIBUTE in operations or "setattr" in names
    first = code.co_varnames[0] if code.co_argcount else ""
    if sets_attribute and (first == "cls" or (first == "self" and code.co_argcount == 1)):
        return True
    if not (sets_attribute or _ITEM in operations or "setdefault" in names):
        return False
    words = " ".join((*names, *code.co_freevars)).lower()
    return any(word in words for word in _STORES) or any(
        issubclass(type(module.get(name)), dict) for name in names
    )
