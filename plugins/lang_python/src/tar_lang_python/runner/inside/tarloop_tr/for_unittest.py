"""Reports on unittest's text runner, and so on all that is built on it, such as Django's."""

from __future__ import annotations

import functools
import importlib.machinery
import importlib.util
import inspect
import itertools
import json
import os
import re
import sys
import types
import unittest
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, redirect_stderr, redirect_stdout
from typing import Any

from . import facts, options, recording, stuck
from .recording.recorder import Recorder
from .report import VARIABLE, Job
from .values import shorten

_OUTCOMES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addSubTest": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "xfailed",
    "addUnexpectedSuccess": "failed",
}
_UNRUN = (types.CoroutineType, types.GeneratorType, types.AsyncGeneratorType)


def install() -> None:
    runner: Any = unittest.TextTestRunner
    original = runner.run

    def run(self: Any, suite: Any) -> Any:
        job = Job.claim()
        if not job:
            return original(self, suite)
        job.emit("begin", runner="unittest", language="python")
        stuck.report_on_signal(job)
        fail_unrun_bodies()
        reporter, make = Reporter(job, suite), self._makeResult
        self._makeResult = lambda: reporter.watch(make())
        self.failfast = self.failfast or options.is_set(options.FAIL_FAST)
        recorder = recording.current()
        with _boundaries(recorder, reporter.ids) if recorder else nullcontext():
            result = original(self, suite)
        job.emit("end")
        os.environ["TARLOOP_TR_JOB"] = job.place  # The command may run another suite.
        return result

    runner.run = run


@contextmanager
def _boundaries(recorder: Recorder, ids: dict[str, str]) -> Iterator[None]:
    """Tell the recorder where tests begin and end, in Django's forked workers too.

    What runs between two tests, such as `setUpClass`, serves the files of both.
    """
    result: Any = unittest.TestResult
    start, stop = result.startTest, result.stopTest
    token, getpid, numbers = os.urandom(6).hex(), os.getpid, itertools.count()
    running, unit = None, recorder.enter(facts.BETWEEN + token)

    def start_test(self: Any, test: Any) -> Any:
        nonlocal running, unit
        if running is None and (name := ids.get(test.id())):
            recorder.note(facts.SERVES + name.partition("::")[0])
            recorder.leave(unit)
            running, unit = test, recorder.enter(facts.TEST + name)
        return start(self, test)

    def stop_test(self: Any, test: Any) -> Any:
        nonlocal running, unit
        if running is test:
            file = unit.name[1:].partition("::")[0]
            recorder.leave(unit)
            name = f"{facts.BETWEEN}{token}-{getpid()}-{next(numbers)}"
            running, unit = None, recorder.enter(name)
            recorder.note(facts.SERVES + file)
        elif running is None and (name := ids.get(test.id(), "")):  # Skipped without a start.
            recorder.note(facts.SERVES + name.partition("::")[0])
        return stop(self, test)

    result.startTest, result.stopTest = start_test, stop_test
    try:
        yield
    finally:
        result.startTest, result.stopTest = start, stop
        recorder.leave(unit)


def fail_unrun_bodies() -> None:
    """TestCase passes a test that only made a coroutine or a generator, and so ran no line."""
    case: Any = unittest.TestCase
    original = case._callTestMethod

    def call(self: Any, method: Callable[[], Any]) -> None:
        @functools.wraps(method)
        def checked() -> Any:
            made = method()
            if isinstance(made, _UNRUN):
                getattr(made, "close", str)()
                kind = "yields" if isinstance(made, types.GeneratorType) else "is async"
                fix = "Use subTest" if kind == "yields" else "Use IsolatedAsyncioTestCase"
                self.fail(f"The test {kind}, so unittest.TestCase never runs its body. {fix}.")
            return made

        for name in ("setUp", "tearDown"):
            if inspect.iscoroutinefunction(getattr(self, name)):
                self.fail(f"{name} is async, so unittest.TestCase never runs its body.")
        original(self, checked)

    if original.__module__ != __name__:
        case._callTestMethod = call


