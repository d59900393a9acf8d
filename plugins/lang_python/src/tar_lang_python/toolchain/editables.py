"""Where an environment's editable installs load their modules from."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from tar_toolkit.files import entries, small_text

_MAPPING = re.compile(r"^MAPPING\b.*", re.M)
_PAIR = re.compile(r"'([\w.]+)': '([^']+)'")


@dataclass
class Editables:
    roots: list[str] = field(default_factory=list)
    """Folders that, on the module path, give the same modules."""
    hooks: list[str] = field(default_factory=list)
    """The .pth files that load from the workspace in a way that no such folder can replace."""


def find_editables(site_packages: Iterable[Path], workspace: Path) -> Editables:
    found = Editables()
    for site in site_packages:
        for name in entries(site):
            if not name.endswith(".pth"):
                continue
            for line in small_text(site / name).splitlines():
                if line.startswith(("import ", "import\t")):
                    if not _follow_hook(line, site, workspace, found.roots):
                        found.hooks.append(name)
                elif line.strip() and not line.startswith("#") and "\0" not in line:
                    found.roots.append(os.path.realpath(site / line.rstrip()))
    found.roots = list(dict.fromkeys(found.roots))
    return found


def _follow_hook(line: str, site: Path, workspace: Path, roots: list[str]) -> bool:
    """Add the roots of setuptools' finder. False for any other hook that names the workspace."""
    module = re.split(r"[\s;,]+", line)[1]
    code = small_text(site / f"{module}.py") if module.isidentifier() else ""
    mapping = _MAPPING.search(code) if module.startswith("__editable__") else None
    if not mapping:
        named = re.escape(str(workspace)) + r"(?![\w.-])"
        return not re.search(named, (line + code).replace(str(site), ""))
    followed = True
    for package, target in _PAIR.findall(mapping[0]):
        if target.endswith(tail := "/" + package.replace(".", "/")):
            roots.append(os.path.realpath(target.removesuffix(tail)))
        elif Path(target).is_relative_to(workspace):
            followed = False
    return followed
