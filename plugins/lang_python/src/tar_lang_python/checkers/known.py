"""The checkers that Python projects choose."""

import json
from collections.abc import Iterator
from dataclasses import replace

from tar_toolkit.checking import KnownChecker, ReportedProblem

_SOURCES = (".py", ".pyi")
_OPTIONS = r"( -\S+( [^-\s]\S*)?){0,12}(?<!-group)(?<!--with)(?<!--extra)(?<!--from)"
_MODULE = r"python[\d.]*( -[A-Za-z]+)* -[A-Za-z]?m"
LAUNCHERS = (
    rf"(uvx|(uv|uv tool|poetry|pdm|pipenv|pipx|hatch|pixi|rye) run){_OPTIONS}( {_MODULE})?"
    rf"|{_MODULE}"
)


def _ruff(output: str) -> Iterator[ReportedProblem]:
    for item in json.loads(output):
        place = item["location"] or {}
        what = item["code"] or "invalid-syntax", item["message"]
        line, column = place.get("row", 1), place.get("column", 1)
        yield ReportedProblem(item["filename"], line, column, "error", *what)


def _pyright(output: str) -> Iterator[ReportedProblem]:
    for item in json.loads(output[output.index("{") :])["generalDiagnostics"]:
        if item["severity"] != "information":
            start = item.get("range", {}).get("start", {})
            place = start.get("line", 0) + 1, start.get("character", 0) + 1
            what = item["severity"], item.get("rule", ""), item["message"]
            yield ReportedProblem(item["file"], *place, *what)


