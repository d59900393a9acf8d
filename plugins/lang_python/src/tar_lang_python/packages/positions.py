"""Where things stand in a TOML file."""

import re

_TOML_LINE = re.compile(r"\s*(?:\[+([\w.\"' -]+)\]+\s*(?:#.*)?$|[\"']?([\w.-]+)[\"']?\s*=(?!=))")
_TOML_STRING = re.compile(r"\"([^\"]*)\"|'([^']*)'")


def toml_lines(text: str) -> dict[tuple[str, ...], str]:
    """`:line` for each (table, key) and (table, key, string), which the TOML parser forgets."""
    lines: dict[tuple[str, ...], str] = {}
    table = key = ""
    for number, line in enumerate(text.split("\n"), 1):
        if start := _TOML_LINE.match(line):
            table, key = start[1] or table, start[2] or ""
            lines.setdefault((table, key), f":{number}")
        if not line.lstrip().startswith("#"):
            for double, single in _TOML_STRING.findall(line):
                lines.setdefault((table, key, double or single), f":{number}")
    return lines
