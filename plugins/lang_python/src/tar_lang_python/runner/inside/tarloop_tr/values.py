"""Values as text of a bounded size: those that were compared, and a frame's local ones."""

from __future__ import annotations

import types

LIMIT = 4000
_SHORT = 160
_CONTEXT = 300
_MAX_LOCALS = 40
_CODE = (type, types.ModuleType, types.FunctionType, types.BuiltinFunctionType, types.MethodType)


def shorten(text: str) -> str:
    if len(text) <= LIMIT:
        return text
    return f"{text[: LIMIT // 2]}{_mark(len(text) - LIMIT)}{text[-LIMIT // 2 :]}"


def compared(actual: object, expected: object) -> dict[str, str]:
    """The two sides of a comparison. If they are long, what they share is cut first."""
    texts = [_text(actual), _text(expected)]
    if sum(map(len, texts)) >= _SHORT:
        texts = [_text(actual, is_sorted=True), _text(expected, is_sorted=True)]
    if max(map(len, texts)) > LIMIT:
        start = max(_shared(*texts) - _CONTEXT, 0)
        end = max(_shared(*(text[start:][::-1] for text in texts)) - _CONTEXT, 0)
        texts = [_mark(start) + text[start : len(text) - end] + _mark(end) for text in texts]
    return {"actual": shorten(texts[0]), "expected": shorten(texts[1])}


def local_values(frame: types.FrameType) -> list[str]:
    """`name = value` for the frame's variables that hold data. pytest's own begin with `@`."""
    found = [
        (name, value)
        for name, value in list(frame.f_locals.items())
        if not str(name).startswith(("@", "__", ".")) and not issubclass(type(value), _CODE)
    ]
    lines = [f"{name} = {shorten(_with_fields(value))}" for name, value in found[:_MAX_LOCALS]]
    return lines + [f"and {len(found) - _MAX_LOCALS} more"] * (len(found) > _MAX_LOCALS)


def _with_fields(value: object) -> str:
    """An object without a `repr` of its own is shown by its attributes."""
    if type(value).__repr__ is not object.__repr__:
        return _text(value)
    try:
        fields = ", ".join(f"{name}={_text(field)}" for name, field in vars(value).items())
    except Exception:
        return _text(value)
    return f"{type(value).__name__}({fields})"


def _text(value: object, is_sorted: bool = False) -> str:
    """Sorted, two dicts or sets differ as text only where they differ as values."""
    try:
        if not is_sorted:
            return repr(value)
        if type(value) is set and value:
            return "{" + ", ".join(sorted(map(repr, value))) + "}"
        import pprint

        return pprint.saferepr(value)
    except Exception:
        return f"<{type(value).__name__}>"


def _shared(a: str, b: str) -> int:
    """The length of their common start."""
    return next((at for at, (x, y) in enumerate(zip(a, b)) if x != y), min(len(a), len(b)))


def _mark(count: int) -> str:
    return f"[{count:,} characters cut]" if count else ""
