"""Checks that each `path:line` in an answer exists."""

import os
import re

from tar_toolkit.text import Document, count
from tar_toolkit.workspace import Tree, Workspace
from tarloop import CannotCheck, Context, ToolError, events, in_thread

from .judging import names
from .judging.packs import conventions_classes

MOST_CHECKED = 200
_ADDRESS = re.compile(r"\b\w{1,20}://\S+")
_PLACE = re.compile(
    r"(?<![\w./@+\\-])([\w./@+-]{1,500}):(\d{1,9})(?:[-\u2013](\d{1,9}))?(?!\w|\.\d)"
)
_HOST_AND_PORT = re.compile(r"[\w-]+(\.[\w-]+)+\.\w\w:(80|443|\d{4,5})")
_FILE_NAME = re.compile(r"\w\.(md|rst|txt|toml|json|ya?ml|ini|cfg|html|css|sql|mod|xml|csv)$")


async def wrong_citations(ctx: Context, answer: str) -> list[str]:
    """A sentence for each one that does not."""
    found = dict.fromkeys(_PLACE.findall(_ADDRESS.sub(" ", answer)))
    if not (places := [place for place in found if re.search(r"[^\W\d]", place[0])]):
        return []
    workspace = ctx.service(Workspace)
    try:
        tree = await workspace.current()
        conventions_classes()
    except CannotCheck:
        return []

    def check() -> list[str]:
        problems = (_problem(ctx, workspace, tree, *place) for place in places[:MOST_CHECKED])
        return list(filter(None, problems))

    return await in_thread(check)


def _problem(
    ctx: Context, workspace: Workspace, tree: Tree, given: str, first: str, last: str
) -> str | None:
    place, path = f"{given}:{first}{'-' + last if last else ''}", workspace.relative(given)
    if os.path.isfile(ctx.workspace / path):
        candidates = [path]
    else:  # A name alone, or a path whose start has a space or a bracket in it.
        candidates = [file for file in tree.files if _ends_with(file, given.lstrip("./"))]
    if not candidates:
        is_file = names.is_code(path) or _FILE_NAME.search(path)
        if not is_file or _only_looks_like_one(given, first) or _was_shown(ctx, f"{given}:{first}"):
            return None
        return f"{place}: there is no such file in the workspace."
    try:
        most = max(_lines(workspace, file) for file in candidates[:50])
    except ToolError:  # No tool may read it, and nor may we.
        return None
    if int(first) > 0 and max(int(first), int(last or 0)) <= most:
        return None
    return f"{place}: the file has {count(most, 'line')}."


def _only_looks_like_one(name: str, number: str) -> bool:
    """Whether it is a host and its port, or a product and its version."""
    products = (one.not_file_names for one in conventions_classes().values())
    is_product = any(name.lower() in known for known in products)
    return is_product or bool(_HOST_AND_PORT.fullmatch(f"{name}:{number}"))


def _ends_with(file: str, tail: str) -> bool:
    return bool(tail) and file.endswith(tail) and not file[: -len(tail)][-1:].isalnum()


def _lines(workspace: Workspace, path: str) -> int:
    text = Document.of(workspace.read(path), path).shown
    return text.count("\n") + (not text.endswith("\n") and bool(text))


def _was_shown(ctx: Context, place: str) -> bool:
    """Whether a tool gave this place, such as one in an installed package."""
    assert ctx.run
    path = place.rpartition(":")[0]
    given = re.compile(rf"{re.escape(place)}(?!\d)")
    return path not in ctx.run.files and any(
        isinstance(event, events.CallFinished)
        and event.result.status != "error"
        and given.search(event.result.text)
        and path not in str(event.call.arguments)
        for event in ctx.run.events
    )
