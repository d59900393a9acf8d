"""What is to be run, and under which settings."""

import hashlib
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from tarloop import Settings

from ..records import Cell
from ..strategies import CHECKS
from ..task import Task

_BUDGETS = ("max_steps", "max_tokens", "max_cost", "max_seconds", "max_result_chars")
_CORE = {"stream", "grammar", "tool_timeout_s", *_BUDGETS}
_TABLES = ("models", "verify", "tr")
_NO_EFFECT = {"retries", "retry_wait_s", "max_wait_s", "timeout_s", "headers", "prices"}
_NO_EFFECT |= {"region", "project", "send_login"}


@dataclass(frozen=True)
class Plan:
    strategies: list[str]
    models: list[str] = field(default_factory=list)
    seeds: int = 1
    tools: list[str] = field(default_factory=list)
    base_url: str | None = None
    judge: str = ""
    judge_url: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    """Those that shape a run, so that they must be the same on every machine."""
    hidden: list[str] = field(default_factory=list)
    """Where tasks and results lie."""
    tools_named: bool = False
    """Whether the user chose `tools`. Otherwise a model that reasons is spared `think`."""

    def cells(self, task: Task) -> Iterator[Cell]:
        for strategy in self.strategies:
            if strategy in CHECKS:
                yield Cell(task.id, strategy)
                continue
            for model in self.models:
                yield from (Cell(task.id, strategy, model, seed) for seed in range(self.seeds))

    def conditions(self) -> dict[str, Any]:
        """What runs must share to be compared. It holds no address or key."""
        shown = {
            key: self.settings.get(key) for key in sorted(_CORE - {"stream", "tool_timeout_s"})
        }
        models = self.settings.get("models", {})
        for key, value in sorted(models.items()):
            if key not in _NO_EFFECT:
                shown[f"models.{key}"] = _digest(value) if isinstance(value, dict) else value
        shown |= {table: self.settings.get(table) for table in _TABLES[1:]}
        shown["tools"] = ",".join(self.tools)
        return {key: value for key, value in shown.items() if value is not None}


def cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def portable(settings: Settings) -> dict[str, Any]:
    return settings.model_dump(mode="json", include={*_CORE, *_TABLES}, exclude_none=True)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]
