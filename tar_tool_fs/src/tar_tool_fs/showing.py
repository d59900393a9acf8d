"""A file as `read` shows it and `edit` changes it: its own text or, for a notebook, its cells."""

from typing import TYPE_CHECKING, Any, NamedTuple

from tar_toolkit.text import Document
from tarloop import clip, printable

if TYPE_CHECKING:
    from tar_toolkit.syntax import Cell, Notebook

_OUTPUT_CHARS = 2_000


class Shown(NamedTuple):
    """What is shown of one version of a file."""

    document: Document
    notebook: Notebook | None = None
    problem: str = ""
    """Why a file that is named as a notebook is shown as plain text, in which it can be mended."""

    def saved(self, changed: Document) -> bytes:
        """Return the file's bytes with this text. Raises `ToolError` for a wrong heading."""
        if self.notebook:
            return self.notebook.with_text(changed.text)
        return changed.encode(changed.text)


def shown(data: bytes, name: str) -> Shown:
    """Return what is shown of a file's bytes. Raises `ToolError` if they are not text."""
    from tar_toolkit import syntax

    document = Document.of_lines(data, name)
    if not syntax.is_notebook(name):
        return Shown(document)
    try:
        notebook = syntax.Notebook(data)
    except syntax.BrokenNotebook as error:
        line, column, message = error.problem
        return Shown(document, problem=f"It is no valid notebook: {line}:{column}: {message}.")
    return Shown(Document.of_lines(notebook.text.encode(), name), notebook)


def outputs_of(cell: Cell) -> str:
    """Return the text of a cell's outputs, cut short. Pictures and the like are only named."""
    text = "\n".join(_output(each).rstrip("\n") for each in cell.outputs if isinstance(each, dict))
    return clip(printable(text.encode(errors="replace").decode()), _OUTPUT_CHARS)


def _output(output: dict[str, Any]) -> str:
    if "ename" in output:
        return f"{output['ename']}: {output.get('evalue')}"
    data = output["data"] if isinstance(output.get("data"), dict) else {}
    text = output.get("text") or data.get("text/plain") or ""
    text = "".join(map(str, text)) if isinstance(text, list) else str(text)
    return " ".join(filter(None, [text, *(f"[{kind}]" for kind in data if kind != "text/plain")]))
