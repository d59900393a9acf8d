"""Poetry's way to write a requirement, turned into the standard one.

poetry-core is not used: importing it puts its own copies of lark, packaging and others first on
`sys.path`, for the whole program that embeds tarloop.
"""

import re
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from .model import MAX_REQUIREMENT

_TERM = re.compile(r"(\^|~=|~|===|==|=|!=|<=|>=|<|>)?\s*(v?\d[\w.*+!-]*|[*xX](?:\.[*xX])*)[\s,]*")


def specifier(constraint: str) -> str:
    """A constraint as a standard specifier. Raises ValueError if it is malformed.

    The standard has no "or", so alternatives become the range that spans them, less the whole
    release series that lie between.
    """
    if len(constraint) > MAX_REQUIREMENT:
        raise ValueError(f"a constraint is over the limit of {MAX_REQUIREMENT:,} characters")
    parts = [_terms(part) for part in re.split(r"\|\|?", constraint)]
    terms = parts[0] if len(parts) == 1 else _span(parts)
    return ",".join(operator + version for operator, version in terms)


def choices(constraint: str) -> tuple[SpecifierSet, ...]:
    """The alternatives in a constraint, if it has several."""
    parts = re.split(r"\|\|?", constraint)
    return tuple(SpecifierSet(specifier(part)) for part in parts) if parts[1:] else ()


def requirement(name: str, entry: dict[str, Any]) -> str:
    extras = f"[{','.join(entry['extras'])}]" if entry.get("extras") else ""
    markers = [entry["markers"]] if entry.get("markers") else []
    if platform := entry.get("platform"):
        markers.append(f"sys_platform == {platform!r}")
    if python := entry.get("python"):
        parts = (map(_python_marker, _terms(part)) for part in re.split(r"\|\|?", python))
        markers.append(" or ".join(filter(None, map(" and ".join, parts))))
    marker = " and ".join(f"({marker})" for marker in markers if marker)
    return f"{name}{extras}{specifier(entry.get('version', '*'))}{'; ' if marker else ''}{marker}"


def alternatives(value: Any) -> list[dict[str, Any]]:
    """A dependency's entries: it may be a string, a table or a list of tables."""
    listed = value if isinstance(value, list) else [value]
    return [{"version": entry} if isinstance(entry, str) else dict(entry) for entry in listed]


def _python_marker(term: tuple[str, str]) -> str:
    """Poetry takes `>3.9` to mean after 3.9.0, where a marker would mean after all of 3.9."""
    operator, version = term
    whole_series = version.count(".") < 2 and operator in ("==", ">=", "<")
    return f"{'python_version' if whole_series else 'python_full_version'} {operator} '{version}'"


def _terms(constraint: str) -> list[tuple[str, str]]:
    constraint = " ".join(constraint.split())
    if _TERM.sub("", constraint).strip():
        raise ValueError(f"{constraint!r} is not a version constraint")
    terms = []
    for operator, version in _TERM.findall(constraint):
        if version[0] in "*xX":
            continue
        if operator not in ("", "=", "==", "!="):
            version = version.removesuffix(".*")
        if operator in ("^", "~") or (operator == "~=" and len(Version(version).release) == 1):
            release = Version(version).release
            first = next((i for i, part in enumerate(release) if part), len(release) - 1)
            terms += [(">=", version), ("<", _next(release, first if operator == "^" else 1))]
        else:
            terms.append(("==" if operator in ("", "=") else operator, version))
    return terms


def _next(release: tuple[int, ...], place: int) -> str:
    place = min(place, len(release) - 1)
    return ".".join(map(str, [*release[:place], release[place] + 1]))


def _span(choices: list[list[tuple[str, str]]]) -> list[tuple[str, str]]:
    ranges = sorted((_bounds(terms) for terms in choices), key=lambda found: found[0])
    terms = [(">=", str(ranges[0][0]))]
    _, end, closed = ranges[0]
    for low, high, inclusive in ranges[1:]:
        if end is None:
            break
        terms += [("!=", f"{series}.*") for series in _between(end, closed, low)]
        if high is None or high >= end:
            end, closed = high, inclusive
    return terms if end is None else [*terms, ("<=" if closed else "<", str(end))]


def _between(end: Version, closed: bool, start: Version) -> list[str]:
    major = end.major + bool(closed or end.minor or end.micro)
    series = [str(number) for number in range(major, min(start.major, major + 50))]
    if end.major == start.major:
        minor = end.minor + bool(closed or end.micro)
        series += [f"{end.major}.{n}" for n in range(minor, min(start.minor, minor + 50))]
    return series


def _bounds(terms: list[tuple[str, str]]) -> tuple[Version, Version | None, bool]:
    low, high, inclusive = Version("0"), None, False
    for operator, text in terms:
        version = Version(text.removesuffix(".*"))
        if operator in (">", ">=", "==", "~="):
            low = version
        if operator == "~=" or (operator == "==" and "*" in text):
            place = len(version.release) - (2 if operator == "~=" else 1)
            high = Version(_next(version.release, place))
        elif operator in ("<", "<=", "=="):
            high, inclusive = version, operator != "<"
    return low, high, inclusive
