"""An evaluation at the terminal: the plan, its price, the runs and the report."""

import asyncio
import gc
import json
import os
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path

from tar_toolkit.sandbox import SandboxSettings
from tarloop import (
    Agent,
    Catalog,
    NoModel,
    Settings,
    Toolbox,
    UsageError,
    interruptible,
    printable,
)

from .loading import find_tasks
from .reporting.files import write_reports
from .reporting.terminal import show, showing_progress
from .running import cluster, local
from .running.driver import Driver
from .running.estimate import estimate
from .running.plan import Plan, cpus, portable
from .running.store import Store, begun_with
from .strategies import CHECKS, SHELL_TOOL, expand
from .task import Task


@dataclass(frozen=True)
class Options:
    source: str
    model: list[str] | None
    base_url: str | None
    strategies: str
    limit: int | None
    seeds: int
    out: Path | None
    rescore: bool
    judge: str | None
    judge_url: str | None
    tools: str | None
    grammar: str | None
    max_steps: int | None
    max_cost: float | None
    concurrency: int | None
    rate: float | None
    ray: str | None
    yes: bool
    as_json: bool


def run_session(options: Options) -> int:
    """Gives the exit code."""
    if options.rescore and not (options.out and (options.out.expanduser() / "runs").is_dir()):
        raise UsageError("--rescore needs --out with the folder of an earlier evaluation.")
    given = {k: getattr(options, k) for k in ("base_url", "tools", "grammar", "max_steps")}
    with tempfile.TemporaryDirectory() as nowhere:  # No repository has a say in the settings.
        settings = Settings.load(Path(nowhere), **given)
        plan = _plan(options, settings, Path(nowhere))
    if options.rate and settings.max_seconds:
        raise UsageError("Waiting for --rate would use up the setting max_seconds. Drop either.")
    tasks = list(islice(find_tasks(options.source, settings), options.limit))
    name = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(2).hex()}"
    out = (options.out or settings.state_dir / "evals" / name).expanduser().resolve()
    plan = replace(plan, hidden=_places(options.source, tasks, out))
    if not settings.section(SandboxSettings).enabled:
        _say("warning: the sandbox is off, so a model's code can read the hidden tests.")
    try:
        with Store(out, plan.conditions() if plan.models else None, plan.tools_named) as store:
            if store.damaged:
                _say(f"warning: {store.damaged:,} results are damaged, and are taken from runs/.")
            if options.rescore:
                plan = _as_it_ran(plan, store, tasks)
            _agree_on_cost(options, plan, tasks, store, settings)
            _say(f"Results go to {out}. To resume, pass that as --out.")
            driver = _run(options, plan, tasks, store, settings)
            summary = write_reports(options.source, tasks, plan, driver.results, store)
    except OSError as error:
        raise UsageError(
            f"Cannot use {error.filename or out}: {error.strerror}. Finished runs are kept. Once "
            f"that is mended, repeat the command with --out {out}"
        ) from None
    if driver.stopped:
        _say(f"{driver.stopped} To go on, repeat the command with --out {out}")
    if options.as_json:
        print(json.dumps(summary))
    else:
        show(summary)
    errors = any(problem["kind"] == "error" for problem in summary["problems"])
    return 3 if errors or summary["missing"] else 0


def _plan(options: Options, settings: Settings, nowhere: Path) -> Plan:
    names = [name.strip() for name in options.strategies.split(",")]
    models = list(dict.fromkeys(n.strip() for m in options.model or () for n in m.split(",")))
    needed = not options.rescore and any(name not in CHECKS for name in names)
    no_model = None
    if needed and not models:
        try:
            models = [Agent(workspace=nowhere, tools=[], settings=settings).model_name]
        except NoModel as error:
            no_model = error  # A wrong tool or strategy is reported first.
    tools, tools_named = _tools(settings, models, options.out if needed else None)
    Toolbox(nowhere, settings=settings, tools=tools)  # It refuses a name that is no tool's.
    strategies = expand(names, tools)
    if no_model:
        raise UsageError(f"{no_model} Pass --model, or --strategies reference,empty.")
    judge = options.judge or (models[0] if models else "")
    alike = not models or judge.partition(":")[0] == models[0].partition(":")[0]
    return Plan(
        strategies=strategies,
        models=models if needed else [],
        seeds=options.seeds,
        tools=tools,
        tools_named=tools_named,
        base_url=settings.base_url,
        judge=judge,
        judge_url=options.judge_url or (settings.base_url if alike else None),
        settings=portable(settings),
    )


