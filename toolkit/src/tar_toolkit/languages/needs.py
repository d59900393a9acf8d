"""What a language pack tells the sandbox. A pack is trusted, like any installed plugin."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

_NOTHING: Mapping[str, str] = MappingProxyType({})


class EnvironmentLayout(NamedTuple):
    """An installed environment that can have any name, and that works only at its own path."""

    markers: tuple[str, ...]
    """A folder with one of these entries is such an environment."""
    program: str
    """Its interpreter, from the environment's folder."""
    packages: tuple[str, ...] = ()
    """The folders in it that only an installer fills. They are not searched for secrets."""
    places: tuple[str, ...] = ()
    """Its usual places in a project, the likeliest first. Direct subfolders are always tried."""
    base: tuple[str, str] | None = None
    """A file of `key = value` lines in it, and the key that names the installation it builds on."""


class PackageIndex(NamedTuple):
    """How a package manager is set up to reach its index, for commands that are given a network."""

    program: str
    """Its name, as a program or as a module that is run with `-m`."""
    variables: tuple[str, ...] = ()
    """The user's environment variables to pass on: names, or patterns with `*`."""
    index_variables: tuple[str, ...] = ()
    """More of those, whose values name hosts that may be reached."""
    path_variables: tuple[str, ...] = ()
    """More of those, whose values name certificates or folders of packages to show."""
    settings_variables: tuple[str, ...] = ()
    """More of those, each of which names a settings file."""
    settings_files: tuple[str, ...] = ()
    """Absolute, or from the home folder. The hosts that they name may be reached."""
    settings_folders: tuple[str, ...] = ()
    """Absolute folders of settings, whose files may name others beside them."""
    host_pattern: str | None = None
    """A regular expression whose group finds a host that the settings name without a URL."""
    prefix: str | None = None
    """What its own variables start with, in lower case. By default, its name and `_`."""
    proxy_variables: tuple[str, ...] = ()
    """Its own variables for a proxy, which are set to the sandbox's."""
    fixed_variables: Mapping[str, str] = _NOTHING
    """Variables to set whatever the user's are."""
    default_hosts: tuple[tuple[str, ...], str] | None = None
    """Arguments that make it print its default index, and a regular expression that finds that."""
    file_hosts: tuple[str, str] | None = None
    """A page of the default index, and a regular expression that finds the hosts of its files."""


class SandboxNeeds(NamedTuple):
    """What a language's programs need in the sandbox."""

    variables: tuple[str, ...] = ()
    """The user's environment variables to pass on: names, or patterns with `*`."""
    defaults: Mapping[str, str] = _NOTHING
    """Variables to set unless they are passed on. `{cache}` stands for the workspace's cache
    folder, which commands can write, and `{home}` for the user's home folder."""
    homes: Mapping[str, str] = _NOTHING
    """Folders of toolchains to show read-only. Each key is the variable that names one, and each
    value its usual place in the home folder."""
    readable: tuple[str, ...] = ()
    """More to show read-only, such as a package cache: glob patterns from the home folder."""
    hidden: tuple[str, ...] = ()
    """Files with credentials. An absolute one is the system's. A relative one is hidden in each
    installation, and in each `versions/*` of `homes`."""
    programs: tuple[str, ...] = ()
    """Programs on PATH that are often links into an installation elsewhere, which is then shown."""
    installation_markers: tuple[str, ...] = ()
    """Glob patterns. A folder with a `bin` folder and one of these is an installation."""
    search_path: str | None = None
    """The variable that lists folders to import from. In a copy, it is pointed at the copy."""
    missing_module: str | None = None
    """A regular expression whose group finds the name in the error for a failed import."""
    advice: Mapping[str, str] = _NOTHING
    """By a regular expression for an error that the sandbox causes, what the user should do."""
    indexes: tuple[PackageIndex, ...] = ()
