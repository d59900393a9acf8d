"""The variables under which a project's own command runs, so that its runners report to us."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tar_toolkit.runners import Job
from tar_toolkit.sandbox import Sandbox
from tar_toolkit.toolchains import Toolchain, which

from .arguments import INSIDE
from .recording import with_recorder
from .short_runs import is_short

_FOR_PNPM = {"bail": "false", "verify_deps_before_run": "false", "pm_on_fail": "ignore"}
_TAP_WITHOUT_COVERAGE = {"TAP_DISABLE_COVERAGE": "1", "TAP_ALLOW_EMPTY_COVERAGE": "1"}
_VARIABLES = {
    # A task runner must run the tests, and not replay an earlier result.
    "TURBO_FORCE": "true",
    "TURBO_DAEMON": "false",
    "TURBO_TELEMETRY_DISABLED": "1",
    "NX_SKIP_NX_CACHE": "true",
    "NX_DAEMON": "false",
    "WIREIT_CACHE": "none",
    # There is no network, from which a package manager could fetch packages or itself.
    **{f"{m}_config_{key}": value for m in ("npm", "pnpm") for key, value in _FOR_PNPM.items()},
    "npm_config_manage_package_manager_versions": "false",
    "npm_config_update_notifier": "false",
    "npm_config_fetch_retries": "0",
}


def for_scripts[AnyToolchain: Toolchain](job: Job, toolchain: AnyToolchain) -> AnyToolchain:
    """The toolchain in which any step of a test script runs."""
    folders = (INSIDE, *toolchain.folders, *_package_managers(job))
    verbose = {"TARLOOP_TR_VERBOSE": "1"} if job.is_verbose else {}
    return replace(toolchain, env=toolchain.env | _VARIABLES | verbose, folders=folders)


def _package_managers(job: Job) -> Iterator[Path]:
    """The packages of those on the user's PATH, which may be links to any prefix of npm's."""
    for name in ("pnpm", "yarn"):
        if program := which(name, job.ctx.service(Sandbox).path):
            package = program.resolve().parent.parent
            if package.parts[-2:] == ("node_modules", name):
                yield from (package, program)


def with_hook(job: Job, toolchain: Toolchain) -> Toolchain:
    """The toolchain, in which Node loads `inside/hook.cjs` into every process.

    Task runners pass on few variables, but this one. So the job's place is in the file it names.
    """
    stub = job.folder / "hook.cjs"
    option = f"--require={json.dumps(str(stub), ensure_ascii=False)}"
    hook, place = json.dumps(str(INSIDE / "hook.cjs")), json.dumps(str(job.folder))
    # In a copy of the workspace, only the variable knows the copy's path.
    fallback = f"{place} + '\\n' + {json.dumps(str(job.ctx.workspace))}"
    wishes = {"isShort": is_short(job), "failFast": job.fail_fast, "isReplaced": bool(job.replaced)}
    given = f"process.env.TARLOOP_TR_JOB ?? {fallback}, {json.dumps(option)}, {json.dumps(wishes)}"
    stub.write_text(f"require({hook})({given});\n")
    variables = {"NODE_OPTIONS": option} | (_TAP_WITHOUT_COVERAGE if is_short(job) else {})
    return with_recorder(job, replace(toolchain, env=toolchain.env | variables))
