"""The language pack for Go. Every command imports this module."""

from tar_toolkit.languages import Language

from .sandbox import NEEDS

GO = Language(
    name="go",
    title="Go",
    suffixes=(".go",),
    manifests=("go.mod",),
    test_settings=("go.work",),
    tests=("*_test.go",),
    toolchain_settings=("modcache",),
    sandbox=NEEDS,
    conventions="tar_lang_go.conventions:GoConventions",
    tasks="tar_lang_go.tasks:GoTasks",
    toolchain="tar_lang_go.toolchain:find_go",
    runner="tar_lang_go.runner:GoRunner",
    syntax="tar_lang_go.syntax:SYNTAX",
    packages="tar_lang_go.packages:GoModules",
    docs="tar_lang_go.docs:GoDocs",
    checkers="tar_lang_go.checkers:CHECKERS",
)
