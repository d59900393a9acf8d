"""A throw-away workspace for one run or one scoring, with state and caches of its own."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from tar_toolkit.files import remove_tree
from tar_toolkit.sandbox import SandboxSettings
from tarloop import Settings, Toolbox, in_thread

from .caches import warm
from .environments import provide
from .releases import on_this_machine
from .task import Task
from .trees import Tree, write_tree
from .writing import require_room


@dataclass(frozen=True)
class Site:
    root: Path
    settings: Settings
    """For a Toolbox or an Agent on `root`."""


@asynccontextmanager
async def prepared(
    task: Task, tree: Tree, settings: Settings, tools: bool = True
) -> AsyncIterator[Site]:
    """These files and no others, so no git history. For tools, also the task's environment."""
    require_room(Path(tempfile.gettempdir()))
    home = Path(tempfile.mkdtemp(prefix="tarloop-eval-")).resolve()
    try:
        root = home / "project"
        await in_thread(lambda: write_tree(tree, root))
        own = Settings.load(root, **settings.model_dump())
        own = own.override(state_dir=home / "state", cache_dir=home / "cache")
        if tools:
            own = own.override(tr=task.environment.tr)
            own = own.override(toolchains=await provide(task.environment, root, settings))
            async with Toolbox(root, tools=[], settings=own, one_shot=True) as box:
                await warm(box, task, settings)
                releases = await on_this_machine(tree, task.language, box.context)
            # Shipped tasks lie in this package, which may be installed in the task's own Python.
            ours = (Path(__file__).parent, settings.state_dir, settings.cache_dir / "eval")
            hidden = [*own.section(SandboxSettings).hidden, *map(str, (*ours, *releases))]
            own = own.override(sandbox={"hidden": hidden})
        yield Site(root, own)
    finally:
        await in_thread(lambda: remove_tree(home))
