"""The body of each request of a run. Every message is serialised once."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from pydantic_core import to_json

from tarloop import Message, Request

from .api import Api, Json

_ONLY_WORDS = bytes(byte if chr(byte).isalnum() or byte > 127 else 32 for byte in range(256))


def count_words(text: bytes) -> int:
    """Runs of letters and digits. No tokenizer gets by with much fewer tokens."""
    return len(text.translate(_ONLY_WORDS).split())


class Body:
    def __init__(self, model: Api, request: Request) -> None:
        self._model = model
        self._fields = _without_none(model.fields(request))
        _merge(self._fields, model.options.body)
        for path in model.options.omit:
            _take(self._fields, path)
        self.dropped = [path for path in sorted(model.refused) if self._drop(path)]
        self._fields.pop(model.history_field, None)
        self._head = to_json(self._fields | {model.history_field: []}).removesuffix(b"]}")
        self._seen: list[Message] = []
        self._entries: list[bytes] = []
        self._own_ids: dict[str, str] = {}
        """For the id that the loop gave a call, the one that this model had given it."""
        self._fixed = (request.system, request.tools)
        self.words = 0
        self.tool_words = count_words(to_json([tool.schema() for tool in request.tools]))

    def fits(self, request: Request) -> bool:
        return self._fixed == (request.system, request.tools)

    def has(self, path: str) -> bool:
        table, name = _find(self._fields, path)
        return name in table

    def write(self, request: Request) -> bytes:
        messages, seen = list(request.messages), self._seen
        new = messages[len(seen) :]
        if not seen or messages[: len(seen)] != seen or (new and new[0].role != "assistant"):
            new = messages
            self._own_ids.clear()
            self._entries = [to_json(entry) for entry in self._model.opening(request)]
            self.words = count_words(request.system.encode())
        for replies, group in groupby(new, lambda message: message.role == "assistant"):
            self._add(list(group), replies, request)
        self._seen = messages
        return b"".join((self._head, b",".join(self._entries), b"]}"))

    def _add(self, group: Sequence[Message], replies: bool, request: Request) -> None:
        group = [self._with_own_ids(message) for message in group]
        if replies:
            entries = [entry for m in group for entry in self._model.model_turn(m, request)]
        else:  # Many chat templates insist that the two sides take turns.
            text = "\n\n".join([m.text for m in group if m.role == "user"])
            entries = self._model.our_turn([m for m in group if m.role == "tool"], text)
        self._entries += map(to_json, entries)
        for message in group:
            self.words += count_words(message.text.encode())

    def _with_own_ids(self, message: Message) -> Message:
        """Some models read their ids in the prompt, and some gateways keep a signature in them."""
        own = self._own_ids
        if ids := self._model.recall(message).get("ids"):
            usable = len(set(ids)) == len(message.calls) and set(ids).isdisjoint(own.values())
            own.update(
                zip((call.id for call in message.calls), ids if usable else (), strict=False)
            )
        if all(own.get(call.id, call.id) == call.id for call in message.calls):
            return message
        return replace(message, calls=tuple(c.replace(id=own[c.id]) for c in message.calls))

    def _drop(self, path: str) -> bool:
        value = _take(self._fields, path)
        if value is not None and path in self._model.renamed:
            self._fields[self._model.renamed[path]] = value
            return False
        return value is not None


def _without_none(fields: Json) -> Json:
    """Without unset fields, and tables of nothing else. Lists, so schemas, stay as they are."""
    kept = {k: _without_none(v) if isinstance(v, dict) else v for k, v in fields.items()}
    return {key: value for key, value in kept.items() if value not in (None, {}, [], ())}


def _merge(fields: Json, extra: Json) -> None:
    for key, value in extra.items():
        if isinstance(value, dict) and isinstance(fields.setdefault(key, {}), dict):
            _merge(fields[key], value)
        else:
            fields[key] = value


def _find(fields: Json, path: str) -> tuple[Json, str]:
    *parents, name = path.split(".")
    for parent in parents:
        inner = fields.get(parent)
        fields = inner if isinstance(inner, dict) else {}
    return fields, name


def _take(fields: Json, path: str) -> object:
    """Remove a field, and a table that held nothing else. Returns its value, or None."""
    table, name = _find(fields, path)
    value = table.pop(name, None)
    if value is not None and not table and "." in path:
        _take(fields, path.rpartition(".")[0])
    return value
