"""The commands that check and test a project. They run in the sandbox, in the project's folder."""

from tar_toolkit.checking import CheckCommand, Checkers
from tar_toolkit.runners import Runner

# The output is read as SARIF, or as lines of `path:line:column: message`.
CHECKERS = Checkers(
    CheckCommand(
        name="cc",
        checks=("compile", "types"),
        argv=("cc", "-fsyntax-only", "-I.", "-Iinclude", "-Isrc", "{files}"),
    ),
)


class Tests(Runner):
    # Its results are read from JUnit XML or TAP. With neither, the command counts as one test.
    command = "make test"
