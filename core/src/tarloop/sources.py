"""Where settings come from."""

import os
import re
from pathlib import Path
from typing import Any

from .errors import UsageError
from .logs import log

MAX_FILE_BYTES = 1 << 20
# A variable that ends in _KEY or _TOKEN is a credential, which its plugin reads for itself. A
# misspelt budget, such as TARLOOP_MAX_TOKEN, must still be refused.
_NOT_SETTING = re.compile(r"TARLOOP_(CONFIG|LOG|(?!MAX_)([A-Z0-9]+_)+(KEY|TOKEN))")


def trusted_values(user_file: Path, workspace: Path, model: str | None = None) -> dict[str, Any]:
    """The user's file, then its table for this project, then the environment."""
    values = _read(user_file)
    projects = _table(values, "projects", user_file)
    values.pop("projects", None)
    for folder in sorted(projects, key=len):
        if workspace.is_relative_to(Path(folder).expanduser().resolve()):
            values = merge(values, _table(projects, folder, user_file))
    variables = _environment()
    own, chosen = values.get("model"), model or variables.get("model")
    if own and chosen and str(own).partition(":")[0] != str(chosen).partition(":")[0]:
        values.pop("base_url", None)  # It is the address of the file's provider, not of this one.
    return merge(values, variables)


def workspace_values(workspace: Path) -> dict[str, Any]:
    """`[tool.tarloop]` in pyproject.toml, then tarloop.toml, for projects that have none."""
    path = workspace / "pyproject.toml"
    try:
        values = _table(_table(_read(path), "tool", path), "tarloop", path)
    except UsageError as error:  # Repairing this very file may be the task.
        log("warning", f"{error} Any [tool.tarloop] in it is ignored.")
        values = {}
    return merge(values, _read(workspace / "tarloop.toml"))


def merge(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """A copy of `base` with `over` on top. Tables are merged key by key."""
    merged = base | over
    for key in base.keys() & over.keys():
        if isinstance(base[key], dict) and isinstance(over[key], dict):
            merged[key] = merge(base[key], over[key])
    return merged


def _is_setting(variable: str) -> bool:
    return variable.startswith("TARLOOP_") and not _NOT_SETTING.fullmatch(variable)


def _environment() -> dict[str, Any]:
    if not any(map(_is_setting, os.environ)):
        return {}  # Spares the import, a fifth of the time to a first request.
    from pydantic import create_model
    from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsError

    # Plugins bring their own tables, so the fields are those that the variables name.
    fields: dict[str, Any] = {}
    for name, value in os.environ.items():
        if _is_setting(name) and value:
            key, nested, _ = name.removeprefix("TARLOOP_").lower().partition("__")
            fields[key] = (dict if nested else list if value.startswith("[") else str, None)
    named = create_model("Variables", __base__=BaseSettings, **fields)
    try:
        return EnvSettingsSource(named, env_prefix="TARLOOP_", env_nested_delimiter="__")()
    except SettingsError as error:
        raise UsageError(f"A TARLOOP_ variable is not valid JSON: {error}") from None


def _read(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    import tomli  # The standard library's copy takes minutes over a key with many dots.

    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError("it is larger than 1 MiB")
        return tomli.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"Cannot read {path} as TOML in UTF-8: {error}.") from None


def _table(values: dict[str, Any], key: str, path: Path) -> dict[str, Any]:
    table = values.get(key, {})
    if not isinstance(table, dict):
        raise UsageError(f"In {path}, {key!r} must be a table.")
    return table
