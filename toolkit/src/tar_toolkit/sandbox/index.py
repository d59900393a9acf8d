"""What a resolver needs to reach the user's package index: its settings, and a way out."""

import netrc
import os
import re
import socket
import tempfile
from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress
from functools import partial
from pathlib import Path

from .defaults import Ask, Defaults, manager
from .policy import Policy
from .ports import Handler, serve
from .relay import Address, Relay, address, is_loopback
from .variables import matching

_CERTIFICATES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "SSL_CLIENT_CERT", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    *("PIP_CERT", "PIP_CLIENT_CERT", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO"),
    *("NPM_CONFIG_CAFILE", "npm_config_cafile"),
)
_FILES = ("PIP_CONFIG_FILE", "UV_CONFIG_FILE", "NPM_CONFIG_USERCONFIG", "npm_config_userconfig")
_FOLDERS = ("PIP_FIND_LINKS", "UV_FIND_LINKS")
_INDEXES = (
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
    *("http_proxy", "https_proxy", "all_proxy", "no_proxy"),
    *("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_NO_INDEX", "PIP_TRUSTED_HOST", "PIP_PROXY"),
    *("PIP_TIMEOUT", "PIP_DEFAULT_TIMEOUT", "UV_INDEX*", "UV_DEFAULT_INDEX", "UV_EXTRA_INDEX_URL"),
    *("UV_NATIVE_TLS", "UV_SYSTEM_CERTS", "UV_INSECURE_HOST", "UV_HTTP_*", "UV_OFFLINE"),
    *("UV_EXCLUDE_NEWER", "NPM_CONFIG_*REGISTRY", "npm_config_*registry", "npm_config_*proxy"),
    *("NPM_CONFIG_*PROXY", "COREPACK_NPM_REGISTRY"),
    *("GOPROXY", "GOSUMDB", "GONOSUMDB", "GONOPROXY", "GOPRIVATE", "GOINSECURE"),
)
_SYSTEM_FILES = (
    *("/etc/pip.conf", "/etc/xdg/pip/pip.conf", "/etc/uv/uv.toml", "/etc/npmrc", "/usr/etc/npmrc"),
    "/usr/local/etc/npmrc",
)
_NAMES_INDEX = re.compile(r"INDEX|FIND_LINKS|REGISTRY|^GOPROXY$|^GOSUMDB$", re.I)
_PROXY = re.compile(r"^[ \t]*(?:(https?|all|no)[-_]?)?proxy[ \t]*[=:][ \t]*(.*)\n?", re.I | re.M)
_PROXY_NAME = re.compile(r"_(no)?proxy$", re.I)
_PROXY_NAMES = (
    *("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy", "PIP_PROXY"),
    *("npm_config_proxy", "npm_config_https_proxy"),
)
_COMMENT = re.compile(r"(?:^|\s)[#;].*", re.M)
_PLACE = re.compile(r"""(https?://[^\s"',|}]+)|^GOSUMDB=(?!off$)([\w.-]+)""", re.M)
_PREFIXES = {"npm": "npm_config_", "pip": "pip_"}


def index_variables() -> dict[str, str]:
    return matching((*_CERTIFICATES, *_FILES, *_FOLDERS, *_INDEXES))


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
        for folder in ("/etc/xdg/pip", "/etc/uv"):  # Their settings may name files beside them.
            policy.show(folder)
        for value in matching((*_CERTIFICATES, *_FOLDERS)).values():
            for path in (value, *value.split()):
                if os.path.isabs(path := path.removeprefix("file://")):
                    policy.show(path)
        self._files = self._settings_files(home)
        named = [f"{k}={value}" for k, value in self._env.items() if _NAMES_INDEX.search(k)]
        text = "\n".join([*(_PROXY.sub("", each) for each in self._files.values()), *named])
        text = re.sub(r"\$\{(\w+)\??\}", lambda m: self._env.get(m[1], ""), _COMMENT.sub("", text))
        self._named = {found for pair in _PLACE.findall(text) if (found := address(max(pair)))}
        for word in text.replace("=", " ").replace('"', " ").split():
            if word.startswith("/") and word.endswith((".pem", ".crt", ".cer")):
                policy.show(word)
        _copy_logins(Path.home() / ".netrc", home / ".netrc", {host for host, _ in self._named})

    def _settings_files(self, home: Path) -> dict[str, str]:
        """The text of each, by its name or the variable that names it."""
        user, found = Path.home(), {}
        config = Path(os.environ.get("XDG_CONFIG_HOME") or user / ".config")
        shown = {path: Path(path) for path in _SYSTEM_FILES}
        shown |= {name: Path(path) for name, path in matching(_FILES).items()}
        copied = {f".config/{n}": config / n for n in ("pip/pip.conf", "uv/uv.toml", "go/env")}
        copied |= {name: user / name for name in (".pip/pip.conf", ".npmrc")}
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
        prefix = _PREFIXES.get(program, f"{program}_")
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
        return (
            env | dict.fromkeys(_PROXY_NAMES, self._relay) | {"npm_config_noproxy": "none.invalid"}
        )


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
