"""One call: which sources to open, in which order, and which entries answer."""

import math
import re
import time
from dataclasses import dataclass, field

from tar_toolkit.docs import DocEntry, DocSource, Survey, leaf
from tar_toolkit.workspace import Tree, Workspace
from tarloop import CannotCheck, Context, ToolError, in_thread

from . import embedding, names, ranking
from .catalogue import Catalogue, Shelf
from .index import Index
from .library import Library, Moment
from .readers import PROSE, language_in, plain_name, readers
from .shortcuts import Definers, mentioned, spelling
from .sites import Sites
from .summaries import summary
from .surveys import Surveys

_FITS = 0.33  # The least share of a question that an answer's text must cover.
_ENOUGH = 0.25  # The confidence at which a named package spares indexing the rest.


@dataclass
class Hit:
    source: DocSource
    index: Index
    entry: DocEntry


@dataclass
class Answer:
    hits: list[Hit] = field(default_factory=list)
    confidence: float | None = None
    by_name: bool = False
    searched: list[DocSource] = field(default_factory=list)
    environments: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    """What should have been searched, and could not be."""
    notes: list[str] = field(default_factory=list)
    evidence: dict[str, float] = field(default_factory=dict)


async def ask(
    ctx: Context, query: str, package: str | None, language: str | None, limit: int
) -> Answer:
    tree = await ctx.service(Workspace).current()
    if " " in query:
        named, query = language_in(query)
        language = language or named
    surveys = ctx.service(Surveys)
    survey = await surveys.take(language or surveys.language_of(query), tree)
    return await Inquiry(ctx, survey, tree, limit).answer(query, package)


