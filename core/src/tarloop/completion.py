"""Whether the model holds its task to be done.

The tools can verify a change, but cannot tell that the model gave up, or is waiting for the user.
So the model declares that. The declaration can only make an outcome worse, never `verified`.
"""

import re

from .values import Retry, Verdict

NOT_DONE = "Task not done"
INSTRUCTION = f'If you give up, or need the user\'s reply, start your answer with "{NOT_DONE}:".'
_CONFIRM = (
    "Your answer ends with a question, and the user cannot reply during a run. If the task is done "
    f'without a reply, answer only "Task done". If not, answer "{NOT_DONE}:" and what you need.'
)
_MAX_REASON_CHARS = 300

_DECLARATION = re.compile(rf"^[#*_ \t]*{NOT_DONE}[*_]*(?:[:.][*_\s]*|$)", re.I | re.M)
_CONFIRMATION = re.compile(r"\W*Task done\b", re.I)
_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`", re.S)
_LIST_ITEM = re.compile(r"\s*(?:[-*+]|\w{1,2}[.)])\s")
_QUESTION_MARK = re.compile(r"\?[*_)]{0,3}(?:\s|\Z)|[\uff1f\u061f]")  # Also CJK's and Arabic's.


class Completion:
    """Follows the answers that a model gives with no call between them.

    Args:
        may_ask: Whether the user is there to reply, so that a closing question needs no check.

    Attributes:
        answer: The answer that stands.
        unfinished: Why the task is not done, or None if nothing says so.
    """

    def __init__(self, may_ask: bool = False) -> None:
        self._may_ask = may_ask
        self.answer = ""
        self.unfinished: str | None = None
        self._asked_to_confirm = False

    def work_went_on(self) -> None:
        """Forget what the model said of its task, since it has called a tool again."""
        self.unfinished, self._asked_to_confirm = None, False

    def read(self, answer: str) -> Retry | None:
        """Take in an answer. Returns a `Retry` if the model must first say whether it is done.

        A closing question may be a need ("Which database?") or a courtesy ("Shall I add tests?").
        The model is asked once, and only its confirmation lets that answer count as done.
        """
        was_asked, self._asked_to_confirm = self._asked_to_confirm, False
        prose = _CODE.sub("", answer)
        if _DECLARATION.search(prose):
            self.answer = answer
            why = _DECLARATION.split(answer, maxsplit=1)[-1].strip()
            first_line = why.partition("\n")[0][:_MAX_REASON_CHARS]
            self.unfinished = f"The model says that the task is not done. {first_line}".strip()
        elif was_asked:
            if not _CONFIRMATION.match(answer):
                self.unfinished = "The model ended with a question for the user."
        else:
            self.answer = answer
            if not (self.unfinished or self._may_ask) and _ends_with_question(prose):
                self._asked_to_confirm = True
                return Retry(reason=_CONFIRM)
        return None

    def apply_to(self, verdict: Verdict) -> Verdict:
        """The tools' verdict, or `stopped` if the task is not done and the verdict is no worse."""
        if not self.unfinished or verdict.outcome in ("failed", "stopped"):
            return verdict
        receipt = verdict.receipt
        if verdict.outcome != "answered":
            receipt = f"the work so far is {verdict.outcome}: {verdict.reason}\n{receipt}".strip()
        return verdict.replace(outcome="stopped", reason=self.unfinished, receipt=receipt)


def _ends_with_question(prose: str) -> bool:
    """Whether the last paragraph holds a question. A list counts with the paragraph before it."""
    for paragraph in reversed(prose.strip().split("\n\n")):
        if _QUESTION_MARK.search(paragraph):
            return True
        if paragraph.strip() and not _LIST_ITEM.match(paragraph):
            break
    return False
