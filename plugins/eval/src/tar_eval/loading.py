"""Finding tasks: in a folder, in a file, or through an importer."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

from tarloop import Settings, UsageError

from .reading import records
from .task import TASK_FORMAT, Files, Task

IMPORTERS = "tarloop.importers"
Importer = Callable[[str, Settings], Iterable[Task]]
"""Takes what follows the colon, which may be empty."""


def find_tasks(source: str, settings: Settings) -> Iterator[Task]:
    """The tasks of a folder, a file, or `IMPORTER:PATH`."""
    name, _, rest = source.partition(":")
    importers = metadata.entry_points(group=IMPORTERS)
    if source and os.path.exists(path := Path(source).expanduser()):
        tasks: Iterable[Task] = read_tasks(path)
    elif name in importers.names:
        importer: Importer = importers[name].load()
        tasks = importer(rest, settings)
    else:
        known = ", ".join(sorted(importers.names))
        raise UsageError(f"{source!r} is no folder, file or importer. The importers are: {known}.")
    seen: set[str] = set()
    for task in tasks:
        if task.id in seen:
            raise UsageError(f"Two tasks in {source} have the id {task.id!r}.")
        seen.add(task.id)
        yield task
    if not seen:
        raise UsageError(f"{source} holds no task. A folder needs task.toml or tasks.jsonl files.")


def read_tasks(path: Path) -> Iterator[Task]:
    """Those of one file, or of each task.toml and tasks.jsonl under a folder."""
    if not path.is_dir():
        yield from _read(path)
        return
    for folder, inner, names in os.walk(path, onerror=_refuse):
        found = sorted({"task.toml", "tasks.jsonl"}.intersection(names))
        inner[:] = [] if "task.toml" in found else sorted(n for n in inner if n[0] != ".")
        for name in found:
            yield from _read(Path(folder, name))


def _refuse(error: OSError) -> None:
    raise UsageError(f"Cannot look for tasks in {error.filename}: {error.strerror}.")


def _read(file: Path) -> Iterator[Task]:
    return records(file, partial(_task, file=file))


def _task(record: Any, file: Path) -> Task:
    folder = file.absolute().parent
    if file.suffix.lower() == ".toml":
        record = {"id": folder.resolve().name} | record
    if isinstance(record, dict) and record.get("format", TASK_FORMAT) != TASK_FORMAT:
        raise ValueError(f"its format is {record['format']!r}; upgrade tarloop to read it")
    task, placed = Task.model_validate(record), {}
    for name in ("codebase", "solution", "verification"):
        if (files := getattr(task, name)) and files.folder:
            if not (place := folder / os.path.expanduser(files.folder)).is_dir():
                raise ValueError(f"{name}.folder names {place}, which is no folder")
            placed[name] = files.model_copy(update={"folder": place.resolve()})
        elif files and files.git and os.path.isdir(folder / files.git):
            placed[name] = files.model_copy(update={"git": str((folder / files.git).resolve())})
    task = task.model_copy(update=placed)
    if shown := task.codebase.folder:
        secrets = (file.resolve(), task.solution.folder, (task.verification or Files()).folder)
        if task.verification or task.rubric:
            for secret in filter(None, secrets):
                if secret.is_relative_to(shown):
                    raise ValueError(
                        f"codebase.folder holds {secret}, which the model must not see"
                    )
    return task
