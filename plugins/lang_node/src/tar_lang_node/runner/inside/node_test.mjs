import report from "./report.cjs";

const { describe, emit, namer, relative, shorten, show } = report;

export default async function* (events) {
  const name = namer();
  const titles = [];
  const outputs = new Map();
  emit("begin");
  for await (const { type, data = {} } of events) {
    // Node reports a file as a test of its own if it has no tests, or if its process fails.
    const file = data.file && relative(data.file);
    const isFile = data.nesting === 0 && data.file && data.name && relative(data.name) === file;
    if (type === "test:stdout" || type === "test:stderr") {
      outputs.set(file, shorten((outputs.get(file) ?? "") + data.message));
    } else if (type === "test:start") {
      titles.splice(data.nesting, Infinity, data.name);
    } else if (isFile && type === "test:fail") {
      if (data.details.error.failureType === "subtestsFailed") continue;
      const output = outputs.get(file) ?? "";
      const thrown = /^\w*Error\b.*/m.exec(output)?.[0];
      const text = thrown ?? `The file's process failed: ${data.details.error.message}`;
      const failure = describe(text, { stack: output, output: thrown ? "" : output });
      emit("result", { id: file, outcome: "error", failure });
    } else if (!isFile && (type === "test:pass" || type === "test:fail")) {
      const error = data.details.error;
      const isSuite = data.details.type === "suite";
      if (isSuite && !data.skip && (!error || error.failureType === "subtestsFailed")) continue;
      const id = name(data.file ?? ".", [...titles.slice(0, data.nesting), data.name]);
      const reason = typeof data.skip === "string" ? describe(data.skip) : null;
      const milliseconds = data.details.duration_ms;
      emit("result", { id, outcome: outcomeOf(data), failure: error ? failure(error) : reason, milliseconds });
    }
    if (process.env.TARLOOP_TR_BAIL && type === "test:fail" && data.todo === undefined) process.exit(1);
  }
  emit("end");
}

function outcomeOf({ skip, todo, details }) {
  if (skip !== undefined) return "skipped";
  if (todo !== undefined) return details.error ? "xfailed" : "skipped";
  return details.error ? "failed" : "passed";
}

function failure(error) {
  const cause = error.cause instanceof Object ? error.cause : error;
  const compared = /equal$/i.test(cause.operator ?? "") && !/^not/.test(cause.operator);
  return describe(cause === error ? error.message : `${cause.name}: ${cause.message}`, {
    stack: cause.stack ?? "",
    ...(compared ? { expected: show(cause.expected), actual: show(cause.actual) } : {}),
  });
}
