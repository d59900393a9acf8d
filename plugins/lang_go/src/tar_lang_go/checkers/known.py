"""The checkers that Go projects choose."""

from dataclasses import replace

from tar_toolkit.checking import KnownChecker

_SOURCES = (".go",)
_RULE_LAST = (
    r"(?P<path>[^\s:]+):(?P<line>\d+)(?::(?P<column>\d+))?: (?P<message>.*) \((?P<code>\w+)\)$"
)
_GOFMT = KnownChecker(
    name="gofmt",
    command="gofmt",
    check="lint",
    suffixes=_SOURCES,
    per_file=True,
    formats=True,
    arguments=".",
    hooks={"go-fmt": ""},
    leading="-l",
    dropped="-[ldw]",
    rewrites=r"-w\b",
    lists=True,
    line=r"(?P<path>[^:]+\.go)$",
)
KNOWN = (
    KnownChecker(
        name="go vet",
        command="go vet",
        check="lint",
        suffixes=_SOURCES,
        arguments="./...",
        dropped="-json|-v|-x",
    ),
    KnownChecker(
        name="staticcheck",
        command="staticcheck",
        check="lint",
        suffixes=_SOURCES,
        settings=("staticcheck.conf",),
        arguments="./...",
        actions=("dominikh/staticcheck-action",),
        dropped="-f",
        valued="-f",
        stops_at="compile",
        cache_variable="STATICCHECK_CACHE",
        line=_RULE_LAST,
    ),
    KnownChecker(
        name="golangci-lint",
        command="golangci-lint run",
        check="lint",
        suffixes=_SOURCES,
        settings=tuple(f".golangci.{kind}" for kind in ("yml", "yaml", "toml", "json")),
        hooks={"golangci-lint": "", "golangci-lint-full": ""},
        actions=("golangci/golangci-lint-action",),
        leading="--max-same-issues=0 --max-issues-per-linter=0 --allow-parallel-runners",
        dropped=r"--(fix|out-format|new[\w-]*)",
        valued=r"--(out-format|new-from-[\w-]+)",
        rewrites="--fix",
        stops_at="typecheck",
        cache_variable="GOLANGCI_LINT_CACHE",
        line=_RULE_LAST,
    ),
    _GOFMT,
    replace(_GOFMT, name="gofumpt", command="gofumpt", hooks={"go-fumpt": ""}),
    replace(_GOFMT, name="goimports", command="goimports", hooks={"go-imports": ""}),
)
