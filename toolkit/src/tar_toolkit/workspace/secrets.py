"""The one rule for which files are secret."""

import os
import re
from collections.abc import Iterable
from functools import reduce
from pathlib import Path

from ..languages.folders import is_environment as is_environment
from .patterns import NO_PATTERNS, Patterns
from .withheld import Withheld

_ALWAYS = """
    .env .env.* .env-* .env_* .env~ *.env *.env.local .envrc .envrc.* .envs/ .dev.vars .dev.vars.*
    *.pem *.key *.p8 *.p12 *.pfx *.ppk *.jks *.keystore *.kdbx
    id_rsa* id_dsa* id_ecdsa* id_ed25519* .ssh/ .gnupg/ .aws/ .kube/ **/.docker/config.json
    .netrc _netrc .npmrc .pypirc .pgpass .git-credentials credentials.json secrets.toml
    .dockercfg .s3cfg .vault-token .terraformrc terraform.rc .httr-oauth *.tfrc.json
    application_default_credentials.json *.tfstate *.tfstate.backup *.tfstate.*.backup
"""
# Names that ordinary source has too, such as a Helm template. Git's ignoring one is the evidence.
_IF_SETTINGS = "*secret* *credentials* *service*account* *firebase-adminsdk*"
_SETTINGS = re.compile(  # Which of those count. As globs, these would slow every scan.
    r"(.*[._-])?(secrets?|credentials|service[_-]?account(key)?|firebase-adminsdk)([._-].*)?"
    r"(?<=\.)(ya?ml|json|toml|ini|cfg|conf|properties|xml|txt)"
)
_IF_IGNORED = """
    *.tfvars *.tfvars.json *.pkrvars.hcl *.tfplan tfplan kubeconfig *.kubeconfig kubeconfig.y*ml
    .secret .secrets *.secret *.secrets .vault_pass* .vault-pass* vault_pass*.txt vault.y*ml
    .htpasswd .my.cnf .boto .renviron .sentryclirc .yarnrc.yml local.settings.json
    key.properties keystore.properties *.publishsettings
"""
# Build output has copies of code with these names, so the ignore rule must name the path itself.
_IF_IGNORED_BY_NAME = """
    **/secrets/* **/credentials/* secret secrets credentials auth.json token.json token.pickle
    secret.* secrets.* *.secret.* *.secrets.* *_secrets.* credentials.* secret_token.rb
    local_settings.py wp-config.php .mcp.json **/config/database.yml *.token
    !__pycache__ !*.pyc !*.so !*.o !*.map !*.d.ts !*.egg-info !.ds_store
"""
_COPIES = "*~ *.bak *.backup *.old *.orig *.save .*.swp .*.swo [#]*[#]"
_COPY = re.compile(r"(?is)\.(.+)\.sw[po]|#(.+)#|(.+)(?:~|\.(?:bak|backup|old|orig|save))")
_NEVER = """
    !*.example !*.sample !*.template !*.dist !example.env !sample.env !template.env
    !.env[-_]example !.env[-_]sample !.env[-_]template !id_*.pub !id_*.py !cacert.pem
"""
_MAX_NAME = 255


def _is_venv_named_env(path: str) -> bool:
    return ".env" in os.path.basename(path) and is_environment(path)


class Secrets:
    """Case is ignored, since some file systems ignore it."""

    def __init__(self, root: Path, own_patterns: Iterable[str], state_dir: Path) -> None:
        self._root = root
        self.withheld = Withheld(root, state_dir)
        self.patterns = (  # The last that fits decides.
            NO_PATTERNS.plus("\n".join(_IF_SETTINGS.split()), "if settings")
            .plus("\n".join(_COPIES.split()), "as its original")
            .plus("\n".join(_IF_IGNORED_BY_NAME.split()), "if ignored by name")
            .plus("\n".join(_IF_IGNORED.split()), "if ignored")
            .plus("\n".join([*_ALWAYS.split(), *_NEVER.split(), *own_patterns]).lower())
        )

    def covers(self, relative: str) -> bool:
        """Whether the path, or a folder above it, is secret."""
        patterns, path = self.patterns, str(self._root)
        *folders, last = relative.split("/")
        for name in folders:
            path = f"{path}/{name}"
            if self._is_secret(patterns, path, is_folder=True):
                return True
            patterns = patterns.inside(name.lower())
        return bool(self.among(patterns, path, [last]))

    def among(self, patterns: Patterns, folder: str, names: list[str]) -> list[str]:
        """The secret ones of a folder's entries."""
        found, secret = set(patterns.candidates([name.lower() for name in names])), []
        for name in names if found else ():
            if name.lower() in found:
                path = os.path.join(folder, name)
                if self._is_secret(patterns, path, os.path.isdir(path)):
                    secret.append(name)
        return secret

    def _is_secret(self, patterns: Patterns, path: str, is_folder: bool) -> bool:
        folder, name = os.path.split(path)
        label = patterns.label_of(name.lower(), is_folder)
        if label is None or _is_venv_named_env(path):
            return False
        if not label:
            return True
        copy = _COPY.fullmatch(name[-_MAX_NAME:])
        if copy and self._is_secret(
            patterns, f"{folder}/{copy[1] or copy[2] or copy[3]}", is_folder
        ):
            return True
        if _SETTINGS.fullmatch(name.lower()) and not folder.endswith("/templates"):
            label = "if ignored"
        elif label in ("if settings", "as its original"):
            return False
        relative = os.path.relpath(path, self._root)
        return self.withheld.holds(relative, by_own_name=label == "if ignored by name")

    def patterns_in(self, folder: str) -> Patterns:
        return reduce(Patterns.inside, folder.lower().split("/"), self.patterns)
