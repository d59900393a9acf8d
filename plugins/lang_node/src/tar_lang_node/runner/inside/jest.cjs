const { compared, describe, emit, namer, recorder, relative, shorten } = require("./report.cjs");

const OUTCOMES = { passed: "passed", failed: "failed", focused: "not_run" };

module.exports = class {
  #busy = new Set();

  onRunStart() {
    emit("begin");
  }

  onTestStart(test) {
    emit("busy", { id: relative(test.path) });
    this.#busy.add(relative(test.path));
    // jest sets this in its own process if it runs the tests there.
    if (process.env.JEST_WORKER_ID) recorder?.turnTo([test.path], true);
  }

  onTestResult(_, file) {
    const name = namer();
    const output = (file.console ?? []).map((entry) => shorten(entry.message)).join("\n");
    for (const test of file.testResults) {
      const id = name(file.testFilePath, [...test.ancestorTitles, test.title]);
      let outcome = OUTCOMES[test.status] ?? "skipped";
      if (outcome === "passed" && test.failing) outcome = "xfailed";
      if (outcome === "passed" && test.invocations > 1) outcome = "flaky";
      const cause = outcome === "failed" ? failure(test, output) : null;
      emit("result", { id, outcome, failure: cause, milliseconds: test.duration });
    }
    const id = relative(file.testFilePath);
    if (file.testExecError) {
      const error = file.testExecError;
      const text = error.message || error.stack || file.failureMessage;
      const details = { stack: error.stack ?? "", phase: "loading or a hook" };
      emit("result", { id, outcome: "error", failure: describe(text, details) });
    }
    emit("idle", { id });
    this.#busy.delete(id);
  }

  onRunComplete(_, results) {
    if (process.env.JEST_WORKER_ID) recorder?.turnTo([], true);
    // Under --bail, the files that were cut short have not failed.
    for (const id of results.numFailedTests ? this.#busy : []) emit("idle", { id });
    if (results.runExecError) emit("problem", { failure: describe(results.runExecError.message) });
    if (!results.wasInterrupted) emit("end");
  }
};

function failure(test, output) {
  const detail = test.failureDetails?.[0];
  const sides = detail?.matcherResult ?? detail ?? {};
  const hasBoth = typeof sides === "object" && "expected" in sides && "actual" in sides;
  const values = hasBoth ? compared(sides.expected, sides.actual) : {};
  return describe(test.failureMessages[0] ?? "", { ...values, output });
}
