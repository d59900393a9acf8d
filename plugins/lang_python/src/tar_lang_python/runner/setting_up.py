"""Tells a run that was set up wrongly from one whose tests fail."""

import re

from tar_toolkit.runners import Exit, SuiteReport
from tarloop import CannotCheck

from ..toolchain import Python
from .suites import PythonSuite

_ADD_COMMAND = 'In tarloop.toml, add under [tr]: command = "what you type to run the tests"'
_REFUSED = re.compile(
    r"unrecognized arguments: .*|Missing required plugins: .*|Unknown config option: .*"
)
_NO_SETTINGS = re.compile(r"Requested settings? .*but settings are not configured")
_NO_MODULE = re.compile(r"ModuleNotFoundError: No module named '(\w+)'")
_NOT_PREPARED = re.compile(
    r"ModuleNotFoundError|ImproperlyConfigured|AppRegistryNotReady|ImportPathMismatch"
    r"|import file mismatch|fixture '.*' not found"
)
USAGE = 4
"""pytest's exit code for options or settings that it cannot take."""


def refused_option(ending: Exit) -> str | None:
    """What pytest said, if it lacks the plugin for an option or a setting."""
    found = _REFUSED.search(ending.output) if ending.exit_code == USAGE else None
    return found[0][:200] if found else None


def check_set_up(suite: PythonSuite, python: Python, report: SuiteReport) -> None:
    """Raises CannotCheck if the errors of a run come from the way in which it was started."""
    causes = (*report.problems, *report.failures.values())
    messages = [cause.message or cause.output for cause in causes]
    if unset := next(filter(None, map(_NO_SETTINGS.search, messages)), None):
        raise CannotCheck(
            f"The tests need a set-up that tr did not find ({unset[0]}). {_ADD_COMMAND}"
        )
    if not messages or "failed" in report.outcomes.values():
        return
    first = messages[0].partition("\n")[0][:200]
    if python.setup and all(map(_NO_MODULE.search, messages)):
        raise CannotCheck(f"The project has no environment yet ({first}). Run: {python.setup}")
    is_guess = suite.declared.unread and suite.pytest is None and not suite.command
    if is_guess and all(map(_NOT_PREPARED.search, messages)):
        raise CannotCheck(
            f"tr cannot follow how {suite.declared.unread} runs the tests, and without that they"
            f" do not load ({first}). {_ADD_COMMAND}"
        )
