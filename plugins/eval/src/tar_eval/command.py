"""`tarloop eval`. The command imports this module for `--help`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option


def evaluate(
    source: Annotated[
        str,
        typer.Argument(
            metavar="FOLDER_OR_IMPORTER:PATH",
            help="A folder or file of tasks, or an importer such as starter or quixbugs:PATH.",
        ),
    ],
    model: Annotated[
        list[str] | None, Option(metavar="PREFIX:NAME", help="The model. May be repeated.")
    ] = None,
    base_url: Annotated[str | None, Option(metavar="URL", help="The models' server.")] = None,
    strategies: Annotated[
        str,
        Option(
            metavar="A,B",
            help="Of cot, self-consistency, tar, shell, reference, empty, tar-without-TOOL, "
            "ablations and all.",
        ),
    ] = "cot,tar",
    limit: Annotated[int | None, Option(metavar="N", min=1, help="Only the first tasks.")] = None,
    seeds: Annotated[int, Option(metavar="N", min=1, max=1000, help="Runs of each kind.")] = 3,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="For the results. Name it again to resume.")
    ] = None,
    rescore: Annotated[
        bool, Option("--rescore", help="Score the answers in --out again, and run nothing.")
    ] = False,
    judge: Annotated[
        str | None, Option(metavar="PREFIX:NAME", help="Grades by rubric. [default: first model]")
    ] = None,
    judge_url: Annotated[str | None, Option(metavar="URL", help="The judge's server.")] = None,
    tools: Annotated[
        str | None, Option(metavar="A,B", help="For tar. [default: as begun, or all]")
    ] = None,
    grammar: Annotated[
        Literal["native", "text"] | None, Option(help="Function calling, or calls as text.")
    ] = None,
    max_steps: Annotated[int | None, Option(metavar="N", help="Most turns in a run.")] = None,
    max_cost: Annotated[
        float | None, Option(metavar="USD", min=0.01, help="Start no more runs once this is spent.")
    ] = None,
    concurrency: Annotated[
        int | None, Option(metavar="N", min=1, help="Runs at once. [default: the CPUs]")
    ] = None,
    rate: Annotated[
        float | None, Option(metavar="N", min=0.01, help="Most model requests in a minute.")
    ] = None,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Ray cluster.")] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Accept the cost without asking.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print one JSON document.")] = False,
) -> None:
    """Measure what the tools are worth on a model and a set of tasks.

    Exits with 0 whatever the accuracy, and with 3 if runs are missing or ended in an error.
    """
    given = dict(locals())
    from .session import Options, run_session

    raise typer.Exit(run_session(Options(**given)))
