"""Packages and their requirements, the same whether a manifest, a lock or an install tells."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path

from packaging.markers import default_environment
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name, canonicalize_version
from packaging.version import InvalidVersion, Version

MAX_REQUIREMENT = 2_000


@lru_cache(maxsize=20_000)
def parse(text: str) -> Requirement:
    """Raises ValueError. The results are shared, so nothing may change them."""
    if len(text) > MAX_REQUIREMENT:
        raise ValueError(f"It is over the limit of {MAX_REQUIREMENT:,} characters")
    try:
        requirement = Requirement(text)
    except RecursionError:
        raise ValueError("It is nested too deeply") from None
    if not re.fullmatch(r"[\w.*+!<>=~,-]*", str(requirement.specifier)):  # `===` takes any text.
        raise ValueError("Expected a version")
    return requirement


def normal(name: str) -> str:
    return str(canonicalize_name(name))


def is_name(name: str) -> bool:
    """Names from folders and locks go into uv's input, where other text could be an option."""
    return bool(re.fullmatch(r"[a-z0-9]([a-z0-9-]*[a-z0-9])?", name))


def is_among(version: str, others: Iterable[str]) -> bool:
    return canonicalize_version(version) in map(canonicalize_version, others)


@dataclass(frozen=True)
class Need:
    """One requirement. It keeps no address, so none can reach a resolver."""

    requirement: Requirement
    where: str = ""
    group: str = ""
    """The optional set that holds it, such as "group dev". Empty if it is always required."""
    extra: str = ""
    foreign: bool = False
    """It comes from an address, a folder or an index that the repository names."""
    compiled: bool = False
    """A pin that a tool derived from other requirements, as a lock's are."""
    choices: tuple[SpecifierSet, ...] = ()
    """Poetry's alternatives. The specifier spans them, and one of them must hold too."""

    @cached_property
    def name(self) -> str:
        return normal(self.requirement.name)

    @property
    def specifier(self) -> SpecifierSet:
        return self.requirement.specifier

    @property
    def pin(self) -> str | None:
        exact = (s.version for s in self.specifier if s.operator in ("==", "==="))
        return next((version for version in exact if "*" not in version), None)

    @property
    def bare(self) -> str:
        extras = ",".join(sorted(self.requirement.extras))
        return f"{self.name}[{extras}]" if extras else self.name

    @property
    def standard(self) -> str:
        return f"{self.bare}{self.specifier}"

    def __str__(self) -> str:
        return self.bare + " || ".join(map(str, self.choices or [self.specifier]))

    def unbounded(self) -> Need:
        """The same need, for any version."""
        bare, marker = self.bare, self.requirement.marker
        return replace(self, requirement=parse(f"{bare}; {marker}" if marker else bare), choices=())

    def line(self) -> str:
        """As a line of a requirements file or of a wheel's metadata."""
        markers = [self.requirement.marker, self.extra and f'extra == "{self.extra}"']
        joined = " and ".join(f"({marker})" for marker in markers if marker)
        return f"{self.standard} ; {joined}" if joined else self.standard

    def allows(self, version: str) -> bool:
        try:
            choices = self.choices or [self.specifier]
            return any(not choice or choice.contains(Version(version), True) for choice in choices)
        except InvalidVersion:
            return self.pin == version


@dataclass
class Package:
    name: str
    version: str
    """Empty where only a build could tell."""
    needs: list[Need] = field(default_factory=list)
    folder: Path | None = None
    """Where its manifest is, for a package of the workspace."""

    def __str__(self) -> str:
        return f"{self.name} {self.version}".strip()


class Markers:
    """Which requirements hold on this machine for one version of Python."""

    def __init__(self, version: str) -> None:
        self._values: dict[str, str] = {k: str(v) for k, v in default_environment().items()} | {
            "python_full_version": version,
            "implementation_version": version,
            "python_version": ".".join(version.split(".")[:2]),
        }

    def __call__(self, need: Need, extra: str = "") -> bool:
        marker = need.requirement.marker
        try:
            return not marker or marker.evaluate(self._values | {"extra": extra})
        except ValueError, KeyError:  # It compares what cannot be compared.
            return True


def walk(
    needs: Iterable[Need],
    packages: Mapping[str, Package],
    holds: Callable[[Need, str], bool],
) -> Iterator[tuple[Package | None, Need]]:
    """Each requirement that follows from these, with the package that has it, nearest first."""
    waiting: deque[tuple[Package | None, Need]] = deque()
    waiting.extend((None, need) for need in needs if holds(need, ""))
    opened, queued = set(), set()
    while waiting:
        parent, need = waiting.popleft()
        yield parent, need
        if not (package := packages.get(need.name)):
            continue
        for extra in ["", *sorted(map(normal, need.requirement.extras))]:
            if (need.name, extra) not in opened:
                opened.add((need.name, extra))
                for number, child in enumerate(package.needs):
                    fits = child.extra in ("", extra) and (need.name, number) not in queued
                    if fits and holds(child, extra):
                        queued.add((need.name, number))
                        waiting.append((package, child))
