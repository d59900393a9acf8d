"""The checkers' settings, and the moment that the Toolbox opened."""

from time import time_ns
from typing import ClassVar, Self

from pydantic import ConfigDict, model_validator

from tarloop import Context, Section, log

from ..languages import named


class CheckSettings(Section):
    """The table `[checks]`. A workspace can set none of it: each key could hide an error.

    A pack adds keys by a subclass that sets `pack`. They start with its name and an underscore.
    """

    model_config = ConfigDict(extra="allow")
    table = "checks"
    pack: ClassVar[str | None] = None

    exclude: tuple[str, ...] = ()
    """Files and folders that are left out unless a call names them. `*` matches `/` too."""

    @model_validator(mode="after")
    def _refuse_unknown_keys(self) -> Self:
        for key in self.model_extra or ():
            owner, underscore, _ = key.partition("_")
            if not underscore or owner == self.pack:
                raise ValueError(f"there is no setting {key!r}")
            if not self.pack and not named(owner):
                log("warning", f"Ignored 'checks.{key}': no language pack is called {owner!r}.")
        return self


class CheckCommandSettings(Section):
    """The one key of the table `[verify]` that `sa` reads too. Other keys are passed over."""

    model_config = ConfigDict(extra="ignore")
    table = "verify"
    from_workspace = frozenset({"checks"})

    checks: tuple[str, ...] = ()
    """The project's own check commands, each a line for the shell."""


class Opened:
    """A service: the settings, and the time after which a file counts as edited."""

    def __init__(self, ctx: Context) -> None:
        self._time_ns = time_ns()
        self.settings = ctx.settings.section(CheckSettings)
        self.uncommitted: dict[str, bool] = {}

    def is_new(self, ctime_ns: int) -> bool:
        return ctime_ns >= self._time_ns


def start_checking(ctx: Context) -> None:
    """Note the time, so that a `Scope` can tell edited files. Call it in `toolbox_opened`.

    Raises:
        UsageError: The table `[checks]` is not valid.
    """
    ctx.service(Opened)
