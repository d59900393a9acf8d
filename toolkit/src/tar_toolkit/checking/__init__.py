"""The `checkers` capability of a language pack, and what `cc` and `sa` do with it.

See docs/packs/checkers.md.
"""

from typing import TYPE_CHECKING

from ..exports import lazy_exports

if TYPE_CHECKING:
    from ..diagnostics import (
        Check,
        Coverage,
        Diagnostic,
        Report,
        Severity,
        Source,
        Uncovered,
        new_diagnostics,
    )
    from .checkers import CheckCommand, Checkers
    from .chosen.finding import find_checks
    from .chosen.known import KnownChecker, ProjectCheck, Script
    from .chosen.running import CheckerProgram, files_for, find_program, run_project_check
    from .commands import run_check_command
    from .installed import InstalledCode, files_in
    from .pool import Servers
    from .readers import ReportedProblem, read_lines, read_sarif
    from .rpc import Refused
    from .running import checker_failure, combined, run_checker, scratch_folder, workspace_source
    from .scope import APART, SYNTAX_ONLY, Scope, Target, is_unplaced
    from .servers import LanguageServer, Launch, Server
    from .settings import CheckCommandSettings, CheckSettings, start_checking
    from .sources import Files
    from .verdict import Verdict

__all__ = [
    "APART",
    "SYNTAX_ONLY",
    "Check",
    "CheckCommand",
    "CheckCommandSettings",
    "CheckSettings",
    "CheckerProgram",
    "Checkers",
    "Coverage",
    "Diagnostic",
    "Files",
    "InstalledCode",
    "KnownChecker",
    "LanguageServer",
    "Launch",
    "ProjectCheck",
    "Refused",
    "Report",
    "ReportedProblem",
    "Scope",
    "Script",
    "Server",
    "Servers",
    "Severity",
    "Source",
    "Target",
    "Uncovered",
    "Verdict",
    "checker_failure",
    "combined",
    "files_for",
    "files_in",
    "find_checks",
    "find_program",
    "is_unplaced",
    "new_diagnostics",
    "read_lines",
    "read_sarif",
    "run_check_command",
    "run_checker",
    "run_project_check",
    "scratch_folder",
    "start_checking",
    "workspace_source",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "..diagnostics": (
            "Check Coverage Diagnostic Report Severity Source Uncovered new_diagnostics"
        ),
        ".checkers": "CheckCommand Checkers",
        ".chosen.finding": "find_checks",
        ".chosen.known": "KnownChecker ProjectCheck Script",
        ".chosen.running": "CheckerProgram files_for find_program run_project_check",
        ".commands": "run_check_command",
        ".installed": "InstalledCode files_in",
        ".pool": "Servers",
        ".readers": "ReportedProblem read_lines read_sarif",
        ".rpc": "Refused",
        ".running": "checker_failure combined run_checker scratch_folder workspace_source",
        ".scope": "APART SYNTAX_ONLY Scope Target is_unplaced",
        ".servers": "LanguageServer Launch Server",
        ".settings": "CheckCommandSettings CheckSettings start_checking",
        ".sources": "Files",
        ".verdict": "Verdict",
    },
)
