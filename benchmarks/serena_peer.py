"""Serena as a peer: installed in an environment of its own, and driven over MCP on stdio.

It runs with its defaults, except for these. Its dashboard, which also fetches news and looks for
updates, and its usage reports are off. Pyright, at the version that it would fetch for itself,
comes from npm beforehand. Its operations are offered as separate tools. It keeps its settings and
caches in a folder that we give it, and writes nothing into the project.
"""

import json
import os
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import corpus

VERSION = "2.1.0"
NAME = "Serena 2.1"
_PYRIGHT = "1.1.403"


class Client:
    """The least of an MCP client, so that it adds next to nothing to any server's time."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self._process = process
        self._sent = 0

    def _send(self, **message: Any) -> None:
        assert self._process.stdin
        self._process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self._process.stdin.flush()

    def request(self, method: str, **params: Any) -> Any:
        assert self._process.stdout
        self._sent += 1
        self._send(id=self._sent, method=method, params=params)
        for line in self._process.stdout:
            reply = json.loads(line)
            if reply.get("id") == self._sent and "method" not in reply:
                if "error" in reply:
                    raise RuntimeError(f"{method} failed: {reply['error']}")
                return reply["result"]
        raise RuntimeError(f"The server ended before it answered {method}.")

    def initialize(self) -> None:
        me = {"name": "benchmark", "version": "1"}
        self.request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=me)
        self._send(method="notifications/initialized")

    def call(self, tool: str, **arguments: Any) -> str:
        result = self.request("tools/call", name=tool, arguments=arguments)
        text = "".join(part.get("text", "") for part in result["content"])
        if result.get("isError"):
            raise RuntimeError(f"{tool} failed: {text[:500]}")
        return text

    def megabytes(self) -> float:
        """The memory that the server and all its descendants hold now."""
        return sum(resident_megabytes(pid) for pid in _family(self._process.pid))


def resident_megabytes(pid: int, field: str = "VmRSS") -> float:
    with suppress(OSError):
        for line in Path(f"/proc/{pid}/status").read_text().splitlines():
            if line.startswith(f"{field}:"):
                return int(line.split()[1]) / 1024
    return 0


def _family(pid: int) -> list[int]:
    family = [pid]
    for member in family:
        for children in Path(f"/proc/{member}/task").glob("*/children"):
            with suppress(OSError):
                family += map(int, children.read_text().split())
    return family


@contextmanager
def serving(command: Sequence[str | Path], env: dict[str, str]) -> Iterator[Client]:
    """Any MCP server on stdio, initialized. It and its descendants end with the block."""
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, env=env, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
    ) as process:
        try:
            client = Client(process)
            client.initialize()
            yield client
        finally:
            for pid in _family(process.pid):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)


def install() -> tuple[Path, Path]:
    """Serena's command and pyright's. Call it once before any timing."""
    serena = corpus.environment(f"serena-{VERSION}", f"serena-agent=={VERSION}") / "bin/serena"
    pyright = corpus.npm_source("pyright", _PYRIGHT) / "langserver.index.js"
    pyright.chmod(0o755)
    return serena, pyright


@contextmanager
def serena(project: Path, home: Path) -> Iterator[Client]:
    """Serena on a Python project. With a new, empty `home` it starts cold."""
    program, pyright = install()
    (data := home / "project").mkdir(parents=True, exist_ok=True)
    settings = {
        "web_dashboard": False,
        "web_dashboard_open_on_launch": False,
        "gui_log_window": False,
        "agent_interface": "tools",
        "token_count_estimator": "CHAR_COUNT",  # The others download a table or call an API.
        "ls_specific_settings": {"python": {"ls_path": str(pyright)}},
        "project_serena_folder_location": str(data),
        "projects": [],
    }
    # JSON is YAML.
    (home / "serena_config.yml").write_text(json.dumps(settings))
    (data / "project.yml").write_text(
        json.dumps({"project_name": project.name, "language_servers": ["python"]})
    )
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "SERENA_HOME": str(home)}
    options = ["--project", str(project), "--enable-web-dashboard", "false"]
    with serving(
        [program, "start-mcp-server", *options], env | {"SERENA_USAGE_REPORTING": "false"}
    ) as client:
        yield client
