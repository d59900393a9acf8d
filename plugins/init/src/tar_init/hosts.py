"""The coding agents: how to tell that one is in use, and what its files need."""

import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import tomli

from . import jsonc
from .edits import Edit, with_lines
from .gates import AT_A_STOP
from .repository import Repository

_STOP_SECONDS = 600
_CALL_SECONDS = 900
# Starting tarloop would delay every call, so the shell first looks for a linked worktree.
_NAME_WORKTREE = 'test ! -f "$(git rev-parse --show-toplevel)/.git" || tarloop mcp --hook'
# With `required = true` instead, Codex would not start for someone who lacks tarloop.
_CODEX_WAITS = """\
# By default, the first turn goes without a server that takes over a second to start.
mcp_optional_startup_grace_ms = 10000

"""


@dataclass(frozen=True)
class Host:
    name: str
    """As `--host` and `tarloop verify --hook` take it."""
    program: str
    signs: tuple[str, ...]
    """The files and folders which show that a project's people use it."""
    edits: Callable[[Repository, list[str]], Iterator[Edit]]
    """Takes the repository, and the arguments of the server's command."""
    advice: str
    """What only the user can do."""

    def is_in_use(self, repository: Repository) -> bool:
        """Whether it is installed here, or the project has files for it."""
        paths = (repository.workspace / name for name in self.signs)
        return bool(shutil.which(self.program)) or any(path.exists() for path in paths)


def _claude_code(repository: Repository, arguments: list[str]) -> Iterator[Edit]:
    def hooks(text: str, like: str = "") -> str:
        text = _with_verify_hooks(
            text, "claude-code", "UserPromptSubmit", "Stop", _STOP_SECONDS, like
        )
        hook = {"type": "command", "command": _NAME_WORKTREE}
        return _with_hook(text, "PreToolUse", "mcp --hook", hook, matcher="mcp__tarloop__.*")

    def same_hooks(text: str) -> str:
        return hooks(text, like=shared.changed(shared.read()).removeprefix("\ufeff"))

    folder = repository.workspace / ".claude"
    server = {"command": "tarloop", "args": arguments, "alwaysLoad": True}
    with_server = partial(jsonc.set_default, path=("mcpServers", "tarloop"), value=server)
    yield Edit(repository.workspace / ".mcp.json", "the tools, for Claude Code", with_server)
    yield (shared := Edit(folder / "settings.json", "Claude Code's hooks", hooks))
    # Started in a subfolder, it reads only this one. A command that is in both runs once.
    local = folder / "settings.local.json"
    if not repository.ignores(local):
        ignoring = partial(with_lines, lines=f"/{local.name}\n")
        yield Edit(folder / ".gitignore", "keeps your own settings out of commits", ignoring)
    yield Edit(local, "the same hooks, for when you start it in a subfolder", same_hooks)


def _codex(repository: Repository, arguments: list[str]) -> Iterator[Edit]:
    def server(text: str) -> str:
        servers = (old := tomli.loads(text)).get("mcp_servers", {})
        if isinstance(servers, dict) and "tarloop" in servers:
            return text
        table = (
            f'[mcp_servers.tarloop]\ncommand = "tarloop"\nargs = {json.dumps(arguments)}\n'
            f"tool_timeout_sec = {_CALL_SECONDS}\n"
        )
        new = with_lines(text, "\n" * bool(text) + table)
        if "mcp_optional_startup_grace_ms" not in old:  # A schema's line must stay the first.
            new = with_lines(new, _CODEX_WAITS, new.index("\n") + 1 if new[:2] == "#:" else 0)
        try:
            tomli.loads(new)
        except tomli.TOMLDecodeError:
            raise ValueError("its mcp_servers is no table with a heading") from None
        return new

    def hooks(text: str) -> str:
        if "verify --hook" in config.read():  # Codex takes hooks from there too.
            return text
        return _with_verify_hooks(text, "codex", "UserPromptSubmit", "Stop", _STOP_SECONDS)

    folder = repository.workspace / ".codex"
    yield (config := Edit(folder / "config.toml", "the tools, for Codex", server))
    yield Edit(folder / "hooks.json", "Codex's hooks", hooks)


