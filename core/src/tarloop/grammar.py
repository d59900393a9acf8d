"""How the model writes its calls: natively, or as text of thoughts, calls and observations."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

from pydantic_core import to_json

from .completion import NOT_DONE
from .messages import Message, Reply
from .models import Request
from .tools import Example, Tool
from .values import Call

_FORMAT = """\
Write each turn in one of two forms. To use a tool:

{before_call}Call: tool_name {{"argument": "value"}}

Then stop. The tool's result follows as "Observation:"; never write that yourself. To finish:

{before_answer}Answer: your final answer"""
_WITH_THOUGHTS = _FORMAT.format(
    before_call="Thought: what you believe, and what you need to find out\n",
    before_answer="Thought: what the observations show\n",
)
_WITHOUT_THOUGHTS = _FORMAT.format(before_call="", before_answer="")

# Without this, small models tend to take a result for a new task, and repeat their call.
_NEXT = 'If that settles the task, reply with "Answer:" and what it shows.'

_MARKER = re.compile(
    r"^[ \t]*(?:(?P<fence>`{3,}|~{3,})(?P<info>.*)"
    rf"|\**(?P<word>Thought|Call|Observation|Answer|Final Answer|{NOT_DONE})\**:\**[ \t]*)",
    re.MULTILINE,
)
_CALL = re.compile(r"`?([\w.-]*)`?[ \t]*\(?\s*")
_STRAY_CALL = re.compile(
    r"^[ \t]*(?:<tool_call>|<function[=_]|\[TOOL_CALLS\])|</tool_call>\s*\Z"
    r'|\A\s*(?:```\w*\s*)?\[?\{\s*"name"\s*:'
    r'\s*"[^"\n]*"\s*,\s*"(?:arguments|parameters)"',
    re.MULTILINE,
)


@dataclass(frozen=True, slots=True)
class Turn:
    """A reply as the loop understands it: it has calls, an answer, or a complaint about it."""

    reply: Reply
    thought: str = ""
    answer: str | None = None
    complaint: str | None = None
    advice: str | None = None
    """For the user, where the fault may be in the set-up."""


class NativeGrammar:
    def __init__(self, tools: Sequence[Tool]) -> None:
        self.tools = tools

    def request(self, system: str, history: Sequence[Message]) -> Request:
        return Request(system, history, self.tools)

    def read(self, reply: Reply) -> Turn:
        text = reply.text.strip()
        if reply.calls:
            return Turn(reply, thought=text)
        if not text:
            return Turn(reply, complaint="Your reply was empty. Call a tool, or give your answer.")
        if _STRAY_CALL.search(text):
            return Turn(
                reply,
                complaint="That call was written as text, so nothing ran. Use function calling.",
                advice="The model wrote a tool call as text. If it goes on, try --grammar text.",
            )
        return Turn(reply, answer=text)


class TextGrammar(NativeGrammar):
    def __init__(self, tools: Sequence[Tool], thoughts: bool = True) -> None:
        """`thoughts` says whether the model is asked to write one before each call and answer."""
        super().__init__(tools)
        self._format = _WITH_THOUGHTS if thoughts else _WITHOUT_THOUGHTS
        listed = (f"- {t.name}: {t.description} {to_json(t.input_schema).decode()}" for t in tools)
        parts = [
            self._format,
            "Tools, each with the JSON schema of its arguments:\n" + "\n".join(listed),
        ]
        for number, (tool, example) in enumerate(worked_examples(tools), 1):
            thought = f"Thought: {example.thought}\n" if thoughts else ""
            parts.append(
                f"Example {number}\nTask: {example.task}\n{thought}"
                f"Call: {tool.name} {json.dumps(example.arguments)}\n"
                f"Observation: {example.observation}\nAnswer: {example.answer}"
            )
        self._lesson = "\n\n".join(parts)
        self._written: dict[Message, Message] = {}

    def request(self, system: str, history: Sequence[Message]) -> Request:
        self._written = {m: self._written.get(m) or _as_text(m) for m in history}
        messages = list(self._written.values())
        return Request(f"{system}\n\n{self._lesson}", messages, stop=("\nObservation:",))

    def read(self, reply: Reply) -> Turn:
        text = reply.text.strip()
        calls: list[Call] = []
        fence, position, marked = "", 0, False
        thought_end = kept_end = len(text)
        while found := _MARKER.search(text, position):
            if calls and (
                found["word"] != "Call" or text[position : found.start()].strip(" \t\r\n`)")
            ):
                break  # All after the calls is invented: no result has come yet.
            position, word = found.end(), found["word"]
            if found["fence"]:
                if not fence and "`" not in found["info"]:
                    fence = found["fence"]
                elif fence and found["fence"].startswith(fence) and not found["info"].strip():
                    fence = ""
                continue
            marked = marked or not fence or word == "Call"
            if fence or word == "Thought":
                continue
            thought_end = min(thought_end, found.start())
            if word == "Observation":
                kept_end = found.start()
                break
            if word != "Call":
                if answer := text[found.start() if word == NOT_DONE else position :].strip():
                    return Turn(reply.replace(calls=()), _thought(text[:thought_end]), answer)
                break
            call, position = _read_call(text, position)
            calls.append(call)
            kept_end = position
        # Signatures and the like describe the whole reply, so they cannot go with a part of it.
        provider = reply.provider if kept_end == len(text) and not reply.calls else {}
        kept = reply.replace(text=text[:kept_end].strip(), calls=tuple(calls), provider=provider)
        if calls:
            return Turn(kept, _thought(text[:thought_end]))
        if text and not marked and not _STRAY_CALL.search(text):
            return Turn(kept, answer=text)
        complaint = f"That turn had no call and no answer outside a code fence. {self._format}"
        return Turn(kept, _thought(text[:thought_end]), complaint=complaint)


def worked_examples(tools: Sequence[Tool], most: int = 5) -> list[tuple[Tool, Example]]:
    """Examples of the given tools: each one's first, before any one's second."""
    own = [[(tool, example) for example in tool.examples] for tool in tools]
    return list(islice(filter(None, chain.from_iterable(zip_longest(*own))), most))


def _thought(text: str) -> str:
    return re.sub(r"\A\**Thought\**:\**", "", text).strip()


def _read_call(text: str, start: int) -> tuple[Call, int]:
    """The call at `start` and where it ends, which only parsing its JSON can tell."""
    head = _CALL.match(text, start)
    assert head
    name, start = head[1], head.end()
    if not text.startswith("{", start):
        end = text.find("\n", head.end(1)) % (len(text) + 1)
        return Call.parse(name, text[head.end(1) : end].strip("`() \r")), end
    try:
        arguments, end = json.JSONDecoder(strict=False).raw_decode(text, start)
        return Call.parse(name, json.dumps(arguments)), end
    except ValueError, RecursionError:
        invented = re.search(r"^(?:Observation|Answer):", text[start:], re.MULTILINE)
        end = start + invented.start() if invented else len(text)
        return Call.parse(name, text[start:end]), end


def _as_text(message: Message) -> Message:
    if message.role == "tool":
        return Message("user", f"Observation: {message.text}\n\n{_NEXT}")
    return Message(message.role, message.text or "(nothing)", provider=message.provider)
