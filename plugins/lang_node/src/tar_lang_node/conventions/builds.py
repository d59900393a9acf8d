"""Finds ignored builds of JavaScript that are older than their source."""

import posixpath
import re
from collections.abc import Iterable, Sequence

from tar_toolkit.conventions import Versions
from tar_toolkit.languages import is_test_file

from .. import NODE
from . import manifest

_BUILD_STEP = re.compile(
    r"\b(tsc|tsup|tsdown|tshy|babel|swc|rollup|webpack|(es|un)?build|compile)\b"
)
_OUTPUT = re.compile(r"((?:.*?/)??(?:dist|build|out|lib|esm?|cjs))/.*\.[cm]?jsx?$")


def older_builds(versions: Versions, sources: Sequence[str]) -> list[str]:
    """Return the ignored builds that tests import, and that nobody renewed after these sources."""
    builds: dict[str, list[str]] = {}
    for path in versions.ignored:
        if made := _OUTPUT.match(path):
            builds.setdefault(made[1], []).append(path)

    def newest(paths: Iterable[str]) -> float:
        files = (versions.root / path for path in paths)
        return max((file.stat().st_mtime for file in files if file.exists()), default=0)

    found = []
    for folder, built in builds.items():
        project, name = posixpath.split(folder)
        changed = [path for path in sources if not project or path.startswith(f"{project}/")]
        text = versions.after.get(posixpath.join(project, "package.json"), "")
        package = manifest.parsed(text)
        if _BUILD_STEP.search(str(manifest.test_scripts(package))):
            continue
        if newest(built) >= newest(changed):
            continue
        uses = rf"""["'`/]{name}["'`/]"""
        if re.search(rf'"(\./)?{name}[/"]', text):  # Or through the package's entry points.
            own = f"|{re.escape(str(package['name']))}" if "name" in package else ""
            uses += rf"""|(from|require\(|import\() ?["'](\.\.?(/\.\.)*/?{own})["']"""
        tests = (p for p in versions.before if p.endswith(NODE.suffixes) and is_test_file(p))
        if any(re.search(uses, versions.before[path]) for path in tests):
            found.append(folder)
    return found