def _cases(suite: Any, keep: Callable[[Any], bool]) -> Iterator[Any]:
    """The tests in a suite, which loses those that are not to be kept."""
    dropped = set()
    for test in list(suite) if isinstance(suite, unittest.BaseTestSuite) else [suite]:
        if isinstance(test, unittest.BaseTestSuite):
            yield from _cases(test, keep)
        elif keep(test):
            yield test
        elif test is not suite:
            dropped.add(id(test))
    if dropped:
        suite._tests[:] = [test for test in suite._tests if id(test) not in dropped]


class _Tee:
    """Stands in for a stream, and keeps a copy of the text that is written to it."""

    def __init__(self, stream: Any, copy: list[str]) -> None:
        self._stream, self._copy = stream, copy

    def write(self, text: str) -> Any:
        self._copy.append(str(text))
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class Reporter:
    def __init__(self, job: Job, suite: Any) -> None:
        self.job = job
        self.printed: list[str] = []
        """By the test that is running."""
        self.ids = {test.id(): self._id(test) for test in _cases(suite, self._wanted)}
        job.emit_ids("collected", list(self.ids.values()))

    def _wanted(self, test: Any) -> bool:
        name = self._id(test)
        if _stands_in(test):  # It stays unless it is known to be a file that nobody asked for.
            asked = any(selector.startswith(name + "::") for selector in self.job.select)
            return asked or not name.endswith(".py") or self.job.wants(name)
        return self.job.wants(name)

    def _id(self, test: Any) -> str:
        if _stands_in(test):
            return self._file(test._testMethodName)
        doctest = getattr(test, "_dt_test", None)
        if doctest and doctest.filename:
            return f"{self.job.relative(doctest.filename)}::{doctest.name}"
        module, name = type(test).__module__, test.id()
        name = name[len(module) + 1 :] if name.startswith(module + ".") else name
        return f"{self._file(module)}::{name.replace('.', '::', 1)}"

    def _file(self, module: str) -> str:
        """`main` names a module that it could not load by its path."""
        path = getattr(sys.modules.get(module), "__file__", module * os.path.isabs(module))
        if not path:
            ends = (module.replace(".", "/") + end for end in (".py", "/__init__.py"))
            paths = (os.path.join(folder, end) for end in ends for folder in sys.path)
            path = next((path for path in paths if os.path.isfile(path)), None)
        return self.job.relative(os.path.abspath(path)) if path else module

    def watch(self, result: Any) -> Any:
        def wrap(name: str) -> None:
            original = getattr(result, name)

            def method(test: Any, *details: Any) -> Any:
                self._report(name, test, details)
                return original(test, *details)

            setattr(result, name, method)

        for name in ("startTest", *_OUTCOMES):
            wrap(name)
        if self.job.is_verbose:
            self._copy_prints(result)
        return result

    def _copy_prints(self, result: Any) -> None:
        start, stop, streams = result.startTest, result.stopTest, ExitStack()

        def start_test(test: Any) -> None:
            start(test)  # With --buffer, this replaces the streams.
            streams.enter_context(redirect_stdout(_Tee(sys.stdout, self.printed)))
            streams.enter_context(redirect_stderr(_Tee(sys.stderr, self.printed)))

        def stop_test(test: Any) -> None:
            streams.close()
            self.printed.clear()
            stop(test)

        result.startTest, result.stopTest = start_test, stop_test

    def _report(self, method: str, test: Any, details: tuple[Any, ...]) -> None:
        test = getattr(test, "test_case", test) if type(test).__name__ == "_SubTest" else test
        name = test.id()
        if method == "startTest":
            self.job.emit("start", id=self.ids.get(name) or self._id(test))
            return
        outcome, failure = _OUTCOMES[method], None
        if method == "addUnexpectedSuccess":
            failure = {"message": "It passed, but is marked as an expected failure."}
        elif outcome == "skipped":
            failure = self.job.describe_skip(str(details[0]), sys.exc_info()[1])
        elif outcome == "failed":
            if details[-1] is None:  # A subtest that passed.
                return
            failure = self._describe(details[-1])
            if method == "addSubTest":
                failure["message"] += f"\nin the subtest{details[0].id()[len(name) :]}"
        if fixture := re.fullmatch(r"(\w+) \((.+)\)", name):  # "setUpClass (module.Class)"
            ids = [id for key, id in self.ids.items() if key.startswith(fixture[2] + ".")]
            failure = failure and {**failure, "phase": fixture[1]}
        else:
            ids = [self.ids.get(name) or self._id(test)]
        if outcome == "failed" and (fixture or _stands_in(test)):
            outcome = "error"
        for id in ids or [name]:
            self.job.emit("result", id=id, outcome=outcome, failure=failure)

    def _describe(self, caught: Any) -> dict[str, Any]:
        error = caught[1]
        if error.__traceback__ is None and caught[2]:  # It came from one of Django's workers.
            error = error.with_traceback(caught[2])
        failure = self.job.describe(error)
        if failure["message"].startswith("ImportError: Failed to import test module"):
            # The loader keeps the cause only as text.
            places = re.findall(r'File "(.+)", line (\d+)', str(error))
            failure["frames"] = self.job.own((path, int(line)) for path, line in places)
            failure["message"] = str(error).strip().splitlines()[-1]
        if self.printed:
            failure["details"].append(("output", [shorten("".join(self.printed))]))
        return failure


