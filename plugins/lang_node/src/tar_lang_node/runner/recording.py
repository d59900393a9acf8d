"""Puts the recorder into a run, and reads what it saw. The work is done in `inside/`."""

import json
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from pydantic import TypeAdapter

from tar_toolkit.runners import (
    PASSING,
    Footprint,
    Job,
    Recording,
    SuiteReport,
    file_of,
    read_source,
)
from tar_toolkit.toolchains import Toolchain
from tar_toolkit.workspace import Workspace
from tarloop import CannotCheck, in_thread

from .. import NODE
from ..toolchain import find_node
from .arguments import INSIDE, TYPE_TESTS
from .code_lines import code_lines

OPTION_VARIABLE = "TARLOOP_TR_RECORDER"
"""Holds the option that loads the recorder, for a script that sets NODE_OPTIONS itself."""
_DIGEST_GRACE_S = 30
# Node and the compilers read these without `fs`.
_READ_NATIVELY = ("package.json", "tsconfig.json")


def with_recorder[AnyToolchain: Toolchain](job: Job, toolchain: AnyToolchain) -> AnyToolchain:
    """The toolchain in which every Node process is recorded, if the job needs that.

    V8's counters cost more than an optional recording may.
    """
    if not job.watch or job.watch.is_optional:
        return toolchain
    folder = job.recordings / "node"
    stub = folder / "node_modules/start.cjs"  # There, Node's own coverage leaves it out.
    shutil.copytree(INSIDE / "recorder", stub.parent, dirs_exist_ok=True)
    places = ", ".join(json.dumps(str(place)) for place in (folder, job.ctx.workspace))
    stub.write_text(f"require('./index.cjs')({places});\n")
    option = f"--require={json.dumps(str(stub), ensure_ascii=False)}"
    variables = {
        "NODE_OPTIONS": f"{option} {toolchain.env.get('NODE_OPTIONS', '')}".strip(),
        OPTION_VARIABLE: option,
        "NODE_DISABLE_COMPILE_CACHE": "1",  # Cached code has no counters.
    }
    return replace(toolchain, env=toolchain.env | variables)


async def read(job: Job, report: SuiteReport) -> Recording | None:
    """What the recorder saw, or None if no Node process ran with it."""
    folder = job.recordings / "node"
    if not job.watch or not any(folder.glob("*.log")):
        return None
    watched = sorted(path for path in job.watch.files if path.endswith(NODE.suffixes))
    try:
        recording = await _digest(job.step(), report, watched)
    except CannotCheck, ValueError:
        unmeasured = dict.fromkeys(watched, "The record of the run is unreadable.")
        recording = Recording(
            [Footprint(is_partial=True)], unmeasured=unmeasured, knows_reads=False
        )
    recording.languages = {NODE.name}
    recording.seconds = dict(_seconds(job))
    return recording


async def _digest(job: Job, report: SuiteReport, watched: list[str]) -> Recording:
    files = (await job.ctx.service(Workspace).current(names_only=True)).files
    sources = {f for f in (*files, *job.replaced) if f.endswith(NODE.suffixes)} - job.written
    lines = await in_thread(lambda: {path: code_lines(path, _text(job, path)) for path in watched})
    outcomes = [(file_of(test), outcome) for test, outcome in report.outcomes.items()]
    outcomes = [(file, outcome) for file, outcome in outcomes if file.endswith(NODE.suffixes)]
    passed = {file for file, outcome in outcomes if outcome in PASSING}
    question = {
        "sources": list(sources),
        "watched": lines,
        "ends": {path: _text(job, path).count("\n") + 2 for path in watched},
        "outcomes": list({file for file, _ in outcomes}),
        "passed": [file for file in passed if not TYPE_TESTS.search(file)],
        "testFiles": job.suite.files or [f for f in sources if "test" in f or "spec" in f],
    }
    (job.folder / "question.json").write_text(json.dumps(question))
    node = await find_node(job.ctx, job.suite.project if job.suite.language else None)
    argv = [node.executable, INSIDE / "digest/index.cjs", job.recordings / "node"]
    node = replace(node, folders=(INSIDE, *node.folders))
    if (ending := await job.run(argv, node, grace_s=_DIGEST_GRACE_S)).exit_code != 0:
        raise CannotCheck(ending.output)
    recording, adapter = Recording(), TypeAdapter(Recording)
    for line in job.lines("recording.jsonl"):
        recording.add(adapter.validate_json(line))
    for path in watched:
        if not lines[path]:  # Such as a file of types, which is never loaded.
            recording.code_lines[path] = set()
    ran = {path for footprint in recording.footprints for path in footprint.lines}
    folders = {folder for path in ran for folder in PurePosixPath(path).parents}
    settings = {str(folder / name) for folder in folders for name in _READ_NATIVELY}
    recording.footprints.append(Footprint(read=settings, is_shared=True))
    return recording


def _text(job: Job, path: str) -> str:
    if path in job.replaced:
        return job.replaced[path].decode(errors="replace")
    return read_source(job.ctx, path)


def _seconds(job: Job) -> Iterator[tuple[str, float]]:
    """The durations that our reporters noted."""
    adapter = TypeAdapter(tuple[str, float])
    for line in replace(job, folder=job.recordings / "node").lines("seconds.jsonl"):
        try:
            yield adapter.validate_json(line)
        except ValueError:
            continue
