"""Chooses a file's lines, and shows them."""

import difflib
import os
import re
from typing import TYPE_CHECKING, NamedTuple

from tar_toolkit.text import Document, escaped
from tar_toolkit.workspace import Workspace
from tarloop import Context, Result, ToolError

from .listing import list_folder, no_such_file
from .seen import Span, memory_of
from .showing import Shown, outputs_of, shown

if TYPE_CHECKING:
    from tar_toolkit.syntax import Cell, Notebook

DEFAULT_CHARS = 12_000
ASKED_CHARS = 24_000
"""The limit where `lines` or `symbol` says what is wanted."""
LINE_CHARS = 2_000
MAX_SYMBOL_CHARS = 2 << 20

_RANGE = re.compile(r"(\d{1,12})?(-(\d{1,12}|-1|end|\$)?)?")
_CELL = re.compile(r"(?i)\[*cell (\d{1,9})\b.*")
_PLACE = re.compile(r"(.+?)(?::(\d+(?:-\d+)?)(?::\d+)?|::([\w.:]+))")


class Excerpt(NamedTuple):
    """Some of a file's lines, numbered."""

    body: list[str]
    shown: list[Span]
    left: list[Span]
    """The lines that were asked for, and did not fit."""
    cut: list[int]
    """The lines of which only the start is shown."""


def rows_of(document: Document) -> list[str]:
    """The document's lines, without their endings."""
    return document.plain.removesuffix("\n").split("\n") if document.text else []


def split_place(
    workspace: Workspace, path: str, lines: str | None, symbol: str | None
) -> tuple[str, str | None, str | None]:
    """The same arguments, with the lines or the symbol that `path` ends with in their own."""
    if not os.path.lexists(workspace.resolve(path)) and (place := _PLACE.fullmatch(path)):
        path = place[1]  # As other results name places: path:12:5, or path::test_x.
        lines, symbol = (lines, symbol) if lines or symbol else (place[2], place[3])
    return path, lines, symbol


def read_path(ctx: Context, path: str, lines: str | None, symbol: str | None) -> Result:
    workspace = ctx.service(Workspace)
    path, lines, symbol = split_place(workspace, path, lines, symbol)
    real = workspace.resolve(path)
    name = workspace.relative(real)
    if os.path.isdir(real):
        return list_folder(workspace, name)
    if not os.path.lexists(real):
        raise no_such_file(workspace, name)
    return show_file(ctx, name, workspace.read(real), lines, symbol)


