"""Drives the real coding agents in a project that only `tarloop init` has set up. CI does not.

    npm install --prefix DIR @anthropic-ai/claude-code @openai/codex @google/gemini-cli opencode-ai
    python plugins/init/tests/hosts/run.py DIR [WORD...]

Words choose the cases whose names hold them. Each agent gets a scripted model, a scratch HOME and a
dummy key, in a network namespace that has only the loopback. It needs `unshare` and `ip`.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from mock_model import MockModel

RIGHT = "def double(n):\n    return n * 2\n"
PROJECT = {
    "pyproject.toml": '[project]\nname = "calc"\nversion = "1"\n',
    "calc.py": RIGHT,
    "tests/__init__.py": "",
    "tests/test_calc.py": "import unittest\n\nfrom calc import double\n\n\n"
    "class Double(unittest.TestCase):\n    def test_it(self):\n"
    "        self.assertEqual(double(4), 8)\n",
}
# What a user answers at a terminal is given as flags here, or by `write_user_settings`.
COMMANDS = {
    "claude-code": "claude --allowedTools=mcp__tarloop,EnterWorktree,Agent -p",
    "codex": "codex exec --dangerously-bypass-hook-trust",
    "gemini": "gemini --model=gemini-2.5-pro --allowed-tools=mcp_tarloop_verify -p",
    "opencode": "opencode run",
}
VERIFY = {
    "claude-code": "mcp__tarloop__verify",
    "codex": "mcp__tarloop.verify",
    "gemini": "mcp_tarloop_verify",
    "opencode": "tarloop_verify",
}
CASES = [
    *((host, place) for host in COMMANDS for place in ("top", "worktree")),
    *((host, "subfolder") for host in COMMANDS if host != "gemini"),  # It reads no settings there.
    *(("claude-code", place) for place in ("flag", "entered", "subagent")),
]


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))


def write_user_settings(home, scratch, url):
    """Only the model's address, the trust in the project, and no calls home."""
    codex = f"""
        model = "mock"
        model_provider = "mock"
        check_for_update_on_startup = false
        analytics.enabled = false
        features.plugins = false
        model_providers.mock = {{ name = "mock", base_url = "{url}/v1", env_key = "MOCK_KEY" }}
        projects."{scratch}/project".trust_level = "trusted"
    """
    gemini = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False},
    }
    provider = {"npm": "@ai-sdk/anthropic", "models": {"mock": {}}}
    provider["options"] = {"baseURL": f"{url}/v1", "apiKey": "dummy"}
    files = {
        ".codex/config.toml": codex,
        ".gemini/settings.json": gemini,
        ".gemini/trustedFolders.json": {str(scratch): "TRUST_FOLDER"},
        ".config/opencode/opencode.json": {"model": "mock/mock", "provider": {"mock": provider}},
    }
    write(home, files)


class Case:
    def __init__(self, host, place, scratch, hosts_folder):
        self.host, self.place, self.scratch = host, place, scratch
        self.main = self.tree = scratch / "project"
        self.seen = {}
        self.model = MockModel(self.script())
        programs = [hosts_folder / "node_modules/.bin", Path(sys.executable).parent]
        self.env = {
            "PATH": os.pathsep.join([*map(str, programs), os.environ["PATH"]]),
            "HOME": str(scratch / "home"),
            **dict.fromkeys(("ANTHROPIC_API_KEY", "GEMINI_API_KEY", "MOCK_KEY"), "dummy"),
            **dict.fromkeys(("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"), self.model.url),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
        }

    def sh(self, line, folder):
        return subprocess.run(
            ["timeout", "240", "sh", "-ec", line],
            cwd=folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=True,
        ).stdout

    def script(self):
        """The model breaks a test, asks our tool, commits, and says that it is done."""
        if self.place == "entered":
            yield "EnterWorktree", {"name": "work"}
        if self.place == "subagent":
            task = {"description": "Edit", "prompt": "Edit.", "run_in_background": False}
            yield "Agent", task | {"isolation": "worktree"}
        if self.place in ("flag", "entered", "subagent"):
            (self.tree,) = (self.main / ".claude/worktrees").iterdir()
        write(self.tree, {"calc.py": RIGHT.replace("2", "3")})
        self.seen["tool"] = yield VERIFY[self.host], {}
        if self.host == "opencode" or self.place == "subagent":  # These have no stop hook.
            return
        self.sh("git commit --no-verify -am Triple", self.tree)
        self.seen["hook"] = yield "Done."
        write(self.tree, {"calc.py": RIGHT})

    def run(self):
        """Return what went wrong, if anything."""
        write(self.main, PROJECT)
        write_user_settings(self.scratch / "home", self.scratch, self.model.url)
        identity = "git config user.name Test; git config user.email test@example.com"
        self.sh(f"git init; {identity}; git add .; git commit -m Start", self.main)
        self.sh(f"tarloop init --yes --host {self.host}; git add .; git commit -m Init", self.main)
        if self.place == "worktree":
            self.sh("git worktree add ../other", self.main)
            self.tree = self.scratch / "other"
        folder = self.tree / ("tests" if self.place == "subfolder" else ".")
        command = f"{COMMANDS[self.host]} Go" + " --worktree work" * (self.place == "flag")
        began = time.monotonic()
        self.output = self.sh(command, folder)
        self.seconds = time.monotonic() - began
        has_hook = self.host != "opencode" and self.place != "subagent"
        for who in ("tool", "hook")[: 1 + has_hook]:
            said = self.seen.get(who, "nothing")
            if "failed: 1 test failed" not in said or "12 != 8" not in said:
                return f"from the {who}, the model heard: {said[:1000]}\n{self.output}"
        if has_hook and self.seen["hook"].count("tarloop: failed") > 2:
            return f"the hook ran twice: {self.seen['hook']}"
        if "tarloop checks code" not in json.dumps(self.model.requests):
            return "the model never saw the server's instructions"
        if self.tree != self.main and self.sh("git status --porcelain -uno", self.main):
            return "the main checkout changed"
        return None


def main(hosts_folder, *words):
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        inside = ["sh", "-ec", 'ip link set lo up; exec "$@"', "sh", sys.executable, *sys.argv]
        user = ["--map-root-user"] * (os.geteuid() != 0)
        os.execvp("unshare", ["unshare", "--net", *user, *inside])
    failures = 0
    for host, place in CASES:
        if all(word in f"{host} {place}" for word in words):
            with tempfile.TemporaryDirectory() as scratch:
                case = Case(host, place, Path(scratch).resolve(), Path(hosts_folder).resolve())
                try:
                    problem = case.run()
                except subprocess.CalledProcessError as error:
                    problem = f"{error}\n{error.stdout}"
                case.model.shutdown()
                version = case.sh(f"{COMMANDS[host].split()[0]} --version 2>/dev/null", scratch)
            result = f"FAILED: {problem}" if problem else f"ok, {case.seconds:.0f} s"
            print(f"{host} ({version.strip()}), {place}: {result}", flush=True)
            failures += bool(problem)
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
