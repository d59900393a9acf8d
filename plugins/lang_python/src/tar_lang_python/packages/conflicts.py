"""uv's proof of a conflict, cut down to who needs what."""

import re
from collections.abc import Sequence

from tar_toolkit.packages import PackageFinding
from tarloop import clip

from .model import Need, normal

_BOUND = r"[<>=!~]=?[\w.*+!-]*[\w*]"
_VERSIONED = rf"[\w.-]*\w(?:\[[\w,.-]+\])?(?:{_BOUND}(?:[,|]{_BOUND})*)?"
_LIST = re.compile(rf"(?:one|all) of:((?:\s+[\w.\[\],-]+(?:{_BOUND},?)+(?=\n))+)")
_DERIVED = re.compile(
    r"we (?:can conclude that|know from \(\d+\) that).*?(?=[Bb]ecause |we can |$)"
)
_DEPENDS = re.compile(
    rf"({_VERSIONED}) depends? on ({_VERSIONED})(?: and ({_VERSIONED})(?=,? we | and ))?"
)
_REQUIRED = re.compile(rf"you require ({_VERSIONED})(?: and ({_VERSIONED})(?=,? we | and ))?")
_ABSENT = re.compile(
    rf"there (?:is no version|are no versions) of ({_VERSIONED})"
    rf"|({_VERSIONED}) was not found in the (?!cache)"
)
_ONLY = re.compile(rf"only ({_VERSIONED}) is available")
_UNUSABLE = re.compile(
    rf"{_VERSIONED} (?:was yanked|ha(?:s|ve) no (?:usable wheels|wheels with a matching[\w ]*?tag))"
)
_PYTHON = re.compile(r"Python version \((.*?)\) does not satisfy")


def absent(refusal: str) -> list[str]:
    """The requirements of which the index has no version at all."""
    return [versioned or name for versioned, name in _ABSENT.findall(_premises(refusal))]


def name_of(versioned: str) -> str:
    return normal(re.split(r"[^\w.-]", versioned, maxsplit=1)[0])


def facts(refusal: str, declared: Sequence[Need]) -> list[PackageFinding]:
    """The premises of the proof, then the project's own lines that take part in it."""
    premises = _premises(refusal)
    needs: dict[tuple[str, str], dict[str, None]] = {}
    for who, *wanted in _DEPENDS.findall(premises):
        for what in filter(None, wanted):
            line = f"{re.sub('(?<=[^|])==', ' ', who)} needs {what}".replace("|", " or ")
            needs.setdefault((name_of(who), name_of(what)), {})[line] = None
    findings = []
    for (name, _), lines in needs.items():
        more = f" (and {len(lines) - 2:,} more such)" if len(lines) > 2 else ""
        findings.append(PackageFinding("conflict", name, "; ".join([*lines][:2]) + more))
    limits = [f"the index has no {what}" for what in absent(refusal)]
    limits += [f"the index has only {what}" for what in _ONLY.findall(premises) if not needs]
    limits += [text.replace(" have ", " has ") for text in _UNUSABLE.findall(premises)[:3]]
    limits += [f"the environment has Python {version}" for version in _PYTHON.findall(premises)]
    findings += [PackageFinding("conflict", "", text.replace("|", " or ")) for text in limits]
    required = {name_of(what) for pair in _REQUIRED.findall(premises) for what in pair}
    findings += [
        PackageFinding("conflict", need.name, f"needs {need}", need.where)
        for need in declared
        if need.name in required and not need.group.startswith("member")
    ]
    whole = clip(" ".join(refusal.split()).removeprefix("cause: "), 500)
    return list(dict.fromkeys(findings)) or [PackageFinding("conflict", "", whole)]


def _premises(refusal: str) -> str:
    """On one line, with each list of ranges as one word, and without what was concluded."""

    def joined(match: re.Match[str]) -> str:
        first, *rest = match[1].split()
        return "|".join([first, *(re.sub("^[^<>=!~]*", "", item) for item in rest)])

    proof = re.sub(r"\{[^}]*\}", "", refusal.partition("\nhint:")[0])
    return _DERIVED.sub("we ", " ".join(_LIST.sub(joined, proof).split()))
