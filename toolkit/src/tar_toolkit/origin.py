"""Leads from a view back to the workspace that it is a copy of."""

from tarloop import Context

from .snapshots import Snapshot


class Origin:
    """A service. Outside a view, it describes the Toolbox itself."""

    def __init__(self, ctx: Context) -> None:
        self.context = ctx
        """That of the Toolbox on the user's own workspace."""
        self.is_same_environment = True
        """False in a view that runs in a throw-away environment."""
        self.snapshot: Snapshot | None = None
        """The files of the view."""
