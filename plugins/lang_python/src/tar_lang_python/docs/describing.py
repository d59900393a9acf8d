"""Has the project's own Python describe compiled modules, in the sandbox."""

import json
from pathlib import Path
from typing import Any

from tar_toolkit.docs import DocSource
from tar_toolkit.sandbox import Sandbox
from tarloop import CannotCheck

_PROBE = Path(__file__).with_name("probe.py")
_TIMEOUT_S = 60


async def describe(sandbox: Sandbox, source: DocSource, modules: list[str]) -> dict[str, Any]:
    """What importing the modules shows, or under `gap` why that failed."""
    standard = source.role == "standard"
    try:
        done = await sandbox.run(
            [source.interpreter, "-ISB" if standard else "-B", _PROBE],
            readable=[_PROBE],
            env={"OPENBLAS_NUM_THREADS": "1"},
            stdin=" ".join(modules),
            timeout_s=_TIMEOUT_S,
            read_only=True,
            max_output=200_000_000,
        )
    except CannotCheck as error:
        return {"gap": str(error)}
    try:
        report = json.loads(done.stdout.rpartition("\n")[2])
        # Some modules need a display or an extra. Only a package that fails as a whole is a fault.
        if failed := [why for name, why in report["failed"].items() if name in source.provides]:
            report["gap"] = "" if standard or report["modules"] else f"{failed[0]}."
        return dict(report)
    except ValueError, KeyError, TypeError, AttributeError:
        late = f"Importing took over {_TIMEOUT_S} s." if done.timed_out else None
        why = late or sandbox.blame(done.output) or done.stderr.strip()[-200:]
        return {"gap": why or f"Python ended with code {done.returncode}."}
