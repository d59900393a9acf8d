"""`check`: the manifest against the environment, and the lock against both."""

from collections.abc import Iterator

from tar_toolkit.packages import PackageFinding, PackageReport, check_report
from tar_toolkit.text import count, some

from .locks import Lock
from .model import Need, Package, is_among, normal, parse, walk
from .state import State


def check(state: State) -> PackageReport:
    manifest = state.manifest
    unused = {
        group: absent
        for group, needs in manifest.groups().items()
        if group and (absent := state.absent(needs))
    }
    findings = [*_environment(state), *_compiled(state)]
    if not manifest.python.contains(state.python.version, prereleases=True):
        text = f"needs Python {manifest.python}, but the environment has {state.python.version}"
        findings.append(PackageFinding("conflict", "python", text, manifest.files[0]))
    fix = "Next: install what the manifest asks for, or correct it."
    sources = list(manifest.files)
    for lock in state.locks:
        drift = list(stale(state, lock))
        findings += [*drift, *_unsynced(state, lock, {finding.package for finding in findings})]
        if drift or lock is state.lock:
            fix = "Next: " + f"`{lock.relock}`, then " * bool(drift) + f"`{lock.sync}`."
        sources.append(lock.file)
    packages = count(len(state.installed), "package")
    covered = f"the environment ({state.python.description}; {packages})"
    covered = f"{some(sources, 4)} and {covered}" if sources else covered
    report = check_report(findings, manifest.gaps, covered, fix)
    if unused:
        listed = (f"{group} ({some(absent, 2)})" for group, absent in unused.items())
        report.notes.insert(0, f"Optional and not installed: {some(listed, 5)}.")
    report.data = {"environment": state.python.description, "not_installed": unused}
    return report


def _environment(state: State) -> Iterator[PackageFinding]:
    manifest, installed = state.manifest, state.installed
    known = state.over(installed)
    overrides = {need.name: need for need in manifest.overrides if state.holds(need)}
    limits = [need for need in manifest.constraints if need.name in installed]
    # An optional set may be one of several choices, such as one for each version of a framework.
    suited = {
        need.name
        for need in manifest.needs
        if need.group and need.specifier and need.name in known and _met(need, known[need.name])
    }
    needs = [
        need
        for need in [*manifest.needs, *limits]
        if not need.group
        or (need.name in installed and (need.name not in suited or _met(need, known[need.name])))
    ]
    if state.isolated:
        needs += [Need(parse(name)) for name in installed if name not in manifest.locals]
    for parent, need in walk(needs, known, state.holds):
        rule = overrides.get(need.name, need)
        who, where = ("", need.where) if parent is None else (f"{parent} ", need.where)
        if need.name not in installed and need.name != manifest.package.name:
            yield PackageFinding(
                "missing", need.name, f"{who}needs {need}, which is not installed", where
            )
        elif not _met(rule, package := known[need.name]):
            text = f"{who}needs {rule}, but {package.version} is installed"
            yield PackageFinding("conflict" if parent else "drift", need.name, text, rule.where)
    for name in sorted(installed.doubled):
        yield PackageFinding("conflict", name, f"{name} is installed twice, in different versions")


def _met(need: Need, package: Package) -> bool:
    return not package.version or need.allows(package.version)


def _compiled(state: State) -> Iterator[PackageFinding]:
    """A requirements.in against the requirements.txt that was compiled from it."""
    compiled = [need for need in state.manifest.needs if need.compiled]
    pins = {(need.group, need.name) for need in compiled}
    pins |= {("", "pip"), ("", "setuptools")}  # pip-compile leaves these out.
    stems = {need.where.rpartition(".")[0] for need in compiled}
    for need in state.manifest.needs:
        stem, _, end = need.where.rpartition(".")
        pinned = {(need.group, need.name), ("", need.name)} & pins
        if stem in stems and end.startswith("in:") and not pinned and state.holds(need):
            yield PackageFinding(
                "drift", need.name, f"needs {need}, which {stem}.txt lacks", need.where
            )


def stale(state: State, lock: Lock) -> Iterator[PackageFinding]:
    """Where the manifests have moved on since the lock was made."""
    manifest, own = state.manifest, state.manifest.package
    overridden = {need.name for need in manifest.overrides}
    declared = [(own, need) for need in manifest.needs if ".toml" in need.where]
    declared += [
        (package, need)
        for package in manifest.locals.values()
        for need in package.needs
        if package is not own and (not need.extra or package.folder in manifest.members)
    ]
    for package, need in declared:
        # One that does not hold here may be for a Python that the lock does not cover.
        if need.name in (own.name, package.name) or not state.holds(need):
            continue
        versions = lock.versions.get(need.name, [])
        asked = lock.direct.get(package.name, {need.name: []}).get(need.name)
        if not versions or (asked is None and not need.group.startswith("member")):
            yield PackageFinding(
                "drift", need.name, f"needs {need}, which {lock.file} lacks", need.where
            )
        elif all(versions) and not any(map(need.allows, versions)) and need.name not in overridden:
            text = f"needs {need}, but {lock.file} has {' and '.join(versions)}"
            yield PackageFinding("drift", need.name, text, need.where)
        elif asked and not need.group.startswith("member"):
            # uv records no versions for a package that comes from a folder or an address.
            sourced = need.foreign or need.name in manifest.locals
            if not any(_same(need, old, sourced) for old in asked):
                text = f"needs {need}, but {lock.file} was made for {some(asked, 2)}"
                yield PackageFinding("drift", need.name, text, need.where)
    if not manifest.gaps:
        yield from _dropped(state, lock)


def _same(need: Need, old: Need, sourced: bool) -> bool:
    extras = [set(map(normal, one.requirement.extras)) for one in (need, old)]
    return extras[0] == extras[1] and (sourced or need.specifier == old.specifier)


def _dropped(state: State, lock: Lock) -> Iterator[PackageFinding]:
    wanted = {need.name for need in state.manifest.needs}
    if lock.file.endswith("uv.lock"):
        dropped = lock.direct.get(state.manifest.package.name, {}).keys() - wanted
    else:
        inner = {n.name for p in lock.packages.values() for n in p.needs if n.name != p.name}
        dropped = lock.packages.keys() - wanted - inner
    for name in sorted(dropped):
        text = f"has {name}, which the manifest no longer asks for"
        yield PackageFinding("drift", name, text, lock.file)


def _unsynced(state: State, lock: Lock, reported: set[str]) -> Iterator[PackageFinding]:
    skipped = state.manifest.locals.keys() | reported
    for name, version in state.installed.versions.items():
        locked = lock.versions.get(name, [])
        if name not in skipped and locked and all(locked) and not is_among(version, locked):
            text = f"has {name} {' and '.join(locked)}, but {version} is installed"
            yield PackageFinding("drift", name, text, lock.file)
