"""The Landlock back end's rules for files."""

import os
import stat
import struct

from .linux import call, pin

_CREATE, _ADD_RULE, _RESTRICT = 444, 445, 446
_EXECUTE, _WRITE_FILE, _READ_FILE, _LIST, _TRUNCATE = 1, 2, 4, 8, 1 << 14
_MAKE_DEVICES = 1 << 6 | 1 << 11
_HANDLED = (1 << 15) - 1
_ON_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_RIGHTS = {"read": _EXECUTE | _READ_FILE | _LIST, "write": _HANDLED & ~_MAKE_DEVICES, "hide": 0}
_SCOPES = 3  # Signals and abstract Unix sockets stay inside.
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx")


def restrict(rules: list[tuple[str, str, str]]) -> None:
    version = call("syscall", _CREATE, None, 0, 1, doing="the kernel offers no Landlock")
    if version < 3:  # Before that, any file could be truncated.
        raise OSError("Landlock is too old here: it needs Linux 6.2")
    attributes = struct.pack("3Q", _HANDLED, 0, _SCOPES if version >= 6 else 0)
    ruleset = call("syscall", _CREATE, attributes, len(attributes), 0)
    wanted = {path: _RIGHTS[access] for access, path, _ in rules if access != "link"}
    wanted |= {f"/dev/{name}": _RIGHTS["write"] for name in _DEVICES}
    wanted |= {"/proc": _RIGHTS["read"]}
    for path, rights in wanted.items():
        if rights:
            lesser = [p for p, r in wanted.items() if rights & ~r and p.startswith(f"{path}/")]
            _grant_around(ruleset, path, rights, lesser)
    call("syscall", _RESTRICT, ruleset, 0, doing="landlock_restrict_self")
    os.close(ruleset)


def is_writable(rules: list[tuple[str, str, str]], path: str) -> bool:
    """The rules name folders before their contents, so the last that fits decides."""
    fitting = [access for access, top, _ in rules if f"{path}/".startswith(f"{top}/")]
    return fitting[-1:] == ["write"]


def _grant_around(ruleset: int, path: str, rights: int, lesser: list[str]) -> None:
    """Rights only add up. So a folder with an exception in it is granted entry by entry."""
    if not lesser:
        _grant(ruleset, path, rights)
    elif path not in lesser:
        _grant(ruleset, path, rights & _LIST)
        try:
            names = os.listdir(path)
        except OSError:
            return
        for name in names:
            entry = f"{path}/{name}"
            below = [p for p in lesser if p == entry or p.startswith(f"{entry}/")]
            _grant_around(ruleset, entry, rights, below)


def _grant(ruleset: int, path: str, rights: int) -> None:
    if (fd := pin(path)) is None:
        return
    mode = os.fstat(fd).st_mode
    rights &= _HANDLED if stat.S_ISDIR(mode) else _ON_FILES
    if rights:
        call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, fd), 0, doing=path)
    os.close(fd)
