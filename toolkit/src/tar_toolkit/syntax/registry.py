"""The grammars of the installed language packs."""

from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING

from tarloop import CannotCheck, log

from ..languages import installed

if TYPE_CHECKING:
    from .record import Syntax


@cache
def _by_suffix() -> Mapping[str, Syntax]:
    found: dict[str, Syntax] = {}
    for pack in installed("syntax"):
        try:
            provided = pack.load("syntax")
        except CannotCheck as error:  # The other languages, and plain text, still work.
            log("warning", str(error))
            continue
        for syntax in provided if isinstance(provided, tuple | list) else [provided]:
            for suffix in syntax.suffixes or pack.suffixes:
                found.setdefault(suffix, syntax)
    return found


def syntax_of(path: str) -> Syntax | None:
    """Return the syntax of a file, by its suffix, or None if no installed pack has one for it."""
    return _by_suffix().get(path[path.rfind(".") :])


def installed_syntaxes() -> tuple[Syntax, ...]:
    """Return every syntax of the installed packs."""
    return tuple(dict.fromkeys(_by_suffix().values()))


def is_notebook(path: str) -> bool:
    """Return whether a file is named as a Jupyter notebook, whose content tells its syntax."""
    return path[-6:].lower() == ".ipynb"
