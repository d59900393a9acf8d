"""What the go command needs in the sandbox."""

from tar_toolkit.languages import PackageIndex, SandboxNeeds

_MODULE_PROXY = PackageIndex(
    program="go",
    variables=("GONOSUMDB", "GONOPROXY", "GOPRIVATE", "GOINSECURE"),
    index_variables=("GOPROXY", "GOSUMDB"),
    settings_files=(".config/go/env",),
    host_pattern=r"^GOSUMDB=(?!off$|https?://)([\w.-]+)",
    default_hosts=(("env", "GOPROXY", "GOSUMDB"), r"(?m)^(?:https://)?[\w-]+\.[\w.-]+"),
)

NEEDS = SandboxNeeds(
    variables=("GOROOT", "GOFLAGS", "GOEXPERIMENT", "GOOS", "GOARCH", "CGO_*"),
    defaults={
        "GOCACHE": "{cache}/go-build",
        "GOTOOLCHAIN": "local",
        "GO_TELEMETRY_CHILD": "2",  # Or go leaves a process behind that goes on writing to HOME.
    },
    programs=("go",),
    installation_markers=("src/runtime/proc.go",),
    indexes=(_MODULE_PROXY,),
)
