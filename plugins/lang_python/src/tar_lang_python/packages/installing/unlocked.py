"""The versions for a project with no uv.lock: its requirements, resolved by uv."""

from collections.abc import Sequence

from tar_toolkit.text import some
from tarloop import CannotCheck

from ..model import Need, parse
from ..resolver import Resolver
from .declaring import Manifests
from .selection import Refused, Selection


async def select_unlocked(resolver: Resolver, asked: Sequence[Need], groups: set[str]) -> Selection:
    """Keeps to Poetry's lock if there is one, and where it can to the installed versions.

    Raises:
        Refused: The requirements conflict.
        CannotCheck: The index did not answer, or a package would have to be built or cloned.
    """
    state, manifest = resolver.state, resolver.state.manifest
    needs = [need for need in manifest.needs if need.group in groups and state.holds(need)]
    foreign = {need.name for need in needs if need.foreign} - manifest.locals.keys()
    if absent := sorted(foreign - state.installed.keys()):
        raise CannotCheck(f"{some(absent)} comes from an address, and only your index is used.")
    for name in (*foreign, *manifest.locals):
        resolver.hold(name)
    moved = {need.name for need in asked if need.specifier}
    needs = [need.unbounded() if need.name in moved else need for need in needs]
    locked = state.lock.versions if state.lock else {}
    pins = [Need(parse(f"{name}=={v[0]}")) for name, v in locked.items() if len(v) == 1 and v[0]]
    limits = [*manifest.constraints, *(pin for pin in pins if pin.name not in resolver.held)]
    preferred = state.installed.versions | {name: v[-1] for name, v in locked.items()}
    resolution = await resolver.resolve([*needs, *asked], limits, preferred, moved)
    if resolution.refusal and not resolution.proven:
        what = (
            "There is no solution from wheels" if resolution.reached else "The index is not there"
        )
        raise resolver.manager.unanswered(what, resolution.refusal)
    if resolution.refusal:
        raise Refused(resolution.refusal)
    manifests = Manifests(resolver)
    for need in asked:
        await manifests.declare(need, resolution.versions.get(need.name))
    used = dict.fromkeys(need.where.partition(":")[0] for need in needs) or manifest.files
    return Selection(
        f"from {state.lock.file if state.lock else some(used, 3)}",
        {name: v for name, v in resolution.versions.items() if name not in resolver.held},
        own=[
            package
            for name, package in manifest.locals.items()
            if name in resolution.versions or package is manifest.package
        ],
        files=manifests.contents(),
    )
