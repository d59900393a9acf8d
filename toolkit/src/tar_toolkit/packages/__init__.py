"""The `packages` capability: what `dep` and the language packs share."""

from typing import TYPE_CHECKING

from ..exports import lazy_exports

if TYPE_CHECKING:
    from .files import MAX_LOCK_BYTES, MAX_MANIFEST_BYTES, MAX_NEEDS, ManifestFiles
    from .graph import DependencyEdge, DependencyGraph
    from .installation import Installation
    from .manager import PackageManager
    from .report import (
        FindingKind,
        PackageFinding,
        PackageReport,
        VersionChange,
        check_report,
        hosts_only,
        try_report,
        version_changes,
    )
    from .trial import TrialEnvironment, compare_tests, mark_untested

__all__ = [
    "MAX_LOCK_BYTES",
    "MAX_MANIFEST_BYTES",
    "MAX_NEEDS",
    "DependencyEdge",
    "DependencyGraph",
    "FindingKind",
    "Installation",
    "ManifestFiles",
    "PackageFinding",
    "PackageManager",
    "PackageReport",
    "TrialEnvironment",
    "VersionChange",
    "check_report",
    "compare_tests",
    "hosts_only",
    "mark_untested",
    "try_report",
    "version_changes",
]
__getattr__ = lazy_exports(
    __name__,
    {
        ".files": "MAX_LOCK_BYTES MAX_MANIFEST_BYTES MAX_NEEDS ManifestFiles",
        ".graph": "DependencyEdge DependencyGraph",
        ".installation": "Installation",
        ".manager": "PackageManager",
        ".report": "FindingKind PackageFinding PackageReport VersionChange "
        "check_report hosts_only try_report version_changes",
        ".trial": "TrialEnvironment compare_tests mark_untested",
    },
)
