"""What there is to search in a workspace, as it is at this call."""

from functools import partial
from pathlib import Path

from tar_toolkit.docs import DocSource, Survey
from tar_toolkit.toolchains import Project, Toolchains, stamp
from tar_toolkit.workspace import Tree
from tarloop import CannotCheck, Context, in_thread

from .listing import LanguageFolders, Lister
from .readers import PROSE, packs, reader_for, readers


class Surveys:
    """A service."""

    def __init__(self, ctx: Context) -> None:
        self._root = ctx.workspace
        self._toolchains = ctx.service(Toolchains)
        self._lister = ctx.service(Lister)
        self._installed: dict[object, tuple[object, Survey]] = {}
        self._own: dict[tuple[str, Path], tuple[Tree, DocSource]] = {}

    async def take(self, language: str | None, tree: Tree) -> Survey:
        """Of one language, or of all that the workspace uses, or else of the fallback ones."""
        used = {name: self._lister.projects(name) for name in packs()}
        chosen = [language] if language else [name for name in used if used[name]]
        chosen = chosen or [name for name, reader in readers().items() if reader.is_fallback]
        found = Survey([DocSource(PROSE, self._root.name, "", "project", str(self._root))])
        for name in chosen:
            seen: set[object] = set()
            for project in used[name] or [Project(packs()[name].name, self._root, ".")]:
                try:
                    if used[name]:
                        found.sources.append(self._project(name, project, tree))
                    found.add(await self._environment(name, project, seen))
                except CannotCheck as error:
                    found.add(Survey(gaps=[str(error)]))
        return found

    def language_of(self, query: str) -> str | None:
        """The one language of the workspace that writes names as the query does, as with `::`."""
        fitting = [
            name
            for name, reader in readers().items()
            if reader.separator != "." and reader.separator in query and self._lister.projects(name)
        ]
        return fitting[0] if len(fitting) == 1 else None

    async def _environment(self, language: str, project: Project, seen: set[object]) -> Survey:
        """What a project can import, unless it shares that with one that has been seen."""
        reader = reader_for(language)
        toolchain = await self._toolchains.find(project)
        if (key := (language, reader.environment_key(toolchain, project))) in seen:
            return Survey()
        seen.add(key)
        manifests = [stamp(project.root / name) for name in packs()[language].manifests]
        mark = toolchain.fingerprint(), manifests
        known = self._installed.get(key)
        if known and known[1].reusable and known[0] == (mark, _folders(known[1])):
            return known[1]
        access = LanguageFolders(self._lister, language)
        found = await in_thread(lambda: reader.survey(toolchain, project, access))
        self._installed[key] = (mark, _folders(found)), found
        return found

    def _project(self, language: str, project: Project, tree: Tree) -> DocSource:
        known = self._own.get((language, project.root))
        if known and known[0] is tree:
            return known[1]
        source = DocSource(
            language, project.root.name, "", "project", str(project.root), folder=project.name
        )
        paths = partial(self._lister.visible, source, tree)
        source = source._replace(provides=reader_for(language).import_names(project, source, paths))
        self._own[language, project.root] = tree, source
        return source


def _folders(survey: Survey) -> list[object]:
    """Changes with what the survey watches, and when an editable install gains a module."""
    unmarked = (source.root for source in survey.sources if not source.mark)
    return [*map(stamp, unmarked), *map(stamp, survey.watched)]
