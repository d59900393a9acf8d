"""The words of a recording. Each process writes a log, which says what facts hold of what units.

A line `=N TEXT` gives a unit or a fact its number. Any other line has the number of a unit, and
then those of facts. A text starts with one of these letters, and has NUL for each line break.
"""

VARIABLE = "TARLOOP_TR_RECORD"
"""Names the folder for the logs."""
SETTINGS = "watch"
"""The file in it that has the workspace and then each watched file, with NUL between them."""
LOG = ".log"

# Units.
TEST = "t"  # With its id.
SHARED = "s"  # With the test file that it serves, or with nothing if it may serve any test.
BETWEEN = "b"  # What ran between two of unittest's tests, with a name of its own.
PROCESS = "p"  # What a process did outside of any other unit.
IMPORTS = "i"  # The part of that which ran on import.
MEMO = "m"  # What ran beneath a function that keeps its results, with that function's place.

# Facts.
LINES = "L"  # With `1,2,3 path`.
CODE_LINES = "C"  # The same, for the lines that can be seen to run.
READ = "R"  # With a path.
PARTIAL = "P"
LEFT_STATE = "S"  # A test left another working folder, module path or variables behind.
BLIND = "B"  # Any Python code may have run unseen.
UNSEEN = "U"  # With a source that was loaded, but cannot be observed.
TWIN = "W"  # With a watched source, of which a copy or a compiled form may have been loaded.
SECONDS = "T"  # With a number.
SERVES = "F"  # With a test file.
USES = "M"  # With a MEMO unit, whose function it entered.
ENDED = "E"  # With the log of a process that started and ended within the unit.
OUTLIVED = "O"  # With the log of one that started within it, and went on.
