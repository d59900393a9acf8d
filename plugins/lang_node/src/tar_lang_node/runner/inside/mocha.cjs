const { compared, describe, emit, namer, recorder, relative, shorten, wanted } = require("./report.cjs");

module.exports = class {
  constructor(runner, { grep, invert }) {
    const [name, wants, ids, dropped] = [namer(), wanted(), new Map(), new Set()];
    const id = (test) => {
      const first = test.retriedTest?.() ?? test; // A retry is a copy.
      if (!ids.has(first)) ids.set(first, name(first.file ?? ".", first.titlePath()));
      return ids.get(first);
    };
    const result = (test, outcome, failure) =>
      emit("result", { id: id(test), outcome, failure, milliseconds: test.duration });
    const collect = (suite) => {
      const fresh = suite.tests.filter((test) => !ids.has(test));
      const chosen = fresh.filter((test) => wants(id(test)));
      for (const test of fresh) if (!wants(id(test))) dropped.add(test);
      for (const test of chosen) {
        const matches = !grep || (test.fullTitle().search(grep) >= 0) !== Boolean(invert);
        emit(matches ? "collected" : "deselected", { ids: [id(test)] });
      }
      suite.tests = suite.tests.filter((test) => !dropped.has(test));
      suite.suites.forEach(collect);
    };
    let running = null;
    let printed = "";
    if (process.env.TARLOOP_TR_VERBOSE) copyPrints((text) => (printed = shorten(printed + text)));

    emit("begin");
    collect(runner.suite); // Before `.only` removes the others.
    const { filterOnly } = runner.suite;
    runner.suite.filterOnly = function () {
      emit("gap", { failure: describe("A `.only` keeps the other tests from running.") });
      return filterOnly.call(this);
    };
    process.once("exit", () => collect(runner.suite)); // An async `describe` adds them too late.
    runner.on("start", () => collect(runner.suite)); // Under --delay, they come only now.
    runner.on("test", (test) => emit("start", { id: id((running = test)) }));
    runner.on("test", () => (printed = ""));
    runner.on("test end", () => (running = null));
    runner.on("pending", (test) => result(test, "skipped"));
    runner.on("pass", (test) => result(test, test.currentRetry() ? "flaky" : "passed"));
    runner.on("fail", (what, error) => {
      const phase = what.type === "test" ? "" : "a hook";
      const cause = failure(error, phase, printed);
      if (!phase) return result(what, "failed", cause);
      const file = what.parent?.file ?? what.file;
      if (running) result(running, "error", cause);
      else if (!file) emit("problem", { failure: cause });
      else {
        const titles = what.parent.titlePath().join(" > ");
        emit("result", { id: relative(file) + (titles && `::${titles}`), outcome: "error", failure: cause });
      }
      running = null;
    });
    runner.on("end", () => emit("end"));
    if (recorder) recordByFile(runner);
  }

  // After all teardown. A test that failed may have left a server open, and mocha would wait for it.
  done(failures, finish) {
    finish(failures);
    if (failures) process.exit(Math.min(failures, 255));
  }
};

// Loading, and the root's `before` and `after` hooks, serve all files.
function recordByFile(runner) {
  let current;
  const turnTo = (file) => {
    if (file !== current) recorder.turnTo(file ? [file] : []);
    current = file;
  };
  recorder.begin([]);
  runner.on("suite", (suite) => suite.parent?.root && suite.total() && turnTo(suite.file));
  runner.on("test", (test) => turnTo(test.file));
  runner.on("hook", (hook) => hook.parent.root && hook.title.startsWith('"after all"') && turnTo());
  runner.on("end", () => turnTo());
}

function copyPrints(keep) {
  for (const stream of [process.stdout, process.stderr]) {
    const { write } = stream;
    stream.write = function (chunk, ...rest) {
      keep(String(chunk));
      return write.call(this, chunk, ...rest);
    };
  }
}

function failure(error, phase, printed) {
  const hasBoth = error.showDiff !== false && error.expected !== undefined && "actual" in error;
  return describe(`${error.name ?? "Error"}: ${error.message}`, {
    stack: String(error.stack ?? ""),
    phase,
    printed,
    ...(hasBoth ? compared(error.expected, error.actual) : {}),
  });
}
