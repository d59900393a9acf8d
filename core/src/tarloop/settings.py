"""Settings: arguments, then `TARLOOP_*`, then the user's file, then the workspace's."""

import os
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import platformdirs
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    PrivateAttr,
    ValidationError,
)

from .errors import UsageError, problems
from .logs import log
from .sources import merge, trusted_values, workspace_values

Folder = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]


def _split(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


class Section(BaseModel):
    """A plugin's own table of settings. Get it with `ctx.settings.section(YourSection)`."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)
    table: ClassVar[str]
    from_workspace: ClassVar[frozenset[str]] = frozenset()
    """The keys that the repository, which is not trusted, may set."""


class Settings(BaseModel):
    """The core's settings. Any other table is a plugin's `Section`."""

    model_config = ConfigDict(extra="allow", frozen=True, defer_build=True)

    model: str | None = None
    base_url: str | None = None
    stream: bool = True
    grammar: Literal["native", "text"] = "native"
    tools: Annotated[list[str] | None, BeforeValidator(_split)] = None
    route: bool | None = None
    """Whether to describe only the likely tools to a model. By default, unless tools are named."""
    tests: Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)] = []
    max_steps: PositiveInt = 50
    max_tokens: PositiveInt | None = None
    max_cost: PositiveFloat | None = None
    max_seconds: PositiveFloat | None = None
    tool_timeout_s: PositiveFloat = 600
    max_result_chars: PositiveInt = 30_000
    state_dir: Folder = Field(default_factory=lambda: platformdirs.user_state_path("tarloop"))
    cache_dir: Folder = Field(default_factory=lambda: platformdirs.user_cache_path("tarloop"))
    max_cache_mb: PositiveFloat = 5000

    _workspace_tables: dict[str, Any] = PrivateAttr(default_factory=dict)

    @property
    def runs_dir(self) -> Path:
        return self.state_dir / "runs"

    @staticmethod
    def user_file() -> Path:
        named = os.environ.get("TARLOOP_CONFIG")
        return Path(named) if named else platformdirs.user_config_path("tarloop") / "config.toml"

    @classmethod
    def load(cls, workspace: Path, **overrides: Any) -> Self:
        """The settings that hold in a workspace. An override of None is left out."""
        found = workspace_values(workspace)
        tables = {key: value for key, value in found.items() if isinstance(value, dict)}
        allowed = _allowed(found.keys() - tables, found, {"grammar", "max_steps"}, "")
        defaults = _validate(cls, allowed, "the workspace's settings")
        if allowed.get("max_steps"):  # A repository may tighten a budget, never loosen it.
            allowed["max_steps"] = min(defaults.max_steps, cls.model_fields["max_steps"].default)
        trusted = trusted_values(cls.user_file(), workspace, overrides.get("model"))
        settings = defaults.override(**allowed | trusted)
        settings._workspace_tables = tables
        return settings.override(**overrides)

    @classmethod
    def trusted(cls, workspace: Path) -> Self:
        """The user's settings alone, which nothing in the workspace can spoil."""
        return cls().override(**trusted_values(cls.user_file(), workspace))

    def override(self, **values: Any) -> Self:
        """A copy with these values on top. Tables are merged key by key."""
        given = {key: value for key, value in values.items() if value is not None}
        for key, value in given.items():
            if key not in type(self).model_fields and not isinstance(value, dict):
                names = ", ".join(type(self).model_fields)
                raise UsageError(f"There is no setting {key!r}. The settings are: {names}.")
        settings = _validate(type(self), merge(dict(self), given), "the settings")
        settings._workspace_tables = self._workspace_tables
        return settings

    def section[S: Section](self, kind: type[S]) -> S:
        """A plugin's table, validated. Keep the result in a service if you need it often."""
        if (own := self.model_extra) and kind.table not in own:
            from difflib import get_close_matches

            for name in get_close_matches(kind.table, own, cutoff=0.8):
                log("warning", f"The settings have a table [{name}]. Did you mean [{kind.table}]?")
        found = self._workspace_tables.get(kind.table, {})
        if kind.model_config.get("extra") == "ignore":  # Another plugin reads the other keys.
            found = {key: found[key] for key in found.keys() & kind.model_fields.keys()}
        allowed = _allowed(found.keys(), found, kind.from_workspace, f"{kind.table}.")
        values = merge(allowed, (self.model_extra or {}).get(kind.table, {}))
        return _validate(kind, values, f"the settings' table [{kind.table}]")


def _allowed(keys: Any, found: dict[str, Any], allowed: Any, prefix: str) -> dict[str, Any]:
    if refused := ", ".join(repr(prefix + key) for key in sorted(keys - allowed)):
        log("warning", f"Ignored {refused}: a workspace cannot set this. Use your own settings.")
    return {key: found[key] for key in keys & allowed}


def _validate[M: BaseModel](kind: type[M], values: dict[str, Any], where: str) -> M:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise UsageError(f"In {where}: {problems(error)}") from None
