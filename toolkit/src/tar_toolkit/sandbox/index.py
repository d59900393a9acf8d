"""What a resolver needs to reach the user's package index: its settings, and a way out."""

import netrc
import os
import re
import socket
import tempfile
from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from .defaults import Ask, Defaults, index_of, manager, package_indexes
from .policy import Policy
from .ports import Handler, serve
from .relay import Address, Relay, address, is_loopback
from .variables import matching

_CERTIFICATES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "SSL_CLIENT_CERT"),
    *("CURL_CA_BUNDLE", "GIT_SSL_CAINFO"),
)
_PROXY_NAMES = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")
_OTHER_PROXY_NAMES = ("ALL_PROXY", "NO_PROXY", "all_proxy", "no_proxy")
_PROXY = re.compile(r"^[ \t]*(?:(https?|all|no)[-_]?)?proxy[ \t]*[=:][ \t]*(.*)\n?", re.I | re.M)
_PROXY_NAME = re.compile(r"_(no)?proxy$", re.I)
_COMMENT = re.compile(r"(?:^|\s)[#;].*", re.M)
_URL = r"""(https?://[^\s"',|}]+)"""


def _listed(field: str) -> tuple[str, ...]:
    """One of the fields of `PackageIndex` that list names, for all package managers together."""
    return tuple(name for index in package_indexes() for name in getattr(index, field))


def index_variables() -> dict[str, str]:
    """The user's variables that a package manager needs to reach its index."""
    kinds = ("variables", "index_variables", "path_variables", "settings_variables")
    own = (name for kind in (*kinds, "proxy_variables") for name in _listed(kind))
    return matching((*_CERTIFICATES, *_PROXY_NAMES, *_OTHER_PROXY_NAMES, *own))


class Index:
    """One command's way to the index. A home of its own, in `private`, has the user's settings."""

    def __init__(
        self, policy: Policy, private: Path, given: Mapping[str, str], cleanup: AsyncExitStack
    ) -> None:
        self._policy, self._cleanup = policy, cleanup
        made = tempfile.TemporaryDirectory(dir=private, ignore_cleanup_errors=True)
        home = Path(cleanup.enter_context(made))
        policy.set(str(home), "write")
        self._env = index_variables() | {"HOME": str(home)} | dict(given)
        self.handlers: dict[int, Handler] = {}
        for folder in _listed("settings_folders"):
            policy.show(folder)
        for value in matching((*_CERTIFICATES, *_listed("path_variables"))).values():
            for path in (value, *value.split()):
                if os.path.isabs(path := path.removeprefix("file://")):
                    policy.show(path)
        self._files = self._settings_files(home)
        naming = _listed("index_variables")
        named = [f"{k}={v}" for k, v in self._env.items() if any(fnmatchcase(k, p) for p in naming)]
        text = "\n".join([*(_PROXY.sub("", each) for each in self._files.values()), *named])
        text = re.sub(r"\$\{(\w+)\??\}", lambda m: self._env.get(m[1], ""), _COMMENT.sub("", text))
        patterns = (_URL, *filter(None, (index.host_pattern for index in package_indexes())))
        places = (place for pattern in patterns for place in re.findall(pattern, text, re.M))
        self._named = set(filter(None, map(address, places)))
        for word in text.replace("=", " ").replace('"', " ").split():
            if word.startswith("/") and word.endswith((".pem", ".crt", ".cer")):
                policy.show(word)
        _copy_logins(Path.home() / ".netrc", home / ".netrc", {host for host, _ in self._named})

    def _settings_files(self, home: Path) -> dict[str, str]:
        """The text of each, by its name or the variable that names it."""
        user, found = Path.home(), {}
        config = Path(os.environ.get("XDG_CONFIG_HOME") or user / ".config")
        files = _listed("settings_files")
        shown = {path: Path(path) for path in files if os.path.isabs(path)}
        shown |= {k: Path(path) for k, path in matching(_listed("settings_variables")).items()}
        copied = {
            name: config / name.removeprefix(".config/") if ".config/" in name else user / name
            for name in files
            if not os.path.isabs(name)
        }
        for name, source in (shown | copied).items():
            with suppress(OSError):
                if source.is_absolute() and source.is_file():
                    found[name] = text = source.read_text("utf-8", "surrogateescape")
                    if name in shown:
                        self._policy.show(source)
                    else:
                        (home / name).parent.mkdir(parents=True, exist_ok=True)
                        (home / name).write_text(_PROXY.sub("", text), "utf-8", "surrogateescape")
        return found

    def _proxies(self, program: str) -> dict[str, str]:
        """The user's, as this package manager would choose them."""
        index = index_of(program)
        prefix = (index and index.prefix) or f"{program}_"
        lines = [f"{name}={value}" for name, value in sorted(self._env.items())]
        own = [line[len(prefix) :] for line in lines if line.lower().startswith(prefix)]
        files = [text for name, text in self._files.items() if program in name.lower()]
        found: dict[str, str] = {}
        for text in ("\n".join(lines), *files, "\n".join(own)):
            pairs = (
                (kind.lower(), re.sub(r"""["'\s]""", "", v)) for kind, v in _PROXY.findall(text)
            )
            layer = {kind: v for kind, v in pairs if v not in ("", "null", "false")}
            both = dict.fromkeys(("http", "https"), layer[""]) if "" in layer else {}
            found |= both | layer
        return found | {"no": found.get("no", "").strip("[]")}

    def open(self, argv: list[str], granted: tuple[str, ...], records: Path, ask: Ask) -> Relay:
        """Start the relay. `records` and `ask` are for `Defaults`."""
        admitted: set[Address] = {*self._named, *filter(None, map(address, granted))}
        relay = Relay(admitted, self._proxies(manager(argv)), Defaults(argv, records, ask).admit)
        listener = socket.create_server(("127.0.0.1", 0))
        serve(listener, relay.serve, self._cleanup)
        port = listener.getsockname()[1]
        local = (wanted for wanted in admitted if is_loopback(wanted[0]))
        self.handlers = {wanted[1]: partial(relay.pass_on, wanted) for wanted in local}
        self.handlers[port] = relay.serve
        self._policy.ports = tuple(self.handlers)
        self._relay = f"http://{relay.login}@127.0.0.1:{port}"
        return relay

    def variables(self, usual: dict[str, str]) -> dict[str, str]:
        """With the relay in place of the user's proxies."""
        env = {k: v for k, v in (usual | self._env).items() if not _PROXY_NAME.search(k)}
        for index in package_indexes():
            env |= index.fixed_variables
        return env | dict.fromkeys((*_PROXY_NAMES, *_listed("proxy_variables")), self._relay)


def _copy_logins(source: Path, target: Path, hosts: set[str]) -> None:
    """Only the logins of hosts that the index settings name."""
    with suppress(OSError, netrc.NetrcParseError):
        target.write_text(
            "".join(
                f"machine {host} login {login} password {password}\n"
                for host, (login, _, password) in netrc.netrc(source).hosts.items()
                if host.lower() in hosts
            )
        )
        target.chmod(0o600)
