"""What a policy can ask of `tr` beyond the arguments that a model has."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from .footprints import Recording, Watch

_CURRENT: ContextVar[RunRequest | None] = ContextVar("tarloop_run_request", default=None)


@dataclass
class RunRequest:
    """Options for the calls of `tr` that are made inside `with request.applied()`."""

    watch: Watch | None = None
    files: Mapping[str, bytes] = field(default_factory=dict)
    """Content that the tests see in place of these files'. It needs `Sandbox.can_overlay`."""
    fail_fast: bool = False
    """Whether the run may end at its first failure."""
    is_verbose: bool = False
    """Whether failures are to come with their `details`. `tr` sets it from its `verbose`."""
    is_aside: bool = False
    """Whether it is an experiment, which leaves no history and, if isolated, waits for no turn."""
    recording: Recording | None = None
    """Set by `tr`, if `watch` was given."""
    job_folders: list[Path] = field(default_factory=list)
    """Set by `tr`: where its jobs write their reports while they run."""

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Apply the request to this task, and to those that it starts."""
        token = _CURRENT.set(self)
        try:
            yield
        finally:
            _CURRENT.reset(token)

    @staticmethod
    def current() -> RunRequest | None:
        """Return the request that applies, if any."""
        return _CURRENT.get()
