"""Work that a forked child does while it waits for its run. None of it depends on the project."""

from __future__ import annotations

import re
import select
import sys
from contextlib import suppress
from types import ModuleType
from typing import Any

_MADV_POPULATE_WRITE = 23
_STEP = 2 << 20
_MAX_COPIED_KB = 200_000
_PRIVATE_MEMORY = re.compile(r"^(\w+)-(\w+) rw-p \w+ 00:00 .*\n(?:.*\n)+?Rss: +(\d+)", re.M)


def own_memory(libc: Any, until_readable: int) -> None:
    """Copy the parent's pages now. Python writes to all that it reads, one fault at a time."""
    with suppress(OSError), open("/proc/self/smaps") as file:
        copied = 0
        for first, last, resident in _PRIVATE_MEMORY.findall(file.read()):
            start, end = int(first, 16), int(last, 16)
            copied += int(resident)
            if int(resident) << 11 < end - start or copied > _MAX_COPIED_KB:  # Mostly unused.
                continue
            for at in range(start, end, _STEP):
                if select.select([until_readable], [], [], 0)[0]:
                    return
                libc.madvise(at, min(_STEP, end - at), _MADV_POPULATE_WRITE)


def configure_pytest() -> None:
    """Register pytest's own plugins, which is a fifth of a short run."""
    module: Any = sys.modules["_pytest.config"]
    original = module.get_config
    config = original()

    def get_config(args: Any = None, plugins: Any = None, **_: Any) -> Any:
        module.get_config = original
        given = config.invocation_params
        config.invocation_params = type(given)(args=args, plugins=plugins, dir=given.dir)
        return config

    module.get_config = get_config
    # pytest 8.4 collects garbage five times at the end. Later versions know that once will do.
    unraisable = sys.modules.get("_pytest.unraisableexception")
    if rounds := getattr(unraisable, "gc_collect_iterations_key", None):
        config.stash[rounds] = 1
    _keep_parser(config._parser)
    _skip_plugins_without_fixtures(config.pluginmanager.get_plugins())


def _keep_parser(parser: Any) -> None:
    """Before version 9, pytest builds its argument parser six times, mostly from equal options."""
    build, built = getattr(parser, "_getparser", None), {}
    if build:

        def get() -> Any:
            key = tuple((g.name, *g.options) for g in (*parser._groups, parser._anonymous))
            if key not in built:
                built[key] = build()
            return built[key]

        parser._getparser = get
        get()


def _skip_plugins_without_fixtures(plugins: set[object]) -> None:
    """pytest searches every name in its own modules for fixtures. Few have any."""
    fixtures: Any = sys.modules["_pytest.fixtures"]
    bare = {
        id(plugin)
        for plugin in plugins
        if isinstance(plugin, ModuleType)
        and not any(map(fixtures.getfixturemarker, vars(plugin).values()))
    }
    original = fixtures.FixtureManager.parsefactories

    def parsefactories(self: Any, *given: Any, **named: Any) -> None:
        if id(given[0] if given else named.get("holder")) not in bare:
            original(self, *given, **named)

    fixtures.FixtureManager.parsefactories = parsefactories
