"""A Python project's interpreter and environment."""

import os
from pathlib import Path

from tar_toolkit.sandbox import Sandbox
from tar_toolkit.toolchains import Project, Toolchains, shown, stamp
from tar_toolkit.workspace import Workspace
from tarloop import CannotCheck, Context

from .editables import find_editables
from .interpreters import find_interpreter, is_python_environment, python_environments_in
from .layout import Layout, Python, ask_layout, is_interpreter, is_site_folder, read_layout
from .setting_up import setup_command

__all__ = ["Python", "find_python", "is_python_environment", "python_environments_in"]

_VERSION_FILES = (".tool-versions", ".python-version", "mise.toml", ".mise.toml")


async def find_python(ctx: Context, project: Project | None = None) -> Python:
    """The Python of a project, or of the workspace's root.

    Raises:
        CannotCheck: There is none, it does not run, or it cannot load a view's files.
    """
    sandbox, origin = ctx.service(Sandbox), ctx.service(Workspace).origin
    name = project.name if project else "."
    if named := ctx.service(Toolchains).named_program("python"):
        executable, source = named, "settings"
    else:
        executable, source = find_interpreter(origin / name, origin, sandbox.path)
    if not executable.exists():
        raise CannotCheck(
            f"{shown(executable, origin)} links to a Python that is gone. "
            "Make the environment again, such as by: uv venv --clear"
        )
    layout = read_layout(executable) or await ctx.service(_Layouts).ask(executable, name)
    if "/shims/" in str(executable) and is_interpreter(layout.executable):
        executable = layout.executable
    sites = tuple(f for f in layout.site_packages if f.is_dir() and is_site_folder(f))
    editables = await _redirect_editables(ctx, executable, sites)
    env = {"PATH": os.pathsep.join(dict.fromkeys((str(executable.parent), *sandbox.path)))}
    place = executable
    if is_python_environment(prefix := executable.parent.parent):
        env["VIRTUAL_ENV" if (prefix / "pyvenv.cfg").exists() else "CONDA_PREFIX"] = str(prefix)
        place = prefix
    where = ", ".join(filter(None, (shown(place, origin), source)))
    return Python(
        description=f"Python {layout.version} ({where})",
        env=env,
        folders=(executable, *([prefix] if place == prefix else [])),
        bins=(executable.parent,),
        setup=setup_command(origin, name) if source in ("PATH", "pyenv") else None,
        executable=executable,
        prefix=prefix,
        version=layout.version,
        site_packages=sites,
        editables=tuple(editables),
    )


class _Layouts:
    """A service that asks each interpreter for its layout once, or again when it has changed."""

    def __init__(self, ctx: Context) -> None:
        self._sandbox, self._workspace = ctx.service(Sandbox), ctx.service(Workspace)
        self._known: dict[object, Layout] = {}

    async def ask(self, executable: Path, project: str) -> Layout:
        folder = self._workspace.origin / project
        files = [executable, executable.parent.parent / "pyvenv.cfg"]
        if "/shims/" in str(executable):
            files += [step / file for step in (folder, *folder.parents) for file in _VERSION_FILES]
        key = (executable, *map(stamp, files))
        if key not in self._known:
            cwd = self._workspace.root / project
            self._known[key] = await ask_layout(self._sandbox, executable, cwd)
        return self._known[key]


async def _redirect_editables(ctx: Context, executable: Path, sites: tuple[Path, ...]) -> list[str]:
    """In a view or a copy, an editable install must not load the real workspace's code."""
    sandbox, workspace = ctx.service(Sandbox), ctx.service(Workspace)
    editables = find_editables(sites, workspace.origin)
    sandbox.add_import_roots(executable.parent, "PYTHONPATH", editables.roots)
    in_view = workspace.root != workspace.origin
    if editables.hooks and in_view and not (await sandbox.choose()).mounts:
        raise CannotCheck(
            f"{editables.hooks[0]} loads the project from the real workspace, so a copy of it "
            "cannot be checked. That needs a sandbox with mount namespaces, such as bubblewrap."
        )
    return editables.roots
