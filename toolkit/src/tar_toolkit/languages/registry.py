"""The language packs that are installed. They are looked up once in a process."""

from collections.abc import Mapping
from functools import cache
from typing import Any, Literal

from .record import Capability, Language

GROUP = "tarloop.languages"


@cache
def _packs() -> tuple[Language, ...]:
    from tarloop import Catalog, UsageError, log  # Importing a pack must not import the core.

    catalog, packs = Catalog(), []
    for name in catalog.names(GROUP):
        try:
            pack = catalog.load(GROUP, name)
            if not isinstance(pack, Language) or pack.name != name:
                raise UsageError(f"The language pack {name!r} is not a Language of that name.")
        except UsageError as error:  # Its files are then in no language, which passes no check.
            log("warning", str(error))
        else:
            packs.append(pack)
    return tuple(packs)


@cache
def _by_suffix() -> Mapping[str, Language]:
    return {suffix: pack for pack in reversed(_packs()) for suffix in pack.suffixes}


def installed(capability: Capability | None = None) -> tuple[Language, ...]:
    """The installed packs in order of name, or only those that have a capability."""
    return tuple(pack for pack in _packs() if not capability or pack.has(capability))


def language_of(path: str) -> Language | None:
    """The pack that claims a file by its suffix, if any."""
    return _by_suffix().get(path[path.rfind(".") :])


def named(name: str) -> Language | None:
    """The installed pack with this name, or with a dialect of this name."""
    return next((pack for pack in _packs() if name == pack.name or name in pack.dialects), None)


def argument_type(capability: Capability) -> Any:
    """The type of a tool's `language` argument: a `Literal` of each pack's `name_for` it.

    Packs that lack the capability are included, so that asking for one says what it lacks.
    """
    names = tuple(pack.name_for(capability) for pack in _packs())
    return Literal[names] if names else str


def titles(capability: Capability | None = None) -> str:
    """The installed languages as words for a message, such as "Go, Python"."""
    return ", ".join(pack.title for pack in installed(capability)) or "no installed language"
