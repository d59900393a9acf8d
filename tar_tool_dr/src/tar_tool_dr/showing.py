"""An answer as a result: a few lines for the model, and every field for programs."""

from typing import Any

from tar_toolkit.docs import MAX_DOC_CHARS, DocSource
from tar_toolkit.workspace import Workspace
from tarloop import Result

from .asking import Answer, Hit
from .readers import reader_for, written
from .summaries import plain, summary

_WHOLE_DOC = 1200
_SIGNATURE = 150
_MEMBERS = 40
_UNSURE = 0.3


def show(query: str, answer: Answer, workspace: Workspace) -> Result:
    results = [_record(hit, workspace) for hit in answer.hits]
    lines, cut = [_verdict(query, answer)], False
    for number, (hit, record) in enumerate(zip(answer.hits, results, strict=True), 1):
        whole = answer.by_name and number == 1
        place = f"{hit.entry.path}:{hit.entry.line}".removesuffix(":0")
        place = record["source"] if hit.source.role in ("project", "site") else place
        facts = "; ".join(filter(None, [_label(hit.source), place]))
        lines.append(f"{number}. {record['name']} ({facts})")
        signature, text = record["signature"], record["summary"]
        if whole:
            text, cut = _opening(record["doc"])
        elif len(signature) > _SIGNATURE:
            signature = signature[:_SIGNATURE] + "…"
        details = [record["import"], signature, text, _members(hit) if whole else ""]
        lines += [f"   {line}".rstrip() for each in details for line in each.splitlines()]
    lines += [f"Searched {_sources(answer.searched)}.", *answer.notes, *answer.gaps]
    data = {
        "results": results,
        "searched": list(dict.fromkeys(map(_label, answer.searched))),
        "environments": answer.environments,
        "gaps": answer.gaps,
        "evidence": answer.evidence,
    }
    return Result(
        status="unknown" if answer.gaps and not results else "ok",
        text="\n".join(lines),
        data=data,
        truncated=cut,
        confidence=answer.confidence,
    )


def _verdict(query: str, answer: Answer) -> str:
    where = " and ".join(answer.environments[:3]) or "the project"
    if not answer.hits:
        what = (
            f"No public name {query} was found" if answer.by_name else "Nothing fits the question"
        )
        return f"{what} in {'what could be searched' if answer.gaps else where}."
    chance = answer.confidence or 0
    if answer.by_name:
        return f"Found in {where}:"
    lead = "No sure answer; the nearest" if chance < _UNSURE else "The best answers"
    return f"{lead} in {where}, the first with confidence {chance:.2f}:"


def _record(hit: Hit, workspace: Workspace) -> dict[str, Any]:
    entry, source = hit.entry, hit.source
    path = entry.path
    if path and source.role != "site":
        path = workspace.relative(f"{source.root}/{path}")
    return {
        "name": written(source, entry.name),
        "kind": entry.kind,
        "import": entry.imports,
        "signature": entry.signature,
        "summary": summary(entry.doc) or " ".join(entry.doc.split())[:160],
        "doc": entry.doc,
        "aliases": tuple(written(source, alias) for alias in entry.aliases),
        "language": source.language,
        "package": source.name,
        "version": source.version,
        "source": f"{path}:{entry.line}" if path and entry.line else path or "built in",
    }


def _opening(doc: str) -> tuple[str, bool]:
    text = plain(doc)
    if len(text) <= _WHOLE_DOC:
        return text, False
    kept = text[:_WHOLE_DOC].rpartition("\n")[0] or text[:_WHOLE_DOC]
    over = "over " * (len(doc) >= MAX_DOC_CHARS)
    return f"{kept}\n[{over}{len(text) - len(kept)} more characters, in the source]", True


def _members(hit: Hit) -> str:
    names = [name for name, _ in hit.entry.members[:_MEMBERS]]
    more = len(hit.entry.members) - len(names)
    return f"Members: {', '.join(names)}" + f" and {more} more" * bool(more) if names else ""


def _label(source: DocSource) -> str:
    return "this project" if source.role == "project" else source.label


def _sources(sources: list[DocSource]) -> str:
    packages = [source for source in sources if source.role in ("direct", "indirect")]
    many = len(packages) > 3
    parts = [s for s in sources if s.role == "standard" and s.within != ("",)]
    labels = [
        f"parts of {source.label}" if len(parts) > 3 and source in parts else _part(source)
        for source in sources
        if not (many and source in packages)
    ]
    return ", ".join(dict.fromkeys(labels + [f"{len(packages)} packages"] * many)) or "nothing"


def _part(source: DocSource) -> str:
    if source.role != "standard" or source.within == ("",):
        return _label(source)
    return f"{reader_for(source.language).part_label(source)} of {source.label}"
