"""Which names and version specifications stay within the registry.

npm takes a specification with a slash or a colon for an address, and one that starts with a dot or
ends like an archive for a file.
"""

import re

_NOT_ARCHIVE = r"(?<!\.tgz)(?<!\.tar)(?<!\.tar\.gz)"
_NAME = rf"(?:@\w[\w.~-]*/)?\w[\w.~-]*{_NOT_ARCHIVE}"
_RANGE = rf"(?!\.)[\w .*^~<>=|+-]*{_NOT_ARCHIVE}"
_FLAGS = re.A | re.I
NAME = re.compile(_NAME, _FLAGS)
REQUEST = re.compile(rf"({_NAME})(?:@({_RANGE}))?", _FLAGS)
_SPEC = re.compile(rf"npm:{_NAME}(?:@({_RANGE}))?|({_RANGE})", _FLAGS)
VERSION = re.compile(rf"\d+\.\d+\.\d+[\w.+-]*{_NOT_ARCHIVE}", _FLAGS)


def range_of(spec: str) -> str | None:
    """The range or tag in a specification, or None if it leads anywhere but to the registry."""
    match = _SPEC.fullmatch(spec.strip() if "::" in spec else plain(spec))
    return (match[1] or match[2] or "*") if match else None


def from_registry(name: str, spec: str) -> bool:
    return bool(NAME.fullmatch(name)) and range_of(spec) is not None


def plain(spec: str) -> str:
    """Without the protocol that Yarn 2 and later put before a range, and their own suffix."""
    spec = spec.partition("::")[0].strip()
    return spec if "@" in spec else spec.removeprefix("npm:")