class Inquiry:
    def __init__(self, ctx: Context, survey: Survey, tree: Tree, limit: int) -> None:
        self.library, self.sites = ctx.service(Library), ctx.service(Sites)
        self.definers = ctx.service(Definers)
        self.survey, self.tree, self.limit = survey, tree, limit
        self.moment = Moment(tree, time.monotonic())
        self.deadline = self.moment.time + self.sites.settings.wait_s
        self.gaps: list[str] = []
        self.searched: list[DocSource] = []
        self.settled = False
        """Whether the answer is complete, whatever is missing elsewhere in the environment."""
        self.worded = True
        """Whether the indexes must answer questions, or only names."""
        self.prefix = ""
        """The part of a source that `package` names, if it names only a part."""

    async def answer(self, query: str, package: str | None) -> Answer:
        name = names.as_name(query)
        self.worded = not name
        chosen = await self.choose(package) if package else None
        answer = await self.by_name(name, chosen) if name else None
        if not answer:
            self.worded = True
            chosen = await self.choose(package) if package and name else chosen
            answer = await self.by_words(query, chosen)
        answer.searched, answer.environments = (
            list(dict.fromkeys(self.searched)),
            self.survey.environments,
        )
        unrelated = self.settled or chosen is not None or (answer.by_name and answer.hits)
        answer.gaps = list(dict.fromkeys(self.gaps + ([] if unrelated else self.survey.gaps)))
        return answer

    async def open(self, sources: list[DocSource], sites: bool = False) -> Shelf:
        wait_s = max(0.1, self.deadline - time.monotonic())
        shelf, gaps = await self.library.open(sources, self.moment, wait_s, self.worded)
        if sites and self.sites.settings.sites:
            more, problems = await self.sites.open()
            shelf, gaps = shelf + more, gaps + problems
        self.gaps += gaps
        self.searched += [source for source, _ in shelf]
        return shelf

    async def everything(self) -> Shelf:
        self.searched, self.worded = [], True
        return await self.open(self.survey.sources, sites=True)

    def waiting(self) -> list[DocSource]:
        """The installed sources that have never been indexed."""
        installed = (source for source in self.survey.sources if source.role != "project")
        return [source for source in installed if not self.library.has(source)]

    async def choose(self, package: str) -> Shelf:
        """By the name that it is installed or imported by."""
        wanted, sources = spelling(package), self.survey.sources + self.survey.on_request
        found = [source for source in sources if spelling(source.name) == wanted]
        if all(source.role == "project" for source in found):
            name = plain_name(package)
            likely = names.likely(name, sources)
            whole = all(s.role != "standard" and name in s.provides[:1] for s in likely)
            self.prefix = "" if found or whole else name
            found += likely
        if any(source.role == "project" for source in found):
            found += [source for source in sources if source.language == PROSE]
        if found:
            return await self.open(list(dict.fromkeys(found)))
        shelf = await self.open([], sites=True)
        self.searched = [s for s, _ in shelf if spelling(s.name) == wanted or package in s.root]
        if self.searched:
            return [(source, index) for source, index in shelf if source in self.searched]
        if gaps := self.survey.gaps + self.gaps:
            raise CannotCheck(" ".join([f"{package} was not found.", *gaps]))
        where = " or ".join(self.survey.environments)
        raise ToolError(
            f"{package} is not installed in {where}. Leave `package` out to search all."
        )

    def inside(self, entry: DocEntry) -> bool:
        if not self.prefix or entry.kind == "section":
            return True
        start = re.compile(rf"(^|/){re.escape(self.prefix)}([./]|$)", re.IGNORECASE)
        is_global = any(self.prefix == reader.global_module for reader in readers().values())
        return is_global or any(map(start.search, (entry.name, *entry.aliases)))

    async def by_name(self, name: str, chosen: Shelf | None) -> Answer | None:
        """None if the query is better taken as a word."""
        sources, first = self.survey.sources + self.survey.on_request, name.partition(".")[0]
        shelf = home = await self.open(names.likely(name, sources)) if chosen is None else chosen
        matches = await self.follow(name, shelf, sources)
        notes = []
        if chosen is None and not any(match.exact for match in matches):
            if "." in name and any(m.exact == 2 for each in home for m in names.find(first, *each)):
                self.settled = True  # The package is there, and has no such name.
                matches = await self.follow(name, shelf + await self.open([], sites=True), sources)
            else:
                if waiting := self.waiting():
                    found = await in_thread(lambda: self.definers.of(first, waiting, self.tree))
                    ready = [source for source in self.survey.sources if source not in waiting]
                    shelf = await self.open(ready + found, sites=True)
                    matches = await self.follow(name, shelf, sources)
                    notes = [f"The rest is not indexed yet, and was only skimmed for {first}."]
                if not any(match.exact for match in matches):
                    shelf, notes = await self.everything(), []
                    matches = await self.follow(name, shelf, sources)
        if self.prefix:
            matches = [
                match for match in matches if self.inside(match.index.entry(match.at))
            ] or matches
        if not matches:
            if name.isalpha() and name[1:].islower():
                return None
            near = names.similar(name, home or shelf)
            notes = [f"Similar names: {', '.join(near)}."] * bool(near)
            if "._" in f".{name}":
                notes.append("Names that begin with an underscore are not indexed.")
            elif owner := names.open_ended(name, home):
                self.gaps.append(
                    f"{owner} exists, and may have more names than its declaration shows."
                )
            foreign = chosen is None and "." in name and name[0].islower() and not home
            if foreign and not self.gaps and not _in_project(first, self.tree):
                notes.insert(0, f"No package is imported as {first}. Is it installed?")
                notes[1:1] = self.unsearched()
            return Answer(by_name=True, notes=notes)
        catalogue = Catalogue(list(dict.fromkeys(shelf + [(m.source, m.index) for m in matches])))
        best = max(match.exact for match in matches)
        scored = []
        # Several packages may go by the name's first part, such as `log`.
        namesakes = {source for source, _ in home} - {m.source for m in matches if m.exact == best}
        for match in matches:
            rival = "." not in name or (chosen is None and match.source in namesakes)
            if match.exact == best or (match.exact and rival):
                standing = ranking.standing(catalogue, match.index, match.index.terms_of(match.at))
                score = ranking.weigh(standing, "ranking") + 4 * match.exact
                scored.append((score - 4 * (match.source.role == "site"), match))
        scored.sort(key=lambda each: -each[0])
        share = 1 / sum(math.exp(score - scored[0][0]) for score, _ in scored)
        hits = [
            Hit(m.source, m.index, names.as_asked(m, name, home)) for _, m in scored[: self.limit]
        ]
        more = [f"{len(scored) - len(hits)} more have this name: qualify it, or raise `limit`."]
        return Answer(hits, share, True, notes=notes + more * (len(scored) > len(hits)))

    async def follow(self, name: str, shelf: Shelf, sources: list[DocSource]) -> list[names.Match]:
        """The matches here, or else in the packages that these refer to."""
        queue, first = [(name, shelf)], None
        for wanted, where in queue:
            matches = [m for source, index in where for m in names.find(wanted, source, index)]
            first = matches if first is None else first
            if found := [m for m in matches if m.exact and m.index.entry(m.at).kind != "alias"]:
                return found
            for other in names.elsewhere(wanted, where):
                if len(queue) < 12 and other not in dict(queue):
                    queue.append((other, await self.open(names.likely(other, sources))))
        return first or []

    async def by_words(self, question: str, chosen: Shelf | None) -> Answer:
        if chosen is not None:
            return await self.search(question, chosen, [])
        named = mentioned(question, self.survey.sources + self.survey.on_request)
        if named and any(source not in named for source in self.waiting()):
            answer = await self.search(question, await self.open(named), named)
            if (answer.confidence or 0) >= _ENOUGH:
                answer.notes.append(
                    "The rest is not indexed yet: to search it too, name no package."
                )
                return answer
        shelf = await self.everything() + await self.open(
            [s for s in named if s not in self.survey.sources]
        )
        answer = await self.search(question, shelf, named)
        if not answer.hits:
            answer.notes += self.unsearched()
        return answer

    def unsearched(self) -> list[str]:
        """A note on the packages that are searched only on request, if there are any."""
        left = len(self.survey.on_request)
        return [f"{left} indirect dependencies are searched only by `package`."] if left else []

    async def search(self, question: str, shelf: Shelf, named: list[DocSource]) -> Answer:
        keep = self.inside if self.prefix else None
        search = ranking.Search(question, self.library.catalogue(shelf), named, keep)
        ranked = search.ranked()
        unknown = [concept.word for concept in search.question.concepts if not concept.known]
        answer = Answer(notes=[f"Nothing searched mentions: {', '.join(unknown)}."] * bool(unknown))
        if not ranked:
            return answer
        if folder := self.sites.settings.embedding_model:
            try:
                model = await in_thread(lambda: embedding.load(folder))
                ranked = await in_thread(lambda: ranking.by_meaning(question, ranked, model))
            except embedding.ModelError as error:
                answer.notes.append(f"Ranked without `dr.embedding_model`: {error}")
        answer.evidence = ranking.evidence(search, ranked)
        # A word that stands nowhere is often the name of something that is not installed.
        covered = max(each.features["anywhere"] for each in ranked[:5])
        if covered < _FITS + min(answer.evidence["unknown"], 1 - covered) / 2:
            return answer
        answer.confidence = ranking.confidence(answer.evidence)
        seen = set()
        for each in ranked:
            entry = each.index.entry(each.at)
            # A twin, such as the same method of a sister class, would only push another answer out.
            twin = (
                each.source.name,
                leaf(entry.name),
                entry.path if entry.kind == "section" else summary(entry.doc),
            )
            if twin not in seen and each.features["anywhere"] >= _FITS / 2:
                seen.add(twin)
                answer.hits.append(
                    Hit(each.source, each.index, names.nearest_heir(entry, search.question.words))
                )
                if len(answer.hits) == self.limit:
                    break
        return answer


def _in_project(module: str, tree: Tree) -> bool:
    return any(f"/{module}{end}" in f"/{path}" for path in tree.files for end in "./")
