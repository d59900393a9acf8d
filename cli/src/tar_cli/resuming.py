"""The settings with which a recorded run goes on."""

from pathlib import Path
from typing import Any

from tarloop import Run, Settings, UsageError

from .store import is_own


def resumed_settings(
    earlier: Run, folder: Path, model: str | None, base_url: str | None, **options: Any
) -> Settings:
    """Return the run's own settings, with the user's options on top.

    Raises:
        UsageError: The run had no model, or its address was not kept and none is given.
    """
    if not (started := earlier.started).model:
        raise UsageError(
            f"The run {earlier.id} only records tool calls, so it cannot go on. "
            "`tarloop runs` lists the others."
        )
    # Someone else's trace must not choose where the user's code and key are sent.
    own = is_own(earlier, folder) and is_same_provider(model or started.model, started.model)
    if own:
        model, base_url = model or started.model, base_url or started.settings.get("base_url")
    # Which tools are offered by default depends on the model.
    chosen_anew = model != started.model and started.settings.get("default_tools")
    settings = Settings.load(
        Path(started.workspace),
        model=model,
        base_url=base_url,
        tools=None if chosen_anew else list(started.tools),
        grammar=started.settings.get("grammar"),
        tests=started.settings.get("tests"),
        **options,
    )
    if own and "base_url" in started.settings and not settings.base_url:
        raise UsageError("This run's address may hold a key, so it was not kept. Give --base-url.")
    return settings


def is_same_provider(model: str, other: str) -> bool:
    """Whether two `prefix:name` have one prefix, so that one's address may serve the other."""
    return model.partition(":")[0] == other.partition(":")[0]
