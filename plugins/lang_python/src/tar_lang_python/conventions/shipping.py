"""What a Python project's build backend puts into its wheel."""

import re
from collections.abc import Iterator, Mapping

from .settings import ini, lookup, toml

_PATH_KEYS = (
    *("hatch build targets wheel packages", "hatch build targets wheel only-include"),
    *("hatch build targets wheel include", "hatch build packages", "pdm build includes"),
    *("setuptools package-dir", "setuptools packages find where"),
    *("maturin python-source", "uv build-backend module-root"),
)
_MODULE_KEYS = (
    *("setuptools packages", "setuptools py-modules", "setuptools packages find include"),
    *("flit module name", "uv build-backend module-name"),
)
_SETUP_ARGUMENT = re.compile(r"\b(?:packages|py_modules|package_dir)\s*=\s*([\[{][^\]}]*)")


def shipped(project: Mapping[str, str]) -> list[str] | None:
    """Return patterns for the packages and modules that a project ships.

    They are those that its manifest lists, or else those that backends find by themselves. It is
    None for a project that is not built, such as an application, unless it keeps its code in src/.
    """
    if "manage.py" in project:  # Django finds an application's parts by its settings.
        return None
    document = toml(project.get("pyproject.toml", ""))
    options = ini(project.get("setup.cfg", "")).get("options", {})
    setup = project.get("setup.py", "")
    paths = [one for key in _PATH_KEYS for one in _strings(lookup(document, f"tool {key}"))]
    modules = [one for key in _MODULE_KEYS for one in _strings(lookup(document, f"tool {key}"))]
    poetry = lookup(document, "tool poetry packages")
    for entry in poetry if isinstance(poetry, list) else ():
        paths.append(f"{lookup(entry, 'from') or ''}/{lookup(entry, 'include')}")
    listed = [options.get(key, "") for key in ("packages", "py_modules", "package_dir")]
    modules += re.findall(r"[\w.]+", " ".join((*listed, *_SETUP_ARGUMENT.findall(setup))))

    packages = {path.partition("/")[0] for path in project if re.match(r"\w+/__init__\.py", path)}
    finds_packages = (
        lookup(document, "tool setuptools packages find") is not None
        and not lookup(document, "tool setuptools packages find include")
    ) or re.search(r"\bfind(_namespace)?(:|_packages\()", setup + listed[0])
    if finds_packages:
        modules += packages
    tops = {path.partition("/")[0].removesuffix(".py") for path in project}
    if not (paths or modules) and ("build-system" in document or setup):
        name = lookup(document, "project name") or lookup(document, "tool poetry name")
        name = re.sub(r"[-.]", "_", str(name)).lower()
        modules += [name] if name in tops else packages

    patterns = [f"/{path.strip('./')}" for path in paths if path.strip("./")]
    for top in sorted({module.partition(".")[0] for module in modules}):
        if top in tops or "*" in top:
            patterns += [f"/{top}/", f"/{top}.py", f"/{top}.pyi"]
    has_src = any(path.startswith("src/") and path.endswith(".py") for path in project)
    return [*patterns, "/src/"] if patterns or has_src else None


def _strings(value: object) -> Iterator[str]:
    """A setting may be one string, a list of them, or a table of them."""
    if isinstance(value, dict):
        value = list(value.values())
    yield from (
        one for one in (value if isinstance(value, list) else [value]) if isinstance(one, str)
    )
