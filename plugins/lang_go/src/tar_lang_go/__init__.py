"""The language pack for Go. Every command imports this module."""

from tar_toolkit.languages import Language

GO = Language(
    name="go",
    title="Go",
    suffixes=(".go",),
    manifests=("go.mod",),
    tests=("*_test.go",),
    toolchain="tar_lang_go.toolchain:find_go",
)
