"""Finding and importing installed plugins, by name and only when they are needed."""

import os
import sys
from functools import lru_cache
from importlib import metadata
from typing import Any

from stevedore.named import NamedExtensionManager

from .errors import UsageError, explain
from .hooks import Hooks
from .hookspecs import API_VERSION
from .logs import log
from .models import Model
from .settings import Settings

PLUGINS = "tarloop.plugins"
POLICIES = "tarloop.policies"
MODELS = "tarloop.models"
COMMANDS = "tarloop.commands"


class _Importer(NamedExtensionManager[Any]):
    """stevedore, without its caches: they miss a quick reinstall and lose the distribution."""

    def __init__(self, entry: metadata.EntryPoint) -> None:
        def fail(_: object, __: object, error: BaseException) -> None:
            raise error

        self._entry = entry
        super().__init__(entry.group, [entry.name], on_load_failure_callback=fail)

    def list_entry_points(self) -> list[metadata.EntryPoint]:
        return [self._entry]


def _folder_state(folder: str) -> tuple[str, int]:
    """Installing or removing a package changes the time of the folder that it is in."""
    try:
        return os.path.abspath(folder), os.stat(folder or ".").st_ctime_ns
    except OSError:
        return folder, 0


@lru_cache(maxsize=1)
def _entry_points(state_of_path: object) -> tuple[metadata.EntryPoint, ...]:
    found = metadata.entry_points()
    groups = sorted(group for group in found.groups if group.startswith("tarloop."))
    return tuple(entry for group in groups for entry in found.select(group=group))


class Catalog:
    """The entry points that are installed now, of every group whose name starts `tarloop.`."""

    def __init__(self) -> None:
        self.entries = list(_entry_points(tuple(map(_folder_state, sys.path))))

    def names(self, group: str) -> list[str]:
        return sorted({entry.name for entry in self.entries if entry.group == group})

    def load(self, group: str, name: str) -> Any:
        """Import one entry point. Raises a `UsageError` that names it and its distribution."""
        found = [entry for entry in self.entries if (entry.group, entry.name) == (group, name)]
        owners = " and ".join(entry.dist.name if entry.dist else entry.value for entry in found)
        if len(found) != 1:
            state = f"is claimed by {owners}; uninstall one" if found else "is not installed"
            raise UsageError(f"The plugin {name!r} {state}.")
        try:
            plugin = _Importer(found[0])[name].plugin
        except (Exception, SystemExit) as error:
            message = f"The plugin {name!r} ({owners}) failed to load: {explain(error)}"
            raise UsageError(message) from error
        if (needed := getattr(plugin, "TARLOOP_API", API_VERSION)) != API_VERSION:
            raise UsageError(
                f"The plugin {name!r} ({owners}) needs plugin API {needed}, and this tarloop has "
                f"{API_VERSION}. Upgrade the older of the two."
            )
        return plugin

    def check(self, group: str, name: str) -> None:
        """Like `load`, and raises for wrong hooks too."""
        plugin = self.load(group, name)
        if group in (PLUGINS, POLICIES):
            Hooks().add(plugin, name)

    def driver(self, model: str, settings: Settings, api_key: str | None = None) -> Model:
        """The driver for `prefix:name`."""
        prefix, _, name = model.partition(":")
        if prefix not in self.names(MODELS):
            known = ", ".join(f"{prefix}:" for prefix in self.names(MODELS))
            known = f"Installed prefixes: {known}" if known else "Install tar-models."
            raise UsageError(f"Name the model as prefix:name, not {model!r}. {known}")
        driver: type[Model] = self.load(MODELS, prefix)
        return driver.create(name, settings, api_key)

    def suggested_model(self) -> str | None:
        """That of the first provider whose key variable is set."""
        for prefix in self.names(MODELS):
            try:
                if name := self.load(MODELS, prefix).suggest():
                    return f"{prefix}:{name}"
            except UsageError as error:
                log("warning", str(error))
        return None
