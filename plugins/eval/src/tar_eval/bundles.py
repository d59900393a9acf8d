"""A task with all its files in memory, so that any machine can run it."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

from tarloop import CannotCheck, Settings

from .repositories import apply_patch, read_commit
from .task import Files, Task
from .trees import Changes, File, Tree, check_size, overlay, read_folder


@dataclass(frozen=True)
class Bundle:
    task: Task
    codebase: Tree
    solution: Changes
    hidden: Changes

    @cached_property
    def question(self) -> str:
        """A digest of all that a model can see. An answer holds for as long as this does."""
        task = self.task.model_dump_json(include={"description", "relevant", "environment"})
        return _digest(task, {**self.codebase})

    @cached_property
    def key(self) -> str:
        """A digest of all that decides a score."""
        asked = {"select", "must_pass", "editable", "timeout_s"}
        rules = self.task.model_dump_json(
            include={"verification": asked, "rubric": True, "solution": {"answer"}}
        )
        return _digest(self.question + rules + _digest("", self.solution), self.hidden)


def pack(task: Task, settings: Settings) -> Bundle:
    """Read, and if need be fetch, a task's files. It blocks."""
    codebase = overlay({}, _read(task.codebase, {}, settings))
    solution = _read(task.solution, codebase, settings)
    hidden = _read(task.verification, codebase, settings) if task.verification else {}
    if lacking := [path for path in task.relevant if path not in codebase and path not in solution]:
        raise CannotCheck(f"relevant names {lacking[0]}, which is not a file of the codebase.")
    changed = {path: file for path, file in solution.items() if codebase.get(path) != file}
    return Bundle(task, codebase, changed, hidden)


def _read(files: Files, base: Tree, settings: Settings) -> Changes:
    found: Changes = {}
    if files.folder:
        found |= read_folder(files.folder, settings)
    if files.git and files.commit:
        found |= dict.fromkeys(files.paths)
        found |= read_commit(files.git, files.commit, files.paths, settings)
    if files.patch:
        found |= apply_patch(overlay(base, found), files.patch)
    found |= {path: File(text.encode()) for path, text in files.files.items()}
    check_size([len(file.data) for file in found.values() if file])
    return found | dict.fromkeys(files.delete)


def _digest(text: str, files: Changes) -> str:
    digest = hashlib.sha256(text.encode())
    for path, file in sorted(files.items()):
        digest.update(repr((path, file and (file.mode, len(file.data)))).encode())
        digest.update(file.data if file else b"")
    return digest.hexdigest()[:16]
