import report from "./report.cjs";

const { compared, describe, emit, namer, relative, shorten } = report;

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
      const cause = error ? failure(error, outputs.get(file)) : reason;
      emit("result", { id, outcome: outcomeOf(data), failure: cause, milliseconds });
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

// Node tells only from which file a print came.
function failure(error, printed) {
  const cause = error.cause instanceof Object ? error.cause : error;
  const hasBoth = /equal$/i.test(cause.operator ?? "") && !/^not/.test(cause.operator);
  return describe(cause === error ? error.message : `${cause.name}: ${cause.message}`, {
    stack: cause.stack ?? "",
    printed,
    ...(hasBoth ? compared(cause.expected, cause.actual) : {}),
  });
}
