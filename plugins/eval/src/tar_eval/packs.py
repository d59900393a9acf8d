"""What the installed language packs say about tasks."""

from functools import cache

from tar_toolkit import languages
from tar_toolkit.languages import Language
from tar_toolkit.tasks import PackageInstaller, TaskSupport


@cache
def support(pack: Language) -> TaskSupport:
    """A pack's `tasks` capability, or else the defaults."""
    found: TaskSupport = pack.load("tasks")() if pack.has("tasks") else TaskSupport()
    return found


def installers() -> dict[str, tuple[Language, PackageInstaller]]:
    """The packs that install packages, by their key in a task's `environment`."""
    return {
        pack.name_for("packages"): (pack, installer)
        for pack in languages.installed("tasks")
        if (installer := support(pack).installer)
    }


@cache
def environment_folders() -> frozenset[str]:
    """The folders in which a workspace has its packages."""
    return frozenset(installer.folder for _, installer in installers().values())


def language_of(path: str) -> str | None:
    """A source file's language as a task names it: a dialect, or else a pack."""
    if not (pack := languages.language_of(path)):
        return None
    return next((name for name, ends in pack.dialects.items() if path.endswith(ends)), pack.name)
