// Loaded into the process of each test file. Node itself takes an early exit(0) for a pass.
if (process.env.NODE_TEST_CONTEXT && process.env.TARLOOP_TR_JOB) {
  const { emit, relative } = require("./report.cjs");
  delete process.env.TARLOOP_TR_JOB;
  const id = relative(process.argv[1]);
  emit("busy", { id });
  process.once("beforeExit", () => emit("idle", { id }));
  process.once("exit", () => {
    const byForceExit = /at process\.exit .*\n.*node:internal\/test_runner/.test(new Error().stack);
    if (byForceExit) emit("idle", { id });
  });
}
