"""One cell's work, from a bundle to a result. It needs none of the driver's files."""

import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path

from tar_toolkit.sandbox import SandboxSettings
from tarloop import CannotCheck, Run, Settings, Toolbox, clip, explain, in_thread

from ..analysis.conduct import conduct_of
from ..bundles import Bundle
from ..drivers import Line, Pace
from ..patches import as_patch
from ..records import Cell, Record
from ..strategies import CHECKS, WITHOUT_TOOLS, with_tools, without_tools
from ..strategies.attempts import Attempt, claims_success
from ..trees import Changes
from ..workspaces import prepared
from ..writing import require_room
from .grading import Grader
from .plan import Plan


@dataclass
class Done:
    record: Record
    changes: Changes
    patch: str = ""
    trace: bytes = b""
    page: str = ""


@asynccontextmanager
async def open_worker(plan: Plan) -> AsyncIterator[Worker]:
    """A worker under this machine's settings, with the plan's on top."""
    with tempfile.TemporaryDirectory(prefix="tarloop-eval-", ignore_cleanup_errors=True) as folder:
        (empty := Path(folder, "empty")).mkdir()
        settings = Settings.load(empty, **plan.settings)
        hidden = [*settings.section(SandboxSettings).hidden, *plan.hidden]
        settings = settings.override(sandbox={"hidden": hidden}).model_copy(
            update={"base_url": plan.base_url, "tests": []}
        )
        own = Path(folder, "state")
        host = Toolbox(empty, tools=[], settings=settings, one_shot=True, state_dir=own)
        async with host:
            yield Worker(plan, settings, host)


class Worker:
    """Serves many cells at once."""

    def __init__(self, plan: Plan, settings: Settings, host: Toolbox) -> None:
        self._plan, self._settings, self._host = plan, settings, host
        self._grader = Grader(plan, settings, host)

    async def work(self, bundle: Bundle, cell: Cell, pace: Pace, earlier: Done | None) -> Done:
        """Attempt and score, or only score an earlier attempt. A failure is in the record."""
        done = earlier or Done(Record.blank(bundle.task, cell), {})
        record = done.record
        try:
            if not earlier:
                await self._attempt(bundle, cell, pace, done)
            record.status, record.key, record.judge, record.dropped = "error", "", "", ()
            await self._grader.grade(bundle, record, done.changes, pace)
            record.key = bundle.key
        except OSError as error:
            record.status, record.reason = "error", clip(f"This machine failed: {error}", 1000)
        except Exception as error:
            record.status, record.reason = "error", clip(explain(error), 1000)
        return done

    async def _attempt(self, bundle: Bundle, cell: Cell, pace: Pace, done: Done) -> None:
        record, task = done.record, bundle.task
        if cell.strategy in CHECKS:
            full = cell.strategy == "reference"
            made = Attempt(task.solution.answer, bundle.solution) if full else Attempt("", {})
        else:
            await self._grader.prove(bundle)  # Before anything is spent on it.
            line = Line(cell.model, self._settings, self._host, pace)
            plain = cell.strategy in WITHOUT_TOOLS
            async with prepared(task, bundle.codebase, self._settings, tools=not plain) as site:
                given = (cell.strategy, bundle, site, line, cell.seed)
                made = await (
                    without_tools.attempt(*given)
                    if plain
                    else with_tools.attempt(*given, self._plan.tools, self._plan.tools_named)
                )
                run = made.run
                assert run
                require_room(site.root)
                done.trace = run.trace.read_bytes()
            record.outcome, record.usage = run.outcome, run.usage
            record.seconds = max(0, made.seconds - line.waited)
            record.conduct, record.claimed = conduct_of(run.events), claims_success(made.answer)
            done.page = await in_thread(lambda: _renderer()(run))
            if line.failure:
                raise CannotCheck(f"The model's provider failed. {line.failure}")
        done.changes = made.changes
        done.patch = await in_thread(lambda: as_patch(bundle.codebase, made.changes))
        record.answer, record.changed = made.answer, tuple(sorted(made.changes))
        record.question = bundle.question


@cache
def _renderer() -> Callable[[Run], str]:
    """The writer of a run's page, if one is installed."""
    found = metadata.entry_points(group="tarloop.renderers", name="html")
    return next((entry.load() for entry in found), lambda run: "")
