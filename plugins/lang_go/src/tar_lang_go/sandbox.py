"""What the go command needs in the sandbox."""

import re

from tar_toolkit.languages import PackageIndex, SandboxNeeds

GO_MODULE_MISSING = re.compile(
    r"GOPROXY=off|could not create module cache"
    r"|(/cache/download.*|(\.go:\d+:\d+|@v\S+|\bgo): mkdir .*/cache)"
    r": (read-only file|permission denied)"
)
"""What go says for a module that is not downloaded, with a module cache or without one."""
GO_DOWNLOAD = "A Go module that the project needs is not downloaded. Run: go mod download"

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
    advice={GO_MODULE_MISSING.pattern: GO_DOWNLOAD},
    indexes=(_MODULE_PROXY,),
)
