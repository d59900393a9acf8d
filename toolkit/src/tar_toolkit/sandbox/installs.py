"""Which folders are toolchains.

A repository chooses where its links and its environments point. So a folder is shown for what it
is, never for being pointed at: only one that has the layout of an installation counts.
"""

import os
import re
from collections.abc import Iterator
from glob import escape, glob
from pathlib import Path

from ..languages import installed
from ..languages.folders import base_of, folder_names, is_package_folder, layout_of
from .policy import Policy, StrPath, follow, parents, within

SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/sys"),
    *("/nix/store", "/gnu/store", "/snap", "/home/linuxbrew/.linuxbrew"),
)
_SYSTEM_SECRETS = (
    *("/etc/ssh", "/etc/ssl/private", "/etc/pki/tls/private", "/etc/letsencrypt"),
    *("/etc/environment", "/etc/apt/auth.conf", "/etc/apt/auth.conf.d"),
)
_HOMES = {
    "ASDF_DATA_DIR": ".asdf",
    "MISE_DATA_DIR": ".local/share/mise",
    "PLAYWRIGHT_BROWSERS_PATH": ".cache/ms-playwright",
}
"""Folders of toolchains for any language, as in `SandboxNeeds.homes`."""
_BUILD_PROGRAMS = (
    *("cc", "c++", "gcc", "g++", "clang", "clang++", "ld"),
    *("make", "cmake", "ctest", "ninja", "java", "mvn", "gradle"),
)
"""Programs that builds in any language call, as in `SandboxNeeds.programs`."""
_BUILD_MARKERS = (
    *("conda-meta", "lib*/gcc", "lib/clang", "share/cmake*/Modules"),
    *("lib/jrt-fs.jar", "lib/maven-core-*.jar", "lib/gradle-launcher-*.jar"),
)
"""What their installations hold, as in `SandboxNeeds.installation_markers`."""
_WRAPPER = re.compile(rb"""\A#!.*?^\s*exec\s+["']?(/[^\s"'\0]+)""", re.DOTALL | re.MULTILINE)
_WRAPPER_BYTES = 2048
_PARTS = ("bin", "lib", "lib64", "libexec", "include")


def managers() -> dict[str, str]:
    """The folders of toolchain managers that exist, by the variable that names each."""
    home = os.path.expanduser("~")
    known = _HOMES | {k: v for pack in installed() for k, v in pack.sandbox.homes.items()}
    found = {name: os.environ.get(name) or f"{home}/{usual}" for name, usual in known.items()}
    return {name: folder for name, folder in found.items() if os.path.isdir(folder)}


def _credentials(absolute: bool) -> list[str]:
    hidden = (name for pack in installed() for name in pack.sandbox.hidden)
    return [name for name in hidden if os.path.isabs(name) == absolute]


def holds_home(folder: str) -> bool:
    home = os.path.realpath(Path.home())
    return within(home, folder) or folder == f"{home}/.local"


def show_system(policy: Policy, path: list[str]) -> None:
    """The system, the managers of toolchains, and what is on PATH."""
    home = Path.home()
    for folder in (*SYSTEM, *managers().values()):
        policy.show(folder)
    for pattern in (one for pack in installed() for one in pack.sandbox.readable):
        for cached in home.glob(pattern):
            policy.show(cached)
    programs = [*_BUILD_PROGRAMS, *(name for pack in installed() for name in pack.sandbox.programs)]
    for folder in path:
        if folder.endswith(("bin", "/shims")) and os.path.isdir(folder):
            show_installation(policy, folder)
            policy.show(folder)
            for name in programs:
                if os.path.islink(program := f"{folder}/{name}"):
                    show_installation(policy, program)
                if wrapped := _wrapped_program(program):
                    show_installation(policy, wrapped)
    policy.hide(map(os.path.realpath, (*_SYSTEM_SECRETS, *_credentials(absolute=True))))
    with os.scandir("/etc") as entries:  # What only root or a group may read is a secret too.
        closed = [e.path for e in entries if not e.stat(follow_symlinks=False).st_mode & 0o004]
    policy.hide(path for path in closed if os.access(path, os.R_OK) and os.path.getsize(path))
    for folder in managers().values():
        for version in glob(f"{escape(folder)}/versions/*"):
            for prefix in (version, *glob(f"{escape(version)}/v*")):
                policy.hide(os.path.realpath(f"{prefix}/{n}") for n in _credentials(absolute=False))


def _wrapped_program(path: str) -> str | None:
    """The program that a wrapper script hands over to with `exec`, if `path` is such a script."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return None
    with open(path, "rb") as file:
        found = _WRAPPER.match(file.read(_WRAPPER_BYTES))
    return os.fsdecode(found[1]) if found else None


def show_installation(policy: Policy, path: StrPath) -> None:
    """Show the installations that a program or folder is part of, along its chain of links."""
    real, links = follow(path)
    named = (
        os.path.join(follow(os.path.dirname(path))[0], os.path.basename(path)) if links else real
    )
    for step in dict.fromkeys((real, named)):
        for prefix in _prefixes(policy, step):
            _show_prefix(policy, prefix)
            if prefix not in policy.followed and (base := base_of(prefix)):
                policy.followed.add(prefix)
                _show_base(policy, base)
                if layout := layout_of(prefix):
                    _show_base(policy, f"{prefix}/{layout.program}")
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
    if outermost := [folder for folder in (path, *parents(path)) if is_package_folder(folder)][-1:]:
        yield outermost[0]
        return
    for folder in (path, *parents(path))[:5]:
        if os.path.isdir(f"{folder}/bin") and (policy.visible(folder) or _is_prefix(folder)):
            yield folder
            return


def _is_prefix(folder: str) -> bool:
    markers = [one for pack in installed() for one in pack.sandbox.installation_markers]
    markers += _BUILD_MARKERS
    return bool(layout_of(folder)) or any(glob(f"{escape(folder)}/{one}") for one in markers)


def _show_prefix(policy: Policy, prefix: str) -> None:
    if policy.visible(prefix):
        return
    shared = holds_home(prefix) or os.path.lexists(f"{prefix}/.git")
    if shared or base_of(prefix) is not None:  # Some make an environment of a project's folder.
        files = (layout.base[0] for layout in folder_names().layouts if layout.base)
        for part in (*_PARTS, *files):
            if within(os.path.realpath(f"{prefix}/{part}"), prefix):
                policy.show(f"{prefix}/{part}")
    else:
        policy.show(prefix)
        hide_credentials(policy, prefix)


def hide_credentials(policy: Policy, prefix: str) -> None:
    paths = (f"{prefix}/{name}" for name in _credentials(absolute=False))
    policy.hide(path for path in paths if os.path.isfile(path) and os.path.realpath(path) == path)
