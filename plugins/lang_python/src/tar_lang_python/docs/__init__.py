"""Python: the standard library, installed distributions and the project itself."""

import builtins
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from tar_toolkit.docs import (
    DocEntry,
    DocSource,
    DocsReader,
    SourceReader,
    Survey,
)

from . import files

# Every question imports this module, so the parser and the survey wait until they are needed.
if TYPE_CHECKING:
    from tar_toolkit.docs import FolderAccess
    from tar_toolkit.toolchains import Project
    from tarloop import Context

    from ..toolchain import Python


class PythonDocs(DocsReader):
    """Reads `.py` and `.pyi` files, and imports compiled modules in the sandbox."""

    language_words = ("python",)
    definition_keywords = ("def", "class", "type")
    customary_names: ClassVar[Mapping[str, str]] = {
        "np": "numpy",
        "nx": "networkx",
        "pd": "pandas",
        "pl": "polars",
        "plt": "matplotlib.pyplot",
        "sa": "sqlalchemy",
        "sns": "seaborn",
        "tf": "tensorflow",
    }
    global_module = "builtins"
    is_fallback = True

    def survey(self, toolchain: Python, project: Project, access: FolderAccess) -> Survey:
        from .survey import survey

        return survey(toolchain, access)

    def environment_key(self, toolchain: Python, project: Project) -> Hashable:
        return toolchain.executable

    def import_names(
        self, project: Project, source: DocSource, paths: Callable[[], list[str]]
    ) -> tuple[str, ...]:
        modules = (files.module_name(path, source) for path in paths())
        return tuple(sorted({module.partition(".")[0] for module in modules}))

    def enter(self, source: DocSource, folder: str) -> bool:
        return files.enter(source, folder)

    def wanted(self, source: DocSource, path: str) -> bool:
        return files.wanted(source, path)

    def extract(
        self, source: DocSource, reader: SourceReader, described: Callable[[], Any]
    ) -> list[DocEntry]:
        from .extract import extract

        return extract(source, reader, described)

    async def describe(
        self, ctx: Context, source: DocSource, paths: Iterable[str]
    ) -> dict[str, Any]:
        if not source.interpreter or not (modules := files.to_import(source, paths)):
            return {}
        from tar_toolkit.sandbox import Sandbox

        from .describing import describe

        return await describe(ctx.service(Sandbox), source, modules)

    def standard_part(self, source: DocSource, name: str) -> DocSource | None:
        top = name.partition(".")[0]
        if top not in source.provides and hasattr(builtins, top):
            top = "builtins"
        if top not in source.provides:
            return None
        behind = ("posixpath.py", "genericpath.py") if top == "os" else ()
        within = (top, f"{top}.py", f"_{top}.py", f"_py{top}.py", *behind)
        return source._replace(provides=(top,), within=within)

    def standard_part_with(self, source: DocSource, path: str) -> DocSource | None:
        return self.standard_part(source, path.partition("/")[0])

    def part_label(self, part: DocSource) -> str:
        return part.within[0]

    def import_line(self, name: str) -> str | None:
        module, _, last = name.rpartition(".")
        return None if module == "builtins" else f"from {module} import {last}"
