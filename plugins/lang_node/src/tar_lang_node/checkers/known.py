"""The checkers that TypeScript and JavaScript projects choose."""

import json
from collections.abc import Iterator
from dataclasses import replace

from tar_toolkit.checking import KnownChecker, ReportedProblem, Severity

from .. import NODE

LAUNCHERS = r"(npx|bunx|(npm|pnpm|yarn) exec|pnpm|yarn|bun)( -\S+)*|cross-env( \w+=\S*)*"
ESLINT_SETTINGS = (
    *(f"eslint.config.{kind}" for kind in ("js", "mjs", "cjs", "ts", "mts", "cts")),
    *(f".eslintrc{kind}" for kind in ("", ".js", ".cjs", ".json", ".yaml", ".yml")),
)
_CODE = (*NODE.suffixes, ".vue", ".svelte", ".astro")
_DATA = (".json", ".jsonc", ".css", ".scss", ".less", ".html", ".md", ".mdx", ".yml", ".yaml")


def _eslint(output: str) -> Iterator[ReportedProblem]:
    for file in json.loads(output[output.index("[{") :]):
        for item in file["messages"]:
            if not item["message"].startswith("File ignored"):
                severity: Severity = "error" if item["severity"] == 2 else "warning"
                place = item.get("line") or 1, item.get("column") or 1
                what = item.get("ruleId") or "", item["message"]
                yield ReportedProblem(file["filePath"], *place, severity, *what)


_TSC = KnownChecker(
    name="tsc",
    command="tsc",
    check="types",
    suffixes=(*NODE.suffixes, ".json"),
    trailing="--pretty false",
    dropped="--pretty",
    no_check=r"(^| )-w\b|--(clean|noCheck|showConfig)",
    stops_at=r"TS(10\d\d|11[0-6]\d|5\d{3})",
    compiles=r"( ?(--noEmit|(-p|--project) (\.|(\./)?tsconfig\.json)))*",
)
_BIOME = KnownChecker(
    name="biome",
    command="biome check",
    check="lint",
    suffixes=(*_CODE, ".json", ".jsonc", ".css"),
    per_file=True,
    settings=("biome.json", "biome.jsonc"),
    arguments=".",
    hooks={"biome-check": ""},
    trailing="--reporter=github --max-diagnostics=10000",
    with_files="--no-errors-on-unmatched",
    dropped=r"--(write|fix|unsafe|apply[\w-]*|reporter|max-diagnostics|staged|changed)",
    valued="--(reporter|max-diagnostics|config-path)",
    rewrites="--(write|fix|apply)",
    expands_globs=True,
    line=r"::(?P<severity>error|warning) title=(?P<code>[^,]*),file=(?P<path>[^,]+),"
    r"line=(?P<line>\d+),endLine=\d+,col=(?P<column>\d+),endColumn=\d+::(?P<message>.*)",
)
KNOWN = (
    _TSC,
    replace(_TSC, name="tsgo", command="tsgo", compiles=None),
    replace(
        _TSC,
        name="vue-tsc",
        command="vue-tsc",
        suffixes=(*_TSC.suffixes, ".vue"),
        settings=('package.json "vue-tsc":',),
        arguments="--noEmit",
        compiles=None,
    ),
    KnownChecker(
        name="svelte-check",
        command="svelte-check",
        check="types",
        suffixes=(*_TSC.suffixes, ".svelte"),
        settings=('package.json "svelte-check":',),
        trailing="--output machine",
        dropped="--output",
        valued="--output",
        line=r'\d+ (?P<severity>ERROR|WARNING) "(?P<path>[^"]+)" (?P<line>\d+):(?P<column>\d+) '
        r'"(?P<message>.*)"',
    ),
    KnownChecker(
        name="eslint",
        command="eslint",
        check="lint",
        suffixes=(*_CODE, ".json", ".md"),
        per_file=True,
        settings=(*ESLINT_SETTINGS, 'package.json "eslintConfig":'),
        arguments=".",
        hooks={"eslint": ""},
        trailing="--format=json",
        dropped=r"--(fix|fix-type|cache[\w-]*|format|output-file|color)|-[fo]",
        valued="--(fix-type|cache-(location|strategy|file)|format|output-file|config|ignore-path"
        "|ignore-pattern|rulesdir|resolve-plugins-relative-to)|-[foc]",
        rewrites=r"--fix\b",
        no_check="--print-config|--inspect-config",
        expands_globs=True,
        read=_eslint,
    ),
    KnownChecker(
        name="xo",
        command="xo",
        check="lint",
        suffixes=NODE.suffixes,
        per_file=True,
        settings=('package.json "xo":',),
        trailing="--reporter=json",
        dropped="--fix|--reporter",
        valued="--(reporter|ignore|config|cwd)",
        rewrites="--fix",
        expands_globs=True,
        read=_eslint,
    ),
    KnownChecker(
        name="standard",
        command="standard",
        check="lint",
        suffixes=NODE.suffixes,
        per_file=True,
        dropped="--fix",
        rewrites="--fix",
        expands_globs=True,
        line=r"(?P<path>/[^:]+):(?P<line>\d+):(?P<column>\d+): (?P<message>.*?) \((?P<code>\S+)\)"
        r"(?: \((?P<severity>warning)\))?$",
    ),
    KnownChecker(
        name="oxlint",
        command="oxlint",
        check="lint",
        suffixes=_CODE,
        per_file=True,
        settings=(".oxlintrc.json", ".oxlintrc.jsonc", "oxlint.config.ts"),
        hooks={"oxlint": ""},
        trailing="--format=unix",
        dropped=r"--(fix[\w-]*|format)|-f",
        valued="--(format|config|tsconfig|ignore-path|ignore-pattern)|-[fc]",
        rewrites="--fix",
        line=r"(?P<path>[^:]+):(?P<line>\d+):(?P<column>\d+): (?P<message>.*) "
        r"\[(?P<severity>Error|Warning)/?(?P<code>.*)\]$",
    ),
    _BIOME,
    replace(_BIOME, command="biome ci", settings=(), hooks={"biome-ci": ""}),
    replace(_BIOME, command="biome lint", settings=(), hooks={"biome-lint": ""}),
    KnownChecker(
        name="prettier",
        command="prettier",
        check="lint",
        suffixes=(*_CODE, *_DATA),
        per_file=True,
        formats=True,
        settings=(
            *(f".prettierrc{kind}" for kind in ("", ".json", ".yaml", ".yml", ".js", ".cjs")),
            *(f"prettier.config.{kind}" for kind in ("js", "cjs", "mjs")),
        ),
        arguments=".",
        hooks={"prettier": ""},
        trailing="--check",
        with_files="--ignore-unknown",
        dropped=r"--(write|check|list-different|cache[\w-]*|log-?level)|-[wcl]",
        valued="--(config|ignore-path|plugin|cache-(location|strategy)|log-?level)",
        rewrites=r"--write|(^| )-w\b|^(?!.*(--check|--list-different|-[cl]\b))",
        expands_globs=True,
        line=r"\[warn\] (?P<path>.+)",
    ),
)
