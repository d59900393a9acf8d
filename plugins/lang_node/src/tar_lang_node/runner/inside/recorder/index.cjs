// Node loads this into each process and thread of a recorded run. It keeps a log of what runs
// there, one JSON object a line, which ../digest reads when the run has ended.
const { threadId } = require("node:worker_threads");
const openLog = require("./log.cjs");
const watchOutside = require("./outside.cjs");

const [{ stringify }, { apply }] = [JSON, Reflect];
const KEY = Symbol.for("tarloop.recorder");

module.exports = (folder, workspace) => {
  if (process[KEY]) return;
  const [parent, parentRoot] = process.env.TARLOOP_TR_PARENT?.split("\n") ?? [];
  // In a copy of the workspace, only the variables know the copy's path.
  const log = openLog(folder, parentRoot ?? process.env.TARLOOP_TR_JOB?.split("\n")[1] ?? workspace);
  process.env.TARLOOP_TR_PARENT = `${log.name}\n${log.root}`;
  log.write({ open: { parent, pid: process.pid, ppid: process.ppid, threadId, at: log.now() } });
  const outside = watchOutside(log);
  let code = { release() {}, take() {} };
  try {
    code = require("./code.cjs")(log);
  } catch (error) {
    // `node --test` has no inspector in the process that only starts the others.
    if (!process.execArgv.includes("--test")) log.write({ error: String(error) });
  }

  const flush = log.guarded(() => {
    code.take();
    outside.noteRequired();
  });
  // What follows is done for these test files: for all if it is empty, and for those that it
  // loads if it is null. `isFresh` tells that the runner loads every module anew for them.
  const begin = log.guarded((tests, isFresh = false) => {
    if (code.isAtEndOnly) return;
    outside.forget();
    if (isFresh) code.release();
    log.write({ begin: { tests: tests?.map(log.relative), isFresh, at: log.now() } });
  });
  const turnTo = (tests, isFresh) => {
    if (!code.isAtEndOnly) flush();
    begin(tests, isFresh);
  };
  const timed = log.guarded((id, milliseconds) => {
    log.save("seconds.jsonl", `${stringify([id, milliseconds / 1000])}\n`, "a");
  });
  Object.defineProperty(process, KEY, { value: { begin, flush, timed, turnTo } });

  // After every listener, since those may run the project's code, or when one of them exits.
  let isExiting = false;
  const close = () => {
    flush();
    log.write({ close: true });
  };
  log.around(process, "emit", (emit, self, values) => {
    if (values[0] !== "exit") return apply(emit, self, values);
    isExiting = true;
    try {
      return apply(emit, self, values);
    } finally {
      close();
    }
  });
  log.around(process, "exit", (exit, self, values) => (isExiting && close(), apply(exit, self, values)));

  // jest has no hook in its workers that leaves the project's own in place. They send each result.
  if (process.env.JEST_WORKER_ID && process.send) {
    log.before(process, "send", ([message]) => message?.[1]?.testFilePath && turnTo(null, true));
  }
};
