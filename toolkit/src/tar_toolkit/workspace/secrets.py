"""The one rule for which files are secret."""

import os
from collections.abc import Iterable
from functools import reduce
from pathlib import Path

from .patterns import NO_PATTERNS, Patterns

_DEFAULTS = """
    .env .env.* .env-* .env_* .env~ *.env *.env.local .envrc .envrc.* .envs/ .dev.vars
    *.pem *.key *.p8 *.p12 *.pfx *.ppk *.jks *.keystore *.kdbx
    id_rsa* id_dsa* id_ecdsa* id_ed25519* .ssh/ .gnupg/ .aws/ .kube/ **/.docker/config.json
    .netrc .npmrc .pypirc .pgpass .git-credentials credentials.json secrets.toml
    *.tfstate *.tfstate.backup
    !*.example !*.sample !*.template !*.dist !example.env !sample.env !template.env
    !.env[-_]example !.env[-_]sample !.env[-_]template !id_*.pub !id_*.py !cacert.pem
"""
INSTALLED = frozenset({"node_modules", "__pycache__"})


def is_environment(folder: str) -> bool:
    return os.path.lexists(f"{folder}/pyvenv.cfg") or os.path.isdir(f"{folder}/conda-meta")


def _is_venv_named_env(path: str) -> bool:
    return ".env" in os.path.basename(path) and is_environment(path)


class Secrets:
    """Case is ignored, since some file systems ignore it."""

    def __init__(self, root: Path, own_patterns: Iterable[str]) -> None:
        self._root = root
        self.patterns = NO_PATTERNS.plus("\n".join([*_DEFAULTS.split(), *own_patterns]).lower())

    def covers(self, relative: str) -> bool:
        """Whether the path, or a folder above it, is secret."""
        patterns, path = self.patterns, str(self._root)
        *folders, last = relative.split("/")
        for name in folders:
            path = f"{path}/{name}"
            if patterns.fits(name.lower(), True) and not _is_venv_named_env(path):
                return True
            patterns = patterns.inside(name.lower())
        return bool(self.among(patterns, path, [last]))

    def among(self, patterns: Patterns, folder: str, names: list[str]) -> list[str]:
        """The secret ones of a folder's entries."""
        found = patterns.candidates([name.lower() for name in names])
        return found and [
            name
            for name in names
            if name.lower() in found
            and patterns.fits(name.lower(), os.path.isdir(f"{folder}/{name}"))
            and not _is_venv_named_env(f"{folder}/{name}")
        ]

    def patterns_in(self, folder: str) -> Patterns:
        return reduce(Patterns.inside, folder.lower().split("/"), self.patterns)
