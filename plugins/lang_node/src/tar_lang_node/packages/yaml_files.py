"""Reads the YAML of locks and workspace files, within limits."""

from typing import Any

MAX_YAML_DEPTH, MAX_YAML_ITEMS = 50, 1_000_000


def load_yaml(text: str) -> Any:
    """The last document, with every scalar as text. It is measured before it is built."""
    import yaml

    loader = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
    try:
        depth, scalars = 0, set()
        for number, event in enumerate(yaml.parse(text, loader)):
            if isinstance(event, yaml.ScalarEvent):
                scalars.add(event.anchor)
            elif isinstance(event, yaml.AliasEvent) and event.anchor not in scalars:
                raise ValueError("an alias may stand only for a single value")
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_YAML_DEPTH or number > MAX_YAML_ITEMS:
                raise ValueError(f"the limit is {MAX_YAML_ITEMS:,} items, {MAX_YAML_DEPTH} deep")
        return next(filter(None, reversed(list(yaml.load_all(text, loader)))), {})
    except yaml.MarkedYAMLError as error:  # Its own message quotes the line.
        line = f" (at line {error.problem_mark.line + 1})" if error.problem_mark else ""
        raise ValueError(f"{error.problem}{line}") from None
    except yaml.YAMLError:
        raise ValueError("it holds control characters") from None
