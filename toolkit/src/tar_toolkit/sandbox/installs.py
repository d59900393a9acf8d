"""Which folders are toolchains.

A repository chooses where its links and its pyvenv.cfg point. So a folder is shown for what it is,
never for being pointed at: only one that has the layout of an installation counts.
"""

import os
from collections.abc import Iterator
from glob import escape, glob
from pathlib import Path

from ..projects import is_python_environment
from ..workspace.tree import read_regular
from .policy import Policy, StrPath, follow, parents, within

SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/sys"),
    *("/nix/store", "/gnu/store", "/snap", "/home/linuxbrew/.linuxbrew"),
)
_SYSTEM_SECRETS = (
    *(
        "/etc/ssh",
        "/etc/ssl/private",
        "/etc/pki/tls/private",
        "/etc/letsencrypt",
        "/etc/environment",
    ),
    *("/etc/pip.conf", "/etc/xdg/pip", "/etc/uv", "/etc/npmrc", "/usr/etc/npmrc"),
    *("/usr/local/etc/npmrc", "/etc/apt/auth.conf", "/etc/apt/auth.conf.d"),
)
MANAGERS = {
    "PYENV_ROOT": ".pyenv",
    "NVM_DIR": ".nvm",
    "VOLTA_HOME": ".volta",
    "ASDF_DATA_DIR": ".asdf",
    "MISE_DATA_DIR": ".local/share/mise",
    "RUSTUP_HOME": ".rustup",
    "COREPACK_HOME": ".cache/node/corepack",
    "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python",
    "PLAYWRIGHT_BROWSERS_PATH": ".cache/ms-playwright",
}
"""The variable that tells each manager of toolchains where it lives, and its default."""
_CREDENTIALS = ("pip.conf", ".condarc", "condarc", "etc/npmrc", ".npmrc", "conda-meta/state")
_PARTS = ("bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg")
_USUAL_PROGRAMS = ("python3", "node", "go")


def managers() -> dict[str, str]:
    home = os.path.expanduser("~")
    found = {name: os.environ.get(name) or f"{home}/{usual}" for name, usual in MANAGERS.items()}
    return {name: folder for name, folder in found.items() if os.path.isdir(folder)}


def venv_config(folder: StrPath) -> dict[str, str]:
    path = Path(folder, "pyvenv.cfg")
    try:
        text = read_regular(path, 1 << 20).decode("utf-8-sig", "replace").replace("\0", "")
    except OSError:
        return {}
    pairs = (line.partition("=") for line in text.splitlines())
    return {key.strip().lower(): value.strip() for key, _, value in pairs}


def holds_home(folder: str) -> bool:
    home = os.path.realpath(Path.home())
    return within(home, folder) or folder == f"{home}/.local"


def show_system(policy: Policy, path: list[str]) -> None:
    """The system, the managers of toolchains, and what is on PATH."""
    home = Path.home()
    for folder in (*SYSTEM, *managers().values()):
        policy.show(folder)
    for cached in (*home.glob(".local/lib/python3*"), home / ".cargo/registry"):
        policy.show(cached)
    for folder in path:
        if folder.endswith(("bin", "/shims")) and os.path.isdir(folder):
            show_installation(policy, folder)
            policy.show(folder)
            for name in _USUAL_PROGRAMS:
                if os.path.islink(program := f"{folder}/{name}"):
                    show_installation(policy, program)
    policy.hide(map(os.path.realpath, _SYSTEM_SECRETS))
    with os.scandir("/etc") as entries:  # What only root or a group may read is a secret too.
        closed = [e.path for e in entries if not e.stat(follow_symlinks=False).st_mode & 0o004]
    policy.hide(path for path in closed if os.access(path, os.R_OK) and os.path.getsize(path))
    for folder in managers().values():
        for pattern in ("versions/*/pip.conf", "versions/*/.condarc", "versions/*/*/etc/npmrc"):
            policy.hide(map(os.path.realpath, glob(f"{escape(folder)}/{pattern}")))


def show_installation(policy: Policy, path: StrPath) -> None:
    """Show the installations that a program or folder is part of, along its chain of links."""
    real, links = follow(path)
    named = (
        os.path.join(follow(os.path.dirname(path))[0], os.path.basename(path)) if links else real
    )
    for step in dict.fromkeys((real, named)):
        for prefix in _prefixes(policy, step):
            _show_prefix(policy, prefix)
            if prefix not in policy.followed and (base := venv_config(prefix).get("home")):
                policy.followed.add(prefix)
                _show_base(policy, base)
                _show_base(policy, f"{prefix}/bin/python")
    if policy.visible(real):
        policy.link(links)


def _show_base(policy: Policy, path: str) -> None:
    real, links = follow(path)
    for prefix in _prefixes(policy, real):
        _show_prefix(policy, prefix)
    if policy.visible(real):
        policy.link(links)


def _prefixes(policy: Policy, path: str) -> Iterator[str]:
    if os.path.islink(path):
        path = os.path.dirname(path)
    if "/node_modules/" in f"{path}/":
        yield f"{path}/".partition("/node_modules/")[0] + "/node_modules"
        return
    for folder in (path, *parents(path))[:5]:
        if os.path.isdir(f"{folder}/bin") and (policy.visible(folder) or _is_prefix(folder)):
            yield folder
            return


def _is_prefix(folder: str) -> bool:
    marks = ("conda-meta", "include/node/node.h", "lib/node_modules/npm", "src/runtime/proc.go")
    return (
        is_python_environment(folder)
        or any(os.path.exists(f"{folder}/{mark}") for mark in marks)
        or bool(glob(f"{escape(folder)}/lib*/p*y*3*/os.py"))
    )


def _show_prefix(policy: Policy, prefix: str) -> None:
    if policy.visible(prefix):
        return
    shared = holds_home(prefix) or os.path.lexists(f"{prefix}/.git")
    if shared or os.path.exists(f"{prefix}/pyvenv.cfg"):  # Some make a venv of a project's folder.
        for part in _PARTS:
            if within(os.path.realpath(f"{prefix}/{part}"), prefix):
                policy.show(f"{prefix}/{part}")
    else:
        policy.show(prefix)
        hide_credentials(policy, prefix)


def hide_credentials(policy: Policy, prefix: str) -> None:
    paths = (f"{prefix}/{name}" for name in _CREDENTIALS)
    policy.hide(path for path in paths if os.path.isfile(path) and os.path.realpath(path) == path)
