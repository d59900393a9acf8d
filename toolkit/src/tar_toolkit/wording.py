"""Counts and lists as every tool's results word them."""

from collections.abc import Iterable


def count(number: int, noun: str) -> str:
    """Such as "1 file" or "1,200 matches"."""
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('ch') else 's'}"


def some(items: Iterable[object], most: int = 6) -> str:
    """The first few items as words, such as "a, b and 3 more"."""
    names = [str(item) for item in items]
    shown = ", ".join(name[:200] for name in names[:most])
    return f"{shown} and {len(names) - most:,} more" if names[most:] else shown
