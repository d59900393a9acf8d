"""What tests were seen to run and to read."""

from dataclasses import dataclass, field

SOMEWHERE = 0
"""Stands for a line in `Footprint.lines` where a source ran, but it is not known which part."""


@dataclass(frozen=True)
class Watch:
    """Asks a runner to record what the tests do."""

    files: frozenset[str] = frozenset()
    """The sources whose every executed line is wanted, relative to the workspace."""
    is_optional: bool = False
    """If so, a runner records only where that costs next to nothing."""


@dataclass
class Footprint:
    """What one unit of tests did: one test where the runner can tell, or else a file or package."""

    tests: list[str] = field(default_factory=list)
    """The unit, as ids of tests and paths of test files. Empty for every test of the suite."""
    lines: dict[str, set[int]] = field(default_factory=dict)
    """For each source of the workspace that ran: in a watched file, every line that did. In any
    other, one line of each function that was entered, or else `SOMEWHERE`."""
    read: set[str] = field(default_factory=set)
    """The other paths of the workspace that were opened or looked for. A folder that was listed
    ends with a slash."""
    is_shared: bool = False
    """Whether this ran for the tests and not in one of them: on import, or in a shared fixture."""
    is_partial: bool = False
    """Whether they also ran something that could not be observed, such as another program."""
    leaves_state: bool = False
    """Whether they left their process changed for later tests, as by moving to another folder."""


@dataclass
class Recording:
    """The footprints of one run."""

    footprints: list[Footprint] = field(default_factory=list)
    languages: set[str] = field(default_factory=set)
    """The packs that observed it. A watched source of theirs that no footprint has never ran,
    unless it is `unmeasured`."""
    code_lines: dict[str, set[int]] = field(default_factory=dict)
    """For each watched source that was loaded, the lines that can be seen to run."""
    unmeasured: dict[str, str] = field(default_factory=dict)
    """The watched sources that may have run unseen, each with the reason."""
    knows_reads: bool = True
    """False if files may have been read that no footprint names."""
    seconds: dict[str, float] = field(default_factory=dict)
    """How long each test took, by its id, as far as the runner tells."""

    def add(self, other: Recording) -> None:
        """Take in the recording of another runner or suite."""
        self.footprints += other.footprints
        self.languages |= other.languages
        for path, lines in other.code_lines.items():
            self.code_lines[path] = self.code_lines.get(path, set()) | lines
        self.unmeasured |= other.unmeasured
        self.knows_reads &= other.knows_reads
        self.seconds |= other.seconds