def show_file(
    ctx: Context, name: str, content: bytes, lines: str | None, symbol: str | None, commit: str = ""
) -> Result:
    """The chosen lines of a file. They count as seen, unless they are those of a `commit`."""
    if lines and symbol:
        raise ToolError("Give `lines` or `symbol`, not both.")
    document, notebook, problem = file = shown(content, name)
    title = f"{name} at {commit[:10]}" if commit else name
    rows = rows_of(document)
    data = {"path": name, "total_lines": len(rows), "ranges": []} | (
        {"rev": commit} if commit else {}
    )
    if cell := _cell_named(notebook, symbol):
        spans = [(cell.first_line, cell.last_line)]
    elif symbol:
        spans = _spans_of_symbol(name, file, symbol)
    elif not rows:
        text = f"{title} {'has no cells' if notebook else 'is empty'}."
        return Result(status="ok", text=text, data=data)
    else:
        spans = _spans_of_lines(lines or "1-", len(rows))
    limit = ASKED_CHARS if lines or symbol else DEFAULT_CHARS
    limit = min(limit, ctx.settings.max_result_chars * 9 // 10)
    outputs = outputs_of(cell) if cell else ""
    body, given, left, cut = excerpt(rows, spans, limit - len(outputs))
    if not ctx.nested and not commit:
        partial = set(cut) - {first for first, last in spans if first == last}
        whole = (n for first, last in given for n in range(first, last + 1) if n not in partial)
        memory_of(ctx).note_shown(name, rows, [(number, number) for number in whole])
    unit = "line" if len(given) == 1 and given[0][0] == given[0][1] else "lines"
    head = f"{title}: {unit} {spelt(given)} of {len(rows)}"
    if document.stray_bytes:
        head += " (not UTF-8: other bytes are shown as \\xNN, and can be edited as such)"
    if notebook:
        head += _about_cells(notebook, given)
    elif problem:
        head += f", as plain text. {problem}"
    if outputs:
        body.append(f"[output]\n{outputs}")
    if left:
        count = sum(last - first + 1 for first, last in left)
        body.append(f'[{count:,} more lines: read with lines="{spelt(left)}", or by symbol]')
    text = "\n".join([head, *body])
    return Result(
        status="ok", text=text, data=data | {"ranges": given}, truncated=bool(left or cut)
    )


def excerpt(
    rows: list[str], spans: list[Span], limit: int, line_chars: int = LINE_CHARS
) -> Excerpt:
    """The lines in `spans`, up to `limit` characters in all and `line_chars` in each.

    A line that is a span by itself may take up the whole limit.
    """
    body: list[str] = []
    cut: list[int] = []
    room = limit
    for index, (first, last) in enumerate(spans):
        width = limit if first == last else line_chars
        for number in range(first, last + 1):
            whole = rows[number - 1]
            row = escaped(whole[:width])
            if (excess := len(row) + max(0, len(whole) - width) - width) > 0:
                how = "" if width == limit else "; read this line alone for more"
                row = f"{row[:width]}[{excess:,} characters cut{how}]"
            row = f"{number}|{row}"
            if (room := room - len(row) - 1) < 0 and body:
                given = spans[:index] + [(first, number - 1)] * (number > first)
                return Excerpt(body, given, [(number, last), *spans[index + 1 :]], cut)
            body.append(row)
            if excess > 0:
                cut.append(number)
    return Excerpt(body, spans, [], cut)


def spelt(spans: list[Span]) -> str:
    """The spans as `lines` takes them: "1-5, 9"."""
    return ", ".join(f"{first}-{last}" if first < last else str(first) for first, last in spans)


def _spans_of_lines(asked: str, total: int) -> list[Span]:
    """Takes "7", "7-9", "7:9", "7..9", "L7-L9", "7 to 9", "7,9", "7-", "all" and "1-3, 7-9"."""
    text = re.sub(r"lines?|\bl(?=\d)|[\s\[\]()]", "", asked[:500].lower())
    text = re.sub(r"\.\.\.?|:|to|\u2013|\u2014", "-", text)
    text = "-" if text in ("all", "*") else re.sub(r"^(\d+),(\d+|-1)$", r"\1-\2", text)
    spans = []
    for part in text.split(","):
        if not part or not (found := _RANGE.fullmatch(part)):
            raise ToolError(f'Cannot read {asked[:80]!r} as lines. Give a range such as "10-40".')
        first = max(1, int(found[1] or 1))
        last = int(found[3]) if (found[3] or "").isdigit() else total if found[2] else first
        if first > total:
            raise ToolError(f"There is no line {first}: the file has {total}.")
        if last < first:
            raise ToolError(
                f"The range {part} ends before it starts. Give the first and last line."
            )
        spans.append((first, min(last, total)))
    return spans


def _cell_named(notebook: Notebook | None, symbol: str | None) -> Cell | None:
    if not notebook or not (found := _CELL.fullmatch((symbol or "").strip())):
        return None
    if not 1 <= int(found[1]) <= len(notebook.cells):
        raise ToolError(f"There is no cell {found[1]}: the notebook has {len(notebook.cells)}.")
    return notebook.cells[int(found[1]) - 1]


def _about_cells(notebook: Notebook, spans: list[Span]) -> str:
    """Which cells these lines are in, and what else can be done with cells."""
    cells = [(notebook.cell_at(a).number, notebook.cell_at(b).number) for a, b in spans]
    numbers = spelt(list(dict.fromkeys(cells)))
    return (
        f", in cell{'s' * (not numbers.isdigit())} {numbers} of {len(notebook.cells)} "
        f'(symbol="cell N" shows outputs; edit adds a cell with {notebook.new_heading})'
    )


def _spans_of_symbol(name: str, file: Shown, symbol: str) -> list[Span]:
    from tar_toolkit.languages import language_of, titles
    from tar_toolkit.syntax import find_definitions, named, syntax_of

    document, notebook, problem = file
    if not (syntax := notebook.syntax if notebook else syntax_of(name)):
        if problem:
            raise ToolError(f"{name} has no cells to show. {problem} Use `lines`.")
        if pack := language_of(name):
            pack.load("syntax")  # Its error names what the pack lacks.
        raise ToolError(f"`symbol` is for {titles('syntax')}. Use `lines`.")
    if len(document.text) > MAX_SYMBOL_CHARS:
        raise ToolError(f"`symbol` is for up to {MAX_SYMBOL_CHARS:,} characters. Use `lines`.")
    code = notebook.sources(only_code=True) if notebook else document.shown
    known = find_definitions(code.encode(), syntax)
    wanted = re.sub(r"::|#", ".", symbol.strip().removesuffix("()")).rpartition(" ")[2]
    if found := named(known, wanted):
        return sorted({(definition.start_line, definition.end_line) for definition in found})
    names = list(dict.fromkeys(d.qualified for d in known if not d.local))
    last = {qualified.rpartition(".")[2]: qualified for qualified in names}
    near = difflib.get_close_matches(wanted.rpartition(".")[2], last)
    hint = f"Nearest: {', '.join(last[n] for n in near)}." if near else ""
    hint = (
        hint
        or f"It defines: {', '.join(names[:30]) or 'nothing'}{' and more' * (len(names) > 30)}."
    )
    raise ToolError(f"{name} does not define {symbol[:80]}. {hint}")
