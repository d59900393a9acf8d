"""A run as one HTML page that needs nothing else, and can fetch nothing else."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from tarloop import Run, printable

from . import formats
from .diffs import read_diff
from .evidence import MARKS, marked_files
from .story import Story
from .timeline import Timeline

__all__ = ["render"]


def render(run: Run) -> str:
    """The page for a run, finished or not."""
    story = Story(run)
    evidence = {"marked_files": marked_files(run), "marks": MARKS}
    return _template().render(run=run, story=story, timeline=Timeline(story), **evidence)


@cache
def _template() -> Template:
    pages = Environment(
        loader=PackageLoader(__name__, "page"),
        autoescape=True,
        finalize=_as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {**formats.FILTERS, "diff": read_diff}
    style, script = (
        files(__name__).joinpath("page", name).read_text("utf-8")
        for name in ("report.css", "report.js")
    )
    policy = (
        f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; img-src data:; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    own = {"style": Markup(style), "script": Markup(script), "policy": Markup(policy)}
    return pages.get_template("report.html", globals=own)


def _as_text(value: object) -> object:
    """Escaping leaves in the controls that hide or reorder text, so those are spelt out."""
    return printable(value) if type(value) is str else value


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
