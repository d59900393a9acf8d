"""The checkers that Rust projects choose."""

from collections.abc import Iterator

from tar_toolkit.checking import KnownChecker, ReportedProblem, Severity

from .messages import JSON, problems


def _clippy(output: str) -> Iterator[ReportedProblem]:
    for one in problems(output):
        severity: Severity = "error" if one.is_error else "warning"
        yield ReportedProblem(one.path, one.line, one.column, severity, one.code, one.message)


KNOWN = (
    KnownChecker(
        name="clippy",
        command="cargo clippy",
        check="lint",
        suffixes=(".rs",),
        settings=("clippy.toml", ".clippy.toml", "Cargo.toml lints.clippy]"),
        hooks={"clippy": "-- -D warnings"},
        trailing=JSON,
        dropped="--(message-format|fix|allow-dirty|allow-staged)",
        valued="--message-format",
        rewrites="--fix",
        stops_at=".*",
        read=_clippy,
    ),
    KnownChecker(
        name="rustfmt",
        command="cargo fmt",
        check="lint",
        suffixes=(".rs",),
        formats=True,
        settings=("rustfmt.toml", ".rustfmt.toml"),
        arguments="--all",
        trailing="--check",
        dropped="--check",
        rewrites="^(?!.*--check)",
        line=r"Diff in (?P<path>.+?)(?: at line |:)\d+:",
    ),
)
