"""Where downloads, clones and environments are kept between evaluations."""

from functools import cache
from pathlib import Path

from tar_toolkit.files import InUse
from tarloop import Settings

_hold_until_exit = cache(InUse)


def eval_cache(settings: Settings) -> Path:
    """The folder for them. Nothing in it is evicted until this process ends."""
    _hold_until_exit(folder := settings.cache_dir / "eval")
    return folder