def _gemini(repository: Repository, arguments: list[str]) -> Iterator[Edit]:
    def settings(text: str) -> str:  # Its times are in milliseconds.
        server = {"command": "tarloop", "args": arguments, "timeout": _CALL_SECONDS * 1000}
        text = jsonc.set_default(text, ("mcpServers", "tarloop"), server)
        return _with_verify_hooks(text, "gemini", "BeforeAgent", "AfterAgent", _STOP_SECONDS * 1000)

    path = repository.workspace / ".gemini/settings.json"
    yield Edit(path, "the tools and hooks, for Gemini CLI", settings)


def _cursor(repository: Repository, arguments: list[str]) -> Iterator[Edit]:
    def hooks(text: str) -> str:  # Its lists hold hooks, and not groups of them.
        text = jsonc.set_default(text, ("version",), 1)
        hook = {"command": f"tarloop verify --hook cursor {AT_A_STOP}", "timeout": _STOP_SECONDS}
        for event in ("stop", "beforeSubmitPrompt"):
            if "verify --hook" not in json.dumps(jsonc.get(text, ("hooks", event))):
                text = jsonc.append(text, ("hooks", event), hook)
        return text

    folder = repository.workspace / ".cursor"
    words = [*arguments, "-C", "${workspaceFolder}"]
    server = {"type": "stdio", "command": "tarloop", "args": words}
    with_server = partial(jsonc.set_default, path=("mcpServers", "tarloop"), value=server)
    yield Edit(folder / "mcp.json", "the tools, for Cursor", with_server)
    yield Edit(folder / "hooks.json", "Cursor's hooks", hooks)


def _opencode(repository: Repository, arguments: list[str]) -> Iterator[Edit]:
    commented = repository.workspace / "opencode.jsonc"
    server = {"type": "local", "command": ["tarloop", *arguments]}
    yield Edit(
        commented if commented.exists() else commented.with_suffix(".json"),
        "the tools, for opencode",
        partial(jsonc.set_default, path=("mcp", "tarloop"), value=server),
    )


def _with_verify_hooks(
    text: str, host: str, prompt: str, stop: str, timeout: int, like: str = ""
) -> str:
    """Run one command at each stop, and at each prompt, where it notes that a turn starts.

    It is the one that the text already has for stops, or else that of the settings in `like`.
    """
    sign, command = "--hook ", f"tarloop verify --hook {host} {AT_A_STOP}"
    command = _command_with(text, stop, sign) or _command_with(like, stop, sign) or command
    text = _with_hook(text, stop, sign, {"type": "command", "command": command, "timeout": timeout})
    return _with_hook(text, prompt, sign, {"type": "command", "command": command})


def _with_hook(text: str, event: str, sign: str, hook: object, **group: str) -> str:
    if _command_with(text, event, sign):
        return text
    return jsonc.append(text, ("hooks", event), {**group, "hooks": [hook]})


def _command_with(text: str, event: str, sign: str) -> str | None:
    """Our command among an event's hooks, however the user has changed it since."""
    try:
        groups = jsonc.get(text, ("hooks", event)) or []
        commands = [hook.get("command", "") for one in groups for hook in one.get("hooks", [])]
        return next((one for one in commands if "tarloop" in one and sign in one), None)
    except AttributeError, TypeError:
        raise ValueError(f"{event!r} is not a list of groups of hooks") from None


HOSTS: Sequence[Host] = (
    Host(
        "claude-code",
        "claude",
        (".claude", "CLAUDE.md"),
        _claude_code,
        "Claude Code: trust the folder, and approve the server `tarloop` when it asks.",
    ),
    Host(
        "codex",
        "codex",
        (".codex",),
        _codex,
        "Codex: trust the project, and then both hooks in /hooks. Until you do, it skips them, "
        "and `codex exec` says nothing of that.",
    ),
    Host(
        "cursor",
        "cursor",
        (".cursor", ".cursorrules"),
        _cursor,
        "Cursor: trust the workspace, and turn the server `tarloop` on in its settings.",
    ),
    Host(
        "gemini",
        "gemini",
        (".gemini", "GEMINI.md"),
        _gemini,
        "Gemini CLI: trust the folder, and start it there. In a subfolder it reads none of this.",
    ),
    Host(
        "opencode",
        "opencode",
        (".opencode", "opencode.json", "opencode.jsonc"),
        _opencode,
        "opencode: it has no stop hook, so its work is judged when it is committed.",
    ),
)
