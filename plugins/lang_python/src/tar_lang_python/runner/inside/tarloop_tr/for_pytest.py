"""The pytest plugin that selects tests and reports on them. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import os
import re
import unittest
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from . import bytecode, facts, for_unittest, options, recording, stuck
from .report import Job
from .values import compared, shorten

if TYPE_CHECKING:  # Python 3.8 could not evaluate this.
    from .recording.recorder import Recorder

    Wrapper = Generator[None, Any, None]

# From version 8.4, pytest fails such a test itself.
_CANNOT_RUN = re.compile("async def function and no async plugin|yield tests were removed")
_NOT_SUPPORTED = "pytest cannot run a test that yields, nor an async one without a plugin."


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: Any) -> Wrapper:
    job = Job.claim()
    if job:
        job.emit("begin", runner=f"pytest {pytest.__version__}", language="python")
        early_config.pluginmanager.register(Reporter(job, early_config))
        early_config.pluginmanager.register(Observer(job, early_config))
        if options.is_set(options.IS_PART):
            _spare_coverage(early_config.known_args_namespace)
    outcome = yield
    if job and outcome.excinfo:
        error = outcome.excinfo[1]
        job.emit("problem", failure=job.describe(error.__cause__ or error))


def _keeps_workers(given: Any) -> bool:
    """Whether xdist is to start workers. Its `loadgroup` changes the ids of tests."""
    is_needless = options.is_set(options.IS_SHORT) and getattr(given, "dist", "") != "loadgroup"
    has_workers = getattr(given, "numprocesses", None) and not is_needless
    return bool(has_workers or getattr(given, "tx", None))


def _spare_coverage(given: Any) -> None:
    """Turn pytest-cov off. Workers would start it by themselves, so there only its gate goes."""
    if getattr(given, "cov_source", None):
        given.cov_fail_under = 0
        if not _keeps_workers(given):
            given.cov_source = []


def pytest_configure(config: Any) -> None:
    here = os.getcwd()
    if "[" in here and getattr(config, "args", None) == [here]:
        config.args[:] = ["."]  # pytest would take the `[` for the start of a test's parameters.
    if place := getattr(config, "workerinput", {}).get("tarloop"):
        bytecode.keep_out(os.environ.get(options.REPLACED, "").split("\n"))
        config.pluginmanager.register(Observer(Job(place), config))
    elif os.environ.get("PYTEST_PLUGINS") == __name__ and not config.getoption("tx", None):
        del os.environ["PYTEST_PLUGINS"]  # Only xdist's workers need it, not what tests start.


def _cannot_be_made(collector: Any, name: str, value: Any) -> bool:
    """pytest passes over a class of tests that has a constructor, with only a warning."""
    return (
        isinstance(value, type)
        and not issubclass(value, unittest.TestCase)
        and collector.istestclass(value, name)
        and getattr(value, "__test__", True)
        and any(map(collector.funcnamefilter, dir(value)))
        and any(getattr(value, m) is not getattr(object, m) for m in ("__init__", "__new__"))
    )


def _id(job: Job, config: Any, nodeid: str) -> str:
    path, mark, name = nodeid.partition("::")
    return job.relative(os.path.normpath(os.path.join(str(config.rootdir), path))) + mark + name


class Observer:
    """Works where the tests run, which is in a worker under xdist, and annotates their reports."""

    def __init__(self, job: Job, config: Any) -> None:
        self.job, self.config = job, config
        self.compared: dict[str, str] = {}
        self.failed: set[str] = set()
        for_unittest.fail_unrun_bodies()
        if recorder := recording.current():
            config.pluginmanager.register(Boundaries(job, config, recorder))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> Wrapper:
        if self.job.select:
            items[:] = [i for i in items if self.job.wants(_id(self.job, self.config, i.nodeid))]
        before = list(items)
        yield
        kept = {item.nodeid for item in items}  # A conftest.py may drop some without a word.
        self.pytest_deselected([item for item in before if item.nodeid not in kept])

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Wrapper:
        report = (yield).get_result()
        if report.failed and getattr(report, "call", None):
            error = report.call.excinfo.value
            while error.__cause__ and type(error).__module__.startswith(("_pytest", "pytest")):
                error = error.__cause__
            report.tarloop = self.job.describe(error)
        elif report.skipped:
            report.tarloop = self._describe_skip(report, getattr(report, "call", None))

    def pytest_deselected(self, items: list[Any]) -> None:
        self.job.emit_ids("deselected", [_id(self.job, self.config, i.nodeid) for i in items])

    @pytest.hookimpl(hookwrapper=True)
    def pytest_pycollect_makeitem(self, collector: Any, name: str, obj: Any) -> Wrapper:
        yield
        if name == "load_tests" or _cannot_be_made(collector, name, obj):
            where = _id(self.job, self.config, collector.nodeid)
            self.job.emit_ids("uncollected", [f"{where}::{name}"])

    def pytest_assertrepr_compare(self, op: str, left: object, right: object) -> None:
        self.compared = compared(left, right) if op == "==" else {}

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Wrapper:
        report = (yield).get_result()
        sides, self.compared = self.compared, {}
        if report.failed:
            self.failed.add(item.nodeid)
            if call.excinfo:
                report.tarloop = self._describe(item, call.excinfo.value, report, sides)
        elif report.skipped:
            report.tarloop = self._describe_skip(report, call)
        report.tarloop_retried = item.nodeid in self.failed

    def _describe_skip(self, report: Any, call: Any) -> dict[str, Any]:
        reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else ""
        error = call.excinfo.value if call and call.excinfo else None
        return self.job.describe_skip(re.sub("^Skipped:? ?", "", str(reason)), error)

    def _describe(
        self, item: Any, error: BaseException, report: Any, sides: dict[str, str]
    ) -> dict[str, Any]:
        failure = self.job.describe(error)
        if type(error) is AssertionError and " == " in failure["message"]:
            failure = {**sides, **failure}
        if reason := getattr(report.longrepr, "errorstring", None):  # A fixture is missing.
            failure["message"] = reason.strip().splitlines()[0]
        elif type(item).__name__ == "DoctestItem":
            failure["message"] = shorten(str(report.longrepr))
        if not failure["frames"] and item.location[1] is not None:
            failure["frames"] = [
                (_id(self.job, self.config, item.location[0]), item.location[1] + 1)
            ]
        return failure


class Boundaries:
    """Tells the recorder where each test, and each fixture that serves several, begins and ends."""

    def __init__(self, job: Job, config: Any, recorder: Recorder) -> None:
        self.job, self.config, self.recorder = job, config, recorder

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Wrapper:
        unit = self.recorder.enter(facts.TEST + _id(self.job, self.config, item.nodeid))
        yield
        self.recorder.leave(unit)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_fixture_setup(self, request: Any) -> Wrapper:
        if request.scope == "function":
            yield
            return
        name, recorder = facts.SHARED, self.recorder
        if request.scope in ("class", "module"):
            name += _id(self.job, self.config, request.node.nodeid.partition("::")[0])
        units = [recorder.enter(name)]
        # Finalizers run last to first, so these two enclose the fixture's own.
        request.addfinalizer(lambda: recorder.leave(units[-1]))
        yield
        request.addfinalizer(lambda: units.append(recorder.enter(name)))
        recorder.leave(units[0])


class Reporter:
    """Turns pytest's reports into events."""

    def __init__(self, job: Job, config: Any) -> None:
        self.job, self.config = job, config
        self.outcomes: dict[str, str] = {}
        self.skips: dict[str, Any] = {}
        stuck.report_on_signal(job, self._captured)

    def _captured(self) -> str:
        return "".join(self.config.pluginmanager.getplugin("capturemanager").read_global_capture())

    def _id(self, nodeid: str) -> str:
        return _id(self.job, self.config, nodeid)

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> None:
        """What failed in the user's own last run must not narrow this one."""
        config.option.lf = config.option.stepwise = False
        if options.is_set(options.FAIL_FAST):
            config.option.maxfail = 1
        if getattr(config.option, "numprocesses", None) and not _keeps_workers(config.option):
            config.option.numprocesses, config.option.dist = 0, "no"

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["tarloop"] = self.job.place

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self.job.emit_ids("collected", [self._id(nodeid) for nodeid in ids])

    def pytest_collection_finish(self, session: Any) -> None:
        self.job.emit_ids("collected", [self._id(item.nodeid) for item in session.items])

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self._fail(report, "error", "collection")
        elif report.skipped:
            skip = getattr(report, "tarloop", None)
            self.job.emit("result", id=self._id(report.nodeid), outcome="skipped", failure=skip)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.job.emit("start", id=self._id(nodeid))

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            in_test = report.when == "call"
            self._fail(report, "failed" if in_test else "error", "" if in_test else report.when)
        elif report.when == "teardown":  # Only now is it certain that the test ended well.
            if outcome := self.outcomes.pop(report.nodeid, None):
                skip = self.skips.pop(report.nodeid, None)
                self.job.emit("result", id=self._id(report.nodeid), outcome=outcome, failure=skip)
        elif report.skipped and _CANNOT_RUN.search(str(report.longrepr)):
            self.job.emit("gap", failure={"message": _NOT_SUPPORTED})
            self.outcomes[report.nodeid] = "not_run"
        elif report.skipped:
            self.outcomes[report.nodeid] = "xfailed" if hasattr(report, "wasxfail") else "skipped"
            self.skips[report.nodeid] = getattr(report, "tarloop", None)
        elif report.passed and report.when == "call":
            retried = getattr(report, "tarloop_retried", False)
            self.outcomes[report.nodeid] = "flaky" if retried else "passed"

    def _fail(self, report: Any, outcome: str, phase: str) -> None:
        failure = getattr(report, "tarloop", None) or {"message": shorten(str(report.longrepr))}
        output = shorten("".join(text for _, text in report.sections))
        failure = {**failure, "output": output, "phase": phase}
        self.job.emit("result", id=self._id(report.nodeid), outcome=outcome, failure=failure)

    def pytest_internalerror(self, excinfo: Any) -> None:
        self.job.emit("problem", failure=self.job.describe(excinfo.value))

    def pytest_unconfigure(self) -> None:
        self.job.emit("end")
