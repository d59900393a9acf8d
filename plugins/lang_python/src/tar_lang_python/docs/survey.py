"""What a Python environment holds, read from its files alone."""

import json
import os
import re
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

from tar_toolkit.docs import DocSource, FolderAccess, Survey, manifest_text, outside_workspace
from tar_toolkit.files import entries, key_values
from tar_toolkit.toolchains import stamp

from ..toolchain import Python
from ..toolchain.editables import find_editables


def survey(python: Python, access: FolderAccess) -> Survey:
    found = Survey(environments=[python.description])
    if standard := _standard(python):
        found.sources.append(standard)
    else:
        found.gaps.append(f"The standard library of {python.description} was not found.")
    seen = set()
    for site in (folder.resolve() for folder in python.site_packages):
        names = entries(site)
        for name in names:
            if name.endswith((".dist-info", ".egg-info")) and not (site / name).is_symlink():
                for source in _distribution(site / name, python, access, found.gaps):
                    if (source.name, source.within) not in seen:  # An earlier folder hides it.
                        seen.add((source.name, source.within))
                        found.sources.append(source)
        owned = {name for source in found.sources for name in source.provides}
        for top in _importable(names):
            if (name := top.partition(".")[0]) not in owned and name[0] != "_":
                found.sources.append(
                    DocSource("python", name, "", "indirect", str(site), (name,), (top,))
                )
    return found


def _standard(python: Python) -> DocSource | None:
    real = python.executable.resolve()
    minor = ".".join(python.version.split(".")[:2])
    for prefix in (
        real.parents[1],
        Path(key_values(python.prefix / "pyvenv.cfg").get("home", "/")).parent,
    ):
        for folder in sorted(prefix.glob(f"lib*/p*y*{minor}*/os.py")):
            root = folder.parent.resolve()
            names = {name.partition(".")[0] for name in _importable(entries(root))}
            provides = tuple(sorted(names - {"test"} | sys.stdlib_module_names))
            mark = str((stamp(real), stamp(root / "os.py")))
            return DocSource(
                "python",
                "Python",
                python.version,
                "standard",
                str(root),
                provides,
                ("",),
                mark,
                str(real),
            )
    return None


def _importable(names: list[str]) -> list[str]:
    return [n for n in names if re.fullmatch(r"(?!__)\w+(\.pyi?|(\.[\w-]+)?\.(so|pyd))?", n)]


def _distribution(
    info: Path, python: Python, access: FolderAccess, gaps: list[str]
) -> list[DocSource]:
    header = (
        manifest_text(info / "METADATA") or manifest_text(info / "PKG-INFO") or manifest_text(info)
    )
    fields = dict(re.findall(r"(?m)^(Name|Version): *(\S+)", header[:4000])[::-1])
    if "Name" not in fields:
        return []
    source = DocSource(
        "python", fields["Name"], fields.get("Version", ""), "indirect", str(info.parent)
    )
    paths = [line.partition(",")[0] for line in manifest_text(info / "RECORD").splitlines()]
    if project := _editable_project(info):
        return _editable(source, project, python, access, gaps)
    tops = {
        path.partition("/")[0] for path in paths if path.endswith((".py", ".pyi", ".so", ".pyd"))
    }
    if not paths:  # Debian leaves the list out.
        named = manifest_text(info / "top_level.txt").split() or [source.name.replace("-", "_")]
        tops = {name for name in entries(info.parent) if name.partition(".")[0] in named}
    within = _importable(sorted(tops))
    provides = tuple(dict.fromkeys(name.partition(".")[0] for name in within))
    listed = set(paths)
    for top in list(within):
        if paths and "." not in top and f"{top}/__init__.py" not in listed:
            # Several distributions share a namespace, so only this one's part of it counts.
            within.remove(top)
            within += [path for path in paths if path.startswith(f"{top}/") and ".." not in path]
    mark = str((stamp(info), stamp(info / "RECORD")))
    interpreter = str(python.executable)
    found = source._replace(
        provides=provides, within=tuple(within), mark=mark, interpreter=interpreter
    )
    return [found] if within else []


def _editable_project(info: Path) -> Path | None:
    try:
        origin = json.loads(manifest_text(info / "direct_url.json"))
        if origin["dir_info"]["editable"]:
            return Path(unquote(urlsplit(origin["url"]).path)).resolve()
    except ValueError, KeyError, TypeError, AttributeError:
        pass
    return None


def _editable(
    source: DocSource, project: Path, python: Python, access: FolderAccess, gaps: list[str]
) -> list[DocSource]:
    if access.is_project(project):
        return []
    # The repository has no say in an environment that lies outside it.
    if access.is_own(source.root) and not access.may_follow(project):
        gaps.append(outside_workspace(source.name, project))
        return []
    found = []
    for root in find_editables(python.site_packages, project).roots:
        if Path(root).is_relative_to(project):
            within = tuple(
                name
                for name in _importable(entries(root))
                if name not in ("tests", "test", "setup.py", "conftest.py")
                and (name.endswith(".py") or os.path.isfile(f"{root}/{name}/__init__.py"))
            )
            provides = tuple(name.partition(".")[0] for name in within)
            found.append(source._replace(root=root, provides=provides, within=within or ("",)))
    return found