_PYRIGHT = KnownChecker(
    name="pyright",
    command="pyright",
    check="types",
    suffixes=_SOURCES,
    settings=("pyrightconfig.json", "pyproject.toml [tool.pyright"),
    hooks={"pyright": ""},
    hook_takes_files=True,
    actions=("jakebailey/pyright-action",),
    trailing="--outputjson",
    dropped="--outputjson|--verbose|--stats",
    no_check=r"--(verifytypes|createstub)|(^| )-w\b",
    read=_pyright,
)
KNOWN = (
    KnownChecker(
        name="mypy",
        command="mypy",
        check="types",
        suffixes=_SOURCES,
        settings=("mypy.ini", ".mypy.ini", "pyproject.toml [tool.mypy", "setup.cfg [mypy"),
        hooks={"mypy": "--ignore-missing-imports --scripts-are-modules"},
        trailing="--no-pretty --show-column-numbers --show-error-codes --cache-dir={cache}",
        hook_takes_files=True,
        dropped=r"--(install-types|non-interactive|output|junit-xml|[\w-]+-report)|-O",
        valued=r"--(output|junit-xml|[\w-]+-report)|-O",
        stops_at="syntax",
    ),
    _PYRIGHT,
    replace(
        _PYRIGHT,
        name="basedpyright",
        command="basedpyright",
        settings=("pyproject.toml [tool.basedpyright",),
        hooks={"basedpyright": ""},
        actions=(),
    ),
    KnownChecker(
        name="ty",
        command="ty check",
        check="types",
        suffixes=_SOURCES,
        settings=("ty.toml", "pyproject.toml [tool.ty]", "pyproject.toml [tool.ty."),
        hooks={"ty": ""},
        trailing="--output-format=concise",
        dropped="--output-format|--add-ignore|--fix",
        valued="--output-format",
        no_check=r"--exit-zero($| )",
        may_stand_in=True,
    ),
    KnownChecker(
        name="pyrefly",
        command="pyrefly check",
        check="types",
        suffixes=_SOURCES,
        settings=("pyrefly.toml", "pyproject.toml [tool.pyrefly"),
        trailing="--output-format=min-text",
        dropped="--output-format|--suppress-errors|--remove-unused-ignores",
        valued="--output-format",
        line=r"ERROR (?P<path>[^:]+):(?P<line>\d+):(?P<column>\d+)\S* (?P<message>.*?)"
        r"(?: \[(?P<code>[\w-]+)\])?$",
    ),
    KnownChecker(
        name="ruff",
        command="ruff check",
        check="lint",
        suffixes=_SOURCES,
        per_file=True,
        settings=("ruff.toml", ".ruff.toml", "pyproject.toml [tool.ruff"),
        arguments=".",
        hooks={"ruff": "", "ruff-check": ""},
        actions=("astral-sh/ruff-action", "chartboost/ruff-action"),
        trailing="--no-fix --no-fix-only --no-cache --output-format=json",
        with_files="--force-exclude",
        dropped=r"--(no-)?(fix|fix-only|cache|show-fixes|show-source)|--(output-)?format|--diff"
        r"|--exit-non-zero-on-fix|--statistics|--output-file|--cache-dir|-[no]",
        valued=r"--(output-format|format|output-file|cache-dir|config|(extend-)?exclude)|-o",
        rewrites=r"--fix\b(?!.*--exit-non-zero)",
        no_check=r"--(exit-zero|add-noqa|show-files|show-settings)|^format\b",
        may_stand_in=True,
        read=_ruff,
    ),
    KnownChecker(
        name="ruff format",
        command="ruff format",
        check="lint",
        suffixes=_SOURCES,
        per_file=True,
        formats=True,
        settings=("pyproject.toml [tool.ruff.format", "ruff.toml [format", ".ruff.toml [format"),
        arguments=".",
        hooks={"ruff-format": ""},
        trailing="--check --no-cache",
        with_files="--force-exclude",
        dropped=r"--(check|diff|no-cache|quiet|output-format|exit-non-zero-on-\w+)|-[nq]",
        valued="--(output-format|config|exclude)",
        rewrites=r"^(?!.*--(check|diff))",
        may_stand_in=True,
        line=r"(?:Would reformat: |--> )(?P<path>[^:]+)",
    ),
    KnownChecker(
        name="black",
        command="black",
        check="lint",
        suffixes=_SOURCES,
        per_file=True,
        formats=True,
        settings=("pyproject.toml [tool.black",),
        arguments=".",
        hooks={"black": "", "black-jupyter": ""},
        actions=("psf/black",),
        trailing="--check",
        dropped="--(check|diff|quiet)|-q",
        valued="--(config|include|(extend-|force-)?exclude)",
        rewrites=r"^(?!.*--check)",
        line=r"would reformat (?P<path>.+)",
    ),
    KnownChecker(
        name="isort",
        command="isort",
        check="lint",
        suffixes=_SOURCES,
        per_file=True,
        formats=True,
        settings=(".isort.cfg", "pyproject.toml [tool.isort", "setup.cfg [isort]"),
        arguments=".",
        hooks={"isort": ""},
        trailing="--check-only",
        with_files="--filter-files",
        dropped="--(check|check-only|diff|df)|-c",
        valued=r"--(settings[\w-]*|sp|src[\w-]*|(extend-)?skip(-glob)?|project)|-[sp]",
        rewrites=r"^(?!.*(--check|-c\b))",
        line=r"ERROR: (?P<path>.+) Imports are incorrectly",
    ),
    KnownChecker(
        name="flake8",
        command="flake8",
        check="lint",
        suffixes=(".py",),
        per_file=True,
        settings=(".flake8", "setup.cfg [flake8]", "tox.ini [flake8]"),
        hooks={"flake8": ""},
        trailing="--format=default",
        dropped="--(count|statistics|show-source|quiet|output-file)|-q",
        valued="--(config|append-config|(extend-)?exclude|output-file|application-import-names)",
        no_check="--exit-zero",
    ),
    KnownChecker(
        name="pylint",
        command="pylint",
        check="lint",
        suffixes=(".py",),
        per_file=True,
        settings=(".pylintrc", "pylintrc", "pyproject.toml [tool.pylint"),
        arguments="--recursive=y .",
        hooks={"pylint": ""},
        trailing="--output-format=text '--msg-template={path}:{line}: {msg} [{symbol}]'",
        dropped="--(output-format|msg-template|output)|-f",
        valued=r"--(output-format|msg-template|output|rcfile|ignore[\w-]*|source-roots)|-f",
        no_check="--exit-zero",
    ),
    KnownChecker(
        name="bandit",
        command="bandit",
        check="security",
        suffixes=(".py",),
        per_file=True,
        hooks={"bandit": ""},
        trailing="-q -f custom --msg-template '{abspath}:{line}: {test_id} {msg}'",
        dropped="--(format|output|quiet|verbose)|-[foqv]",
        valued="--(format|output|configfile|ini|exclude|baseline)|-[focxb]",
        no_check="--exit-zero",
    ),
)