def _stands_in(test: Any) -> bool:
    """Whether the loader made this test for a module that failed to import, or skipped itself."""
    return type(test).__module__ == "unittest.loader"


def _load(name: str, folder: str) -> Any:
    """The module at a path, even where another folder has a file or a package of its name."""
    top = name.partition(".")[0]
    taken = getattr(sys.modules.get(top), "__file__", None)
    if sys.path[:1] != [folder]:
        sys.path.insert(0, folder)
    if taken and not taken.startswith((f"{folder}/{top}.", f"{folder}/{top}/")):
        alias = f"{top}_{len(sys.modules)}"
        found: Any = importlib.machinery.PathFinder.find_spec(top, [folder])
        spec: Any = importlib.util.spec_from_file_location(alias, found.origin)
        sys.modules[alias] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[alias])
        name = alias + name[len(top) :]
    return importlib.import_module(name)


def _for_pytest(module: Any) -> Iterator[str]:
    """The module's classes of tests that are no TestCase, nor the base of another class."""
    for name, value in vars(module).items():
        if name.startswith("Test") and type(value) is type and value.__module__ == module.__name__:
            known = issubclass(value, unittest.TestCase) or value.__subclasses__()
            if not known and any(method.startswith("test") for method in vars(value)):
                yield name


def main() -> int:
    """Run the job's files. Unlike `unittest discover`, this reaches folders that are no package."""
    job = Job(os.environ[VARIABLE])
    with open(os.path.join(job.folder, "unittest.json"), "rb") as file:
        files = [job.root + path for path in json.load(file)]
    install()
    loader: Any = unittest.loader
    suite, modules = unittest.TestSuite(), {}
    discovered: set[str | None] = set()
    for path in sorted(files, key=lambda path: not path.endswith("/__init__.py")):
        folder, name = os.path.split(os.path.splitext(path)[0])
        while os.path.isfile(os.path.join(folder, "__init__.py")):
            folder, package = os.path.split(folder)
            name = package if name == "__init__" else f"{package}.{name}"
        try:
            modules[path] = module = _load(name, folder)
            if path in discovered:
                continue
            if path.endswith("/__init__.py") and hasattr(module, "load_tests"):
                found = loader.TestLoader().discover(os.path.dirname(path), top_level_dir=folder)
                homes = {sys.modules.get(type(case).__module__) for case in _cases(found, bool)}
                discovered.update(getattr(home, "__file__", None) for home in homes)
            else:
                found = loader.TestLoader().loadTestsFromModule(module, pattern="test*.py")
            suite.addTest(found)
        except unittest.SkipTest as reason:
            suite.addTest(loader._make_skipped_test(path, reason, unittest.TestSuite))
        except BaseException:
            suite.addTest(loader._make_failed_import_test(path, unittest.TestSuite)[0])
    left = [f"{job.relative(path)}::{c}" for path in modules for c in _for_pytest(modules[path])]
    for test in filter(job.wants, left):
        job.emit("gap", failure={"message": f"{test} is no TestCase, and runs only under pytest."})
    return 0 if unittest.TextTestRunner().run(suite).wasSuccessful() else 1
