"""What Python's interpreters and package managers need in the sandbox."""

from tar_toolkit.languages import EnvironmentLayout, PackageIndex, SandboxNeeds

VIRTUAL_ENVIRONMENT = EnvironmentLayout(
    markers=("pyvenv.cfg", "conda-meta"),
    program="bin/python",
    packages=("lib", "lib64", "Lib", "include", "share", "pkgs", "ssl"),
    places=(".venv", "venv", ".pixi/envs/default"),
    base=("pyvenv.cfg", "home"),
)

_FILE_HOSTS = ("pip/", r'href="(https://[\w.:-]+)/[^"]*\.whl')
_PIP = PackageIndex(
    program="pip",
    variables=("PIP_TRUSTED_HOST", "PIP_TIMEOUT", "PIP_DEFAULT_TIMEOUT", "PIP_NO_INDEX"),
    index_variables=("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS"),
    path_variables=("PIP_CERT", "PIP_CLIENT_CERT", "REQUESTS_CA_BUNDLE", "PIP_FIND_LINKS"),
    settings_variables=("PIP_CONFIG_FILE",),
    settings_files=(
        *("/etc/pip.conf", "/etc/xdg/pip/pip.conf"),
        *(".config/pip/pip.conf", ".pip/pip.conf"),
    ),
    settings_folders=("/etc/xdg/pip",),
    proxy_variables=("PIP_PROXY",),
    default_hosts=(("-m", "pip", "install", "--help"), r"Index\s+\(default\s+(https://[^\s)]+)"),
    file_hosts=_FILE_HOSTS,
)
_UV = PackageIndex(
    program="uv",
    variables=(
        *("UV_NATIVE_TLS", "UV_SYSTEM_CERTS", "UV_INSECURE_HOST", "UV_HTTP_*"),
        *("UV_OFFLINE", "UV_EXCLUDE_NEWER"),
    ),
    index_variables=("UV_INDEX*", "UV_DEFAULT_INDEX", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS"),
    path_variables=("UV_FIND_LINKS",),
    settings_variables=("UV_CONFIG_FILE",),
    settings_files=("/etc/uv/uv.toml", ".config/uv/uv.toml"),
    settings_folders=("/etc/uv",),
    default_hosts=(
        ("help", "pip", "compile"),
        r"default package index \(by default:\s+<(https://\S+)>",
    ),
    file_hosts=_FILE_HOSTS,
)

NEEDS = SandboxNeeds(
    variables=(
        *("PYENV_VERSION", "PYTHONHASHSEED", "PYTHONUTF8", "PYTHONUSERBASE"),
        *("VIRTUAL_ENV", "DJANGO_SETTINGS_MODULE"),
    ),
    defaults={"PYTHONUSERBASE": "{home}/.local", "UV_PYTHON_DOWNLOADS": "never"},
    homes={"PYENV_ROOT": ".pyenv", "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python"},
    readable=(".local/lib/python3*",),
    hidden=(
        *("/etc/pip.conf", "/etc/xdg/pip", "/etc/uv"),
        *("pip.conf", ".condarc", "condarc", "conda-meta/state"),
    ),
    programs=("python3",),
    installation_markers=("lib*/p*y*3*/os.py",),
    search_path="PYTHONPATH",
    missing_module=r"No module named '(\w+)",
    indexes=(_PIP, _UV),
)
