"""The questions that a run puts to the person at the terminal, and what the replies mean."""

import os
from collections.abc import Awaitable, Callable

from tarloop import Approval

from .view import View

Asker = Callable[[Callable[[View], None], str], Awaitable[str]]
"""Takes a function that shows the matter, and a question about it. Returns the line typed."""

_ALLOW = "Allow this? [y]es, [N]o, [a]ll from now on, or say what to do instead: "


class Approvals:
    """Decides on changes for an Agent.

    Args:
        yes: Allow changes without asking.
        is_attended: Whether a person is there for the decisions that `yes` does not cover.
    """

    def __init__(self, ask: Asker, yes: bool, is_attended: bool) -> None:
        self._ask, self._yes, self._is_attended = ask, yes, is_attended
        self.denial: Callable[[Approval], str | None] | None = None
        """Gives a reason to deny a change without asking, even with `yes`."""

    @property
    def will_ask(self) -> bool:
        """Whether changes still need the user's reply."""
        return not self._yes

    def approver(self) -> bool | Callable[[Approval], Awaitable[bool | str]]:
        """Return what an Agent takes as `approve`. Plain `True` spares it the previews."""
        return (self._yes and not self.denial) or self.approve

    async def approve(self, approval: Approval) -> bool | str:
        """Return True to allow the change, and otherwise False or the reason."""
        if self.denial and (reason := self.denial(approval)):
            return reason
        if self._yes:
            return True
        if not os.isatty(0):
            return "there is no terminal to ask on. To allow changes, the user must pass --yes."
        reply = (await self._ask(lambda view: view.request(approval), _ALLOW)).strip()
        self._yes = reply.lower() in ("a", "all")
        if self._yes or reply.lower() in ("y", "yes"):
            return True
        return False if reply.lower() in ("", "n", "no") else f"the user says: {reply}"

    async def confirm(self, text: str, question: str) -> bool:
        """Show the text, and return whether a person says yes to the question."""
        if not (self._is_attended and os.isatty(0)):
            return False
        reply = await self._ask(lambda view: view.preview(text), f"{question} [y/N] ")
        return reply.strip().lower() in ("y", "yes")