def _tools(settings: Settings, models: list[str], out: Path | None) -> tuple[list[str], bool]:
    """The user's tools, or those that `out` was begun with, or the default. And if named."""
    if settings.tools:
        return settings.tools, True
    installed = [n[5:] for n in Catalog().names("tarloop.plugins") if n.startswith("tool.")]
    tools, named = (begun_with(out.expanduser()) if out else None) or (installed, False)
    if not named and any(_preset(settings, model) == "paper" for model in models):
        tools = [name for name in tools if name != SHELL_TOOL]
    return tools, named


def _preset(settings: Settings, model: str) -> str | None:
    table = portable(settings).get("models", {})
    matched = [
        own for pattern, own in table.get("match", {}).items() if fnmatchcase(model, pattern)
    ]
    return next((own["preset"] for own in reversed([table, *matched]) if "preset" in own), None)


def _as_it_ran(plan: Plan, store: Store, tasks: list[Task]) -> Plan:
    held = list(store.records.values())
    if not {task.id for task in tasks} & {record.task for record in held}:
        raise UsageError(f"{store.folder} holds no result for these tasks.")
    if not plan.judge and (judges := sorted({r.judge for r in held if r.judge})):
        raise UsageError(f"Name the judge with --judge. These were graded by {', '.join(judges)}.")
    return replace(
        plan,
        strategies=sorted({record.strategy for record in held}),
        models=sorted({record.model for record in held if record.model}),
        seeds=max(record.seed for record in held) + 1,
    )


def _places(source: str, tasks: list[Task], out: Path) -> list[str]:
    """The outermost folders and files that hold tests, solutions or earlier answers."""
    named: list[str | Path] = [source, source.partition(":")[2].partition("#")[0]]
    for task in tasks:
        for files in filter(None, (task.codebase, task.solution, task.verification)):
            named += [files.folder or "", files.git or ""]
    paths = {Path(name).expanduser().resolve() for name in set(named) if name}
    paths = {out, *filter(os.path.exists, paths)}
    return sorted(str(path) for path in paths if paths.isdisjoint(path.parents))


def _agree_on_cost(
    options: Options, plan: Plan, tasks: list[Task], store: Store, settings: Settings
) -> None:
    catalog, judged = Catalog(), plan.judge and any(task.rubric for task in tasks)
    urls = {plan.judge: plan.judge_url} if judged else {}
    urls |= {} if options.rescore else dict.fromkeys(plan.models, plan.base_url)
    models = {
        name: catalog.driver(name, settings.model_copy(update={"base_url": url}))
        for name, url in urls.items()
    }
    if not models or options.rescore:
        return
    cells = [(task, cell) for task in tasks if not task.cannot_run for cell in plan.cells(task)]
    held = store.records
    left = [(task, cell) for task, cell in cells if not (cell in held and held[cell].question)]
    if kept := len(cells) - len(left):
        _say(f"{kept:,} runs are done, and are repeated only if their task has changed.")
    guess = asyncio.run(estimate(plan, left, models))
    _say(f"Model: {', '.join(plan.models) or plan.judge}. {guess}")
    if options.max_cost and guess.unpriced:
        raise UsageError("The money budget cannot be kept without prices. Set models.prices.")
    if options.yes or not guess.requests:
        return
    if not sys.stdin.isatty():
        raise UsageError("There is no terminal to ask on. To accept this cost, pass --yes.")
    print("Go on? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise UsageError("Nothing was run.")


def _run(
    options: Options, plan: Plan, tasks: list[Task], store: Store, settings: Settings
) -> Driver:
    cores = cluster.connect(options.ray) if options.ray else cpus()
    # The embedded model answers one request at a time, so more runs would only wait for it.
    embedded = not options.ray and any(model.startswith("local:") for model in plan.models)
    concurrency = options.concurrency or (1 if embedded else cores)
    if options.ray:
        opening = cluster.executor(plan, options.rate and options.rate / concurrency)
    else:
        opening = local.executor(plan, options.rate)

    gc.set_threshold(10_000, 5, 5)  # The command's own suits short work, and would hoard memory.

    async def work() -> bool:
        async with opening as execute:
            await driver.run(tasks, execute)
        return True

    with showing_progress(sum(1 for task in tasks for _ in plan.cells(task))) as advance:
        driver = Driver(
            plan, store, settings, concurrency, advance, options.rescore, options.max_cost
        )
        if not interruptible(work()):
            driver.stopped = "Interrupted."
    return driver


def _say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)
