"""Finds the projects that a call is about, each with its pack's package manager."""

from contextlib import suppress
from pathlib import Path

from tar_toolkit.languages import Language, installed, named
from tar_toolkit.packages import PackageManager
from tar_toolkit.text import some
from tar_toolkit.toolchains import Project, Toolchains
from tar_toolkit.workspace import Workspace
from tarloop import CannotCheck, Context, ToolError

MAX_PROJECTS = 12


def find_projects(
    ctx: Context, language: str | None, path: str | None, undeclared: bool
) -> tuple[list[PackageManager], list[Project]]:
    """Find the outermost projects at or below a folder, and the projects nested in those.

    Args:
        language: Only this one. By default, all that are installed.
        undeclared: Whether packages with no manifest count even beside other projects.

    Raises:
        CannotCheck: There is no project.
        ToolError: There is no such folder, or it holds too many projects.
    """
    folder = ctx.service(Workspace).resolve(path or ".")
    if not folder.exists():
        raise ToolError(f"There is no folder {path}.")
    folder = folder if folder.is_dir() else folder.parent
    packs = [pack for pack in installed() if language in (None, pack.name_for("packages"))]
    finders = [_Finder(ctx, pack) for pack in packs]
    managers = [manager for finder in finders for manager in finder.outermost(folder)]
    if undeclared or not managers:
        taken = {manager.project.language for manager in managers if manager.root == folder}
        managers += [
            finder.manager(folder)
            for finder in finders
            if finder.pack.name not in taken and finder.kind.has_undeclared_packages(folder)
        ]
    if not managers:
        looked_for = " or ".join(name for finder in finders for name in finder.manifests[:1])
        what = f"{language} manifest" if language else looked_for or "project of a known language"
        raise CannotCheck(f"Nothing was checked: there is no {what} in {path or 'the workspace'}.")
    if len(managers) > MAX_PROJECTS:
        names = some(manager.project.name for manager in managers)
        raise ToolError(f"There are {len(managers)} projects: {names}. Give one as `path`.")
    return managers, [project for finder in finders for project in finder.nested]


def uncovered(managers: list[PackageManager], nested: list[Project]) -> list[str]:
    """The names of the nested projects that none of the managers answers for."""
    covered: set[tuple[str, Path]] = set()
    for manager in managers if nested else ():
        with suppress(CannotCheck):
            covered |= {(manager.project.language, folder) for folder in manager.covers()}
    return sorted({p.name for p in nested if (p.language, p.root) not in covered})


def language_name(manager: PackageManager) -> str:
    """What `dep`'s arguments and results call a project's language."""
    pack = named(manager.project.language)
    return pack.name_for("packages") if pack else manager.project.language


class _Finder:
    """Finds the projects of one language."""

    def __init__(self, ctx: Context, pack: Language) -> None:
        self.ctx, self.pack = ctx, pack
        self.top = ctx.service(Workspace).root
        self.kind = _manager_class(pack)
        self.manifests = self.kind.manifests or pack.manifests
        self.nested: list[Project] = []

    def outermost(self, folder: Path) -> list[PackageManager]:
        """The outermost projects at or below a folder. The others are added to `nested`."""
        known = self.ctx.service(Toolchains).projects(self.pack.name)
        outer: list[Path] = []
        for root in sorted({project.root for project in known} | {folder}):
            if root.is_relative_to(folder) and self.has_manifest(root):
                if any(root.is_relative_to(other) for other in outer):
                    self.nested.append(self.project(root))
                else:
                    outer.append(root)
        # A member has no lock of its own, so its workspace answers for it.
        for above in folder.parents if outer else ():
            if above.is_relative_to(self.top) and self.has_manifest(above):
                with suppress(CannotCheck):
                    members = self.manager(above).members()
                    outer = [above if root in members else root for root in outer]
        return [self.manager(root) for root in dict.fromkeys(outer)]

    def has_manifest(self, root: Path) -> bool:
        return any(next(root.glob(pattern), None) for pattern in self.manifests)

    def project(self, root: Path) -> Project:
        return Project(self.pack.name, root, root.relative_to(self.top).as_posix())

    def manager(self, root: Path) -> PackageManager:
        return self.kind(self.ctx, self.project(root))


def _manager_class(pack: Language) -> type[PackageManager]:
    """The pack's own or, if it has none, one that gives the reason for every action."""
    try:
        kind: type[PackageManager] = pack.load("packages")
    except CannotCheck as error:
        reason = str(error)

        class Missing(PackageManager):
            def not_offered(self, action: str) -> CannotCheck:
                return CannotCheck(reason)

        return Missing
    return kind
