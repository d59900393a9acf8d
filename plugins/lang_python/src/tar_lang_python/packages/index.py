"""The user's package index. uv reads its own settings; pip's are translated where it has none."""

import configparser
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from tar_toolkit.text import decode
from tarloop import CannotCheck

_UV_KEYS = {"index", "index-url", "extra-index-url", "find-links", "no-index"}
_UV_VARIABLES = ("UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL")


@dataclass
class Index:
    env: dict[str, str] = field(default_factory=dict)
    """Addresses go here and never into arguments, which other users can list."""
    options: list[str] = field(default_factory=list)
    folders: list[Path] = field(default_factory=list)
    settings: str = ""
    """All that was read, for the credentials in it."""


def user_index() -> Index:
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    system = [Path(d) for d in (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")]
    variables = {name: value for name, value in os.environ.items() if name.startswith("UV_")}
    index = Index(settings="\n".join(f"{name}={value}" for name, value in variables.items()))
    places = [word for name in _UV_VARIABLES for word in variables.get(name, "").split()]
    links = list(filter(None, variables.get("UV_FIND_LINKS", "").split(",")))
    named = bool(places)
    own = variables.get("UV_CONFIG_FILE")
    for path in [Path(own)] if own else [config / "uv/uv.toml", Path("/etc/uv/uv.toml")]:
        if path.is_file():
            index.settings += f"\n{(text := decode(path.read_bytes()))}"
            found = _uv_places(path, text)
            named = named or bool(found)
            places += [place for place in found if isinstance(place, str)]
    if not named:
        places = _from_pip(index, _pip_settings(config, system), links)
    for place in [*places, *links]:
        if folder := _folder(re.sub(r"^[\w-]+=", "", place)):
            if not folder.exists():
                raise CannotCheck(f"Your package index {folder} does not exist.")
            # A folder's index pages often link to files beside it.
            index.folders.append(folder.parent if folder.name == "simple" else folder)
    return index


def _uv_places(path: Path, text: str) -> list[Any]:
    import tomli

    try:
        document = tomli.loads(text)
    except ValueError as error:
        raise CannotCheck(f"{path} cannot be read: {error}") from None
    values = [t[k] for t in (document, document.get("pip", {})) for k in _UV_KEYS if t.get(k)]
    listed = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return [item.get("url") if isinstance(item, dict) else item for item in listed]


def _pip_settings(config: Path, system: list[Path]) -> dict[str, str]:
    """As pip reads them, but for the file in a virtual environment, which is the repository's."""
    paths = [*(folder / "pip/pip.conf" for folder in system), Path("/etc/pip.conf")]
    named = os.environ.get("PIP_CONFIG_FILE")
    if not (named and os.path.exists(named)):
        mac = Path.home() / "Library/Application Support/pip/pip.conf"
        paths += [Path.home() / ".pip/pip.conf", mac, config / "pip/pip.conf"]
    parser = configparser.RawConfigParser(strict=False)
    for path in [] if named == os.devnull else [*paths, *([Path(named)] if named else [])]:
        try:
            parser.read_string(decode(path.read_bytes()) if path.is_file() else "")
        except configparser.Error:  # Its message quotes the line, which may hold a password.
            raise CannotCheck(f"{path} is not a valid pip configuration file.") from None
    values = [item for s in ("global", "install") if s in parser for item in parser.items(s)]
    values += [(k[4:].lower(), v) for k, v in os.environ.items() if k.startswith("PIP_") and v]
    return {key.replace("_", "-"): value for key, value in values}


def _from_pip(index: Index, pip: dict[str, str], links: list[str]) -> list[str]:
    index.settings += "\n" + "\n".join(pip.values())

    def present(key: str) -> list[str]:  # pip passes over a further folder that is not there.
        places = [os.path.expanduser(place) for place in pip.get(key, "").split()]
        return [
            p
            for p in places
            if "://" in p or os.path.isabs(p)
            if (_folder(p) or Path("/")).exists()
        ]

    links += present("find-links")
    main, extra = pip.get("index-url", "").strip(), present("extra-index-url")
    if pip.get("no-index", "").lower() in ("1", "true", "yes", "on"):
        index.options.append("--no-index")
        main, extra = "", []
    env = {
        "UV_DEFAULT_INDEX": main,
        "UV_INDEX": " ".join(extra),
        "UV_INDEX_STRATEGY": "unsafe-best-match" if extra else "",  # As pip chooses among them.
        "UV_FIND_LINKS": ",".join(links),
        "UV_INSECURE_HOST": " ".join(pip.get("trusted-host", "").split()),
        "SSL_CERT_FILE": pip.get("cert", ""),
        "SSL_CLIENT_CERT": pip.get("client-cert", ""),
        "ALL_PROXY": pip.get("proxy", ""),
    }
    index.env = {name: value for name, value in env.items() if value}
    index.folders += [Path(pip[key]) for key in ("cert", "client-cert") if pip.get(key)]
    return [main, *extra]


def _folder(place: str) -> Path | None:
    path = unquote(place.removeprefix("file://").removeprefix("localhost"))
    return Path(path) if path.startswith("/") else None
