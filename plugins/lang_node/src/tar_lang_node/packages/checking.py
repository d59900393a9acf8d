"""`check`: package.json against node_modules, and the lock against both."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from tar_toolkit.packages import PackageFinding, PackageReport, check_report
from tar_toolkit.text import count

from .manifests import SECTIONS, table
from .program import Npm
from .specs import plain, range_of
from .tree import Link, Tree

Unmet = set[tuple[str, str]]


def pairs(tree: Tree, link: Link) -> list[tuple[str, str]]:
    """The version found, with each range that would do. Where there is none, any version will."""
    manifests = tree.manifests
    specs = manifests.overrides(link.name)
    # Managers differ on whether an override beats the project's own line, or a peer's range.
    own = link.parent in manifests.records and manifests.manager != "pnpm"
    if own or link.name not in manifests.forced:
        specs.append(link.spec)
    version = "" if link.target is None else tree.version(link.target)
    known = version[:1].isalnum() and ":" not in version
    return [(version, range_of(spec) or "*") if known else ("*", "*") for spec in specs]


async def unmet_in(npm: Npm, trees: Iterable[Tree]) -> Unmet:
    return await npm.unmet(p for tree in trees for link in tree.links for p in pairs(tree, link))


def broken(tree: Tree, unmet: Unmet) -> Iterator[Link]:
    for link in tree.links:
        if link.target is None:
            if not link.optional and not tree.leaves_out(link):
                yield link
        elif unmet.issuperset(pairs(tree, link)):
            yield link


def describe(tree: Tree, link: Link, lacking: str, has: str) -> PackageFinding:
    own = link.parent in tree.manifests.records
    who = "" if own else f"{tree.label(link.parent)} "
    where = tree.manifests.where(link.parent, link.section, link.name) if own else ""
    peer = link.section == "peerDependencies"
    need = f"{who}needs {link.name}@{link.spec}{' as a peer' if peer else ''}"
    if forced := tree.manifests.forced.get(link.name):
        need += f", overridden with {forced}"
    if link.target is None:
        return PackageFinding("missing", link.name, f"{need}, {lacking}", where)
    text = f"{need}, but {has.format(tree.version(link.target))}"
    return PackageFinding("drift" if own and not peer else "conflict", link.name, text, where)


async def check(
    npm: Npm, installed: Tree, locks: list[Tree], gaps: list[str], pnp: bool
) -> PackageReport:
    manifests = installed.manifests
    unmet = await unmet_in(npm, [installed, *locks])
    findings = [
        describe(installed, link, "which is not installed", "{} is installed")
        for link in broken(installed, unmet)
        if not pnp
    ]
    said = {finding.package for finding in findings if finding.kind == "conflict"}
    for lock in locks:
        for link in broken(lock, unmet):
            if link.name not in said:
                found = describe(lock, link, f"which {lock.source} lacks", lock.source + " has {}")
                findings.append(replace(found, kind="drift") if found.kind == "missing" else found)
        findings += _outdated(lock, {finding.package for finding in findings})
        findings += _unsynced(installed, lock, {finding.package for finding in findings})
    packages = {link.target for link in installed.links} - {None, *manifests.records}
    sources = [manifests.files[""]]
    sources += [count(len(manifests.members), "workspace")] * bool(manifests.members)
    sources += [lock.source for lock in locks]
    covered = f"{', '.join(sources)} and node_modules ({count(len(packages), 'package')})"
    conflict = any(finding.kind == "conflict" for finding in findings)
    fix = f"Next: `{manifests.manager} install`."
    if conflict:
        fix = "Next: try versions that agree."
    elif locks[1:]:
        fix += " If one of the locks is a leftover, delete it."
    return check_report(findings, gaps, covered, fix)


def _outdated(lock: Tree, reported: set[str]) -> Iterator[PackageFinding]:
    """What the manifests asked for when the lock was made, against what they ask for now."""
    manifests = lock.manifests
    for location in manifests.owned():
        now, then = lock.record(location), lock.records.get(location, {})
        for name in sorted({name for section in SECTIONS for name in table(then, section)}):
            asked = {s: table(now, s)[name] for s in SECTIONS if name in table(now, s)}
            was = next(plain(str(table(then, s)[name])) for s in SECTIONS if name in table(then, s))
            if not asked:
                text = f"has {name}, which {manifests.files[location]} no longer asks for"
                yield PackageFinding("drift", name, text, lock.source)
            elif name not in reported and not manifests.overrides(name):
                section, spec = next(iter(asked.items()))
                strict = lock.strict or "#" in was + spec or "://" in spec  # No range to go by.
                if (
                    strict
                    and was not in map(plain, asked.values())
                    and "catalog:" not in was + spec
                ):
                    text = f"needs {name}@{spec}, but {lock.source} was made for {was}"
                    yield PackageFinding(
                        "drift", name, text, manifests.where(location, section, name)
                    )


def _unsynced(installed: Tree, lock: Tree, reported: set[str]) -> Iterator[PackageFinding]:
    """By who needs what, since installers lay out the same versions differently."""
    locked: dict[tuple[str, str], set[str]] = {}
    for link in lock.links:
        if link.target and link.section != "peerDependencies":
            key = (lock.label(link.parent), link.name)
            locked.setdefault(key, set()).add(lock.version(link.target))
    bundlers = tuple(
        f"{place}/"
        for place, record in installed.records.items()
        if record.get("bundleDependencies") or record.get("bundledDependencies")
    )
    for link in installed.links:
        wanted = locked.get((installed.label(link.parent), link.name))
        if not (wanted and link.target) or link.name in reported:
            continue
        if link.target in installed.manifests.records or link.target.startswith(bundlers):
            continue
        versions, found = " and ".join(sorted(wanted)), installed.version(link.target)
        # A version may be written v1.0.0 or 1.0.0+build, and one with a colon is an address.
        if found.lstrip("v=").partition("+")[0] not in {v.partition("+")[0] for v in wanted}:
            text = f"has {link.name} {versions}, but {found} is installed"
            yield from [PackageFinding("drift", link.name, text, lock.source)] * (
                ":" not in versions
            )
