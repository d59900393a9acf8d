"""The packages that a project's tests need, as its own files declare them."""

from collections.abc import Mapping, Sequence

from tarloop import UsageError

from ..packs import installers
from ..task import Environment
from ..trees import Tree, contents


def needs(tree: Tree, further: Mapping[str, Sequence[str]] | None = None) -> Environment:
    """Those not from an index are left out. `further` has more, by the keys of an environment."""
    files, found = contents(tree), dict(further or {})
    for key, (pack, installer) in installers().items():
        try:
            declared = list(filter(installer.requirement.fullmatch, installer.declared(files)))
        except TypeError, AttributeError:
            names = " or ".join(name for name in pack.manifests if name in tree)
            raise UsageError(f"{names} lists its packages wrongly.") from None
        found[key] = (*declared, *found.get(key, ()))
    return Environment.model_validate({key: listed for key, listed in found.items() if listed})
