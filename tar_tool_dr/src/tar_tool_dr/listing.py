"""Which files a source has now. Nothing else is ever read for it."""

import os
import time
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from zlib import crc32

from tar_toolkit.docs import MAX_FILE_BYTES, DocSource, files_below
from tar_toolkit.sandbox import SandboxSettings
from tar_toolkit.toolchains import Project, Projects
from tar_toolkit.workspace import Tree, Workspace, read_regular, stamp_of
from tarloop import Context

from .readers import packs, reader_for, readers


class Lister:
    """A service."""

    def __init__(self, ctx: Context) -> None:
        self._workspace = workspace = ctx.service(Workspace)
        self._projects = ctx.service(Projects)
        sandbox = ctx.settings.section(SandboxSettings)
        granted = (Path(name).expanduser() for name in (*sandbox.readable, *sandbox.writable))
        self._listed: dict[DocSource, dict[str, str]] = {}
        self._own = workspace.root, workspace.origin
        self._open = [*self._own, *((workspace.origin / path).resolve() for path in granted)]

    def may_follow(self, folder: str | Path) -> bool:
        """Whether to read a folder that the repository points to: it could point anywhere."""
        return any(map(Path(folder).resolve().is_relative_to, self._open))

    def is_own(self, folder: str | Path) -> bool:
        return any(map(Path(folder).is_relative_to, self._own))

    def projects(self, language: str) -> list[Project]:
        """The workspace's projects in a language, outer ones first."""
        if language not in packs():
            return []
        found, reader = self._projects.of(packs()[language].name), readers().get(language)
        return found[:1] + [each for each in found[1:] if not reader or reader.is_project(each)]

    def is_project(self, folder: Path, language: str) -> bool:
        """Whether a folder is one of the workspace's own projects, which are searched anyway."""
        names = [project.name for project in self.projects(language)]
        return any(folder == root / name for root in self._own for name in names)

    def is_secret(self, path: str) -> bool:
        for root in map(str, self._own):
            if path.startswith(f"{root}/"):
                return self._workspace.is_secret(path[len(root) + 1 :])
        return False

    @property
    def trusts_stamps(self) -> bool:
        """Whether the workspace's stamps show every change. If not, its files are read to tell."""
        return self._workspace.sees_mapped_writes

    def files(self, source: DocSource, tree: Tree) -> dict[str, str]:
        """Each file's path from the source's root, with its stamp."""
        if source.role != "project":
            return self._installed(source)
        prefix = _prefix(source)
        stamps = {path: tree.files[prefix + path] for path in self.visible(source, tree)}
        if not self.trusts_stamps:
            for path, stamp in stamps.items():
                with suppress(OSError):
                    data = read_regular(f"{source.root}/{path}", MAX_FILE_BYTES)
                    stamps[path] = stamp._replace(check=crc32(data) + 1)
        return {path: str(tuple(stamp)) for path, stamp in stamps.items()}

    def _installed(self, source: DocSource) -> dict[str, str]:
        """It runs at every call, so a file's name is judged only when its stamp is new."""
        found, now, before = {}, time.time_ns(), self._listed.get(source, {})
        for path in _walk(source):
            full = f"{source.root}/{path}"
            try:
                stamp = str(tuple(stamp_of(full, os.lstat(full), None, now)))
            except OSError:
                continue
            if before.get(path) == stamp or not self.is_secret(full):
                found[path] = stamp
        self._listed[source] = found = before if found == before else found
        return found

    def visible(self, source: DocSource, tree: Tree) -> list[str]:
        """A project's files, without those of the projects inside it."""
        rules, prefix = reader_for(source.language), _prefix(source)
        inner = {project.name for project in self.projects(source.language)}

        @cache
        def entered(folder: str) -> bool:
            if not folder:
                return True
            above = entered(folder.rpartition("/")[0])
            return above and prefix + folder not in inner and rules.enter(source, folder)

        paths = (path[len(prefix) :] for path in tree.files if path.startswith(prefix))
        return sorted(p for p in paths if entered(p.rpartition("/")[0]) and rules.wanted(source, p))


class LanguageFolders:
    """The `FolderAccess` that one language's survey is given."""

    def __init__(self, lister: Lister, language: str) -> None:
        self.may_follow, self.is_own = lister.may_follow, lister.is_own
        self.is_project = partial(lister.is_project, language=language)


def _prefix(source: DocSource) -> str:
    return f"{source.folder}/".removeprefix("./")


def _walk(source: DocSource) -> list[str]:
    """A source's plain files. No link is followed, since one could lead anywhere."""
    rules = reader_for(source.language)
    enter = partial(rules.enter, source)
    found: list[str] = []
    for name in source.within:
        path = os.path.normpath(os.path.join(source.root, name))
        if os.path.realpath(path) == path:
            found += [name] if os.path.isfile(path) else files_below(source.root, name, enter)
    return sorted(path for path in found if rules.wanted(source, path))
