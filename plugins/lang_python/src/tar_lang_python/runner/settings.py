"""Reads pytest's settings."""

import configparser
from pathlib import Path

import tomli

from tar_toolkit.runners import read_source
from tarloop import Context

_INI_SECTIONS = {
    "pytest.ini": "pytest",
    ".pytest.ini": "pytest",
    "tox.ini": "pytest",
    "setup.cfg": "tool:pytest",
}
_SETTINGS_FOLDERS = ("config", ".config", "configs")


def settings_elsewhere(root: Path) -> str | None:
    """A pytest.ini that is kept in a folder of settings, where pytest does not look by itself."""
    paths = (f"{folder}/pytest.ini" for folder in _SETTINGS_FOLDERS)
    return next((path for path in paths if (root / path).is_file()), None)


def pytest_settings(ctx: Context, root: Path) -> dict[str, object] | None:
    """The settings in a folder, or None if it has none."""
    try:
        for name in ("pytest.toml", ".pytest.toml"):
            if (root / name).is_file():
                return dict(tomli.loads(read_source(ctx, root / name)).get("pytest", {}))
        if "pytest" in (text := read_source(ctx, root / "pyproject.toml")):
            table = tomli.loads(text).get("tool", {}).get("pytest")
            if table is not None:
                return dict(table.get("ini_options", table))
        for name, section in _INI_SECTIONS.items():
            if f"[{section}]" in (text := read_source(ctx, root / name)):
                parser = configparser.ConfigParser(interpolation=None, strict=False)
                parser.read_string(text)
                return dict(parser[section])
    except ValueError, TypeError, KeyError, AttributeError, RecursionError, configparser.Error:
        return {}  # pytest will say what is wrong with them.
    return {} if (root / "pytest.ini").is_file() else None
