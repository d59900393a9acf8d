"""What Node and npm need in the sandbox."""

from tar_toolkit.languages import PackageIndex, SandboxNeeds

_SYSTEM_SETTINGS = ("/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc")
_NPM = PackageIndex(
    program="npm",
    variables=("npm_config_*proxy", "NPM_CONFIG_*PROXY"),
    index_variables=("NPM_CONFIG_*REGISTRY", "npm_config_*registry", "COREPACK_NPM_REGISTRY"),
    path_variables=("NODE_EXTRA_CA_CERTS", "NPM_CONFIG_CAFILE", "npm_config_cafile"),
    settings_variables=("NPM_CONFIG_USERCONFIG", "npm_config_userconfig"),
    settings_files=(*_SYSTEM_SETTINGS, ".npmrc"),
    prefix="npm_config_",
    proxy_variables=("npm_config_proxy", "npm_config_https_proxy"),
    fixed_variables={"npm_config_noproxy": "none.invalid"},
    default_hosts=(("config", "get", "registry"), r"https://\S+"),
)

NEEDS = SandboxNeeds(
    variables=("NODE_ENV",),
    homes={
        "NVM_DIR": ".nvm",
        "VOLTA_HOME": ".volta",
        "PNPM_HOME": ".local/share/pnpm",
        "COREPACK_HOME": ".cache/node/corepack",
    },
    hidden=(*_SYSTEM_SETTINGS, "etc/npmrc", ".npmrc"),
    programs=("node",),
    installation_markers=("include/node/node.h", "lib/node_modules/npm"),
    indexes=(_NPM,),
)
