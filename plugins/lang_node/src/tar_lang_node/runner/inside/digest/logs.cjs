// Reads the recorder's logs as spans: stretches of a process or thread that served the same tests.
const fs = require("node:fs");
const path = require("node:path");

function readLog(folder, file) {
  const spanOf = (begin) => ({ ...begin, ran: [], reads: [], started: [], children: [], isTaken: false });
  const log = { name: path.basename(file, ".log"), spans: [spanOf({ at: 0 })], isClosed: false, isBroken: false };
  for (const line of fs.readFileSync(path.join(folder, file), "utf8").split("\n").filter(Boolean)) {
    const span = log.spans.at(-1);
    let entry;
    try {
      entry = JSON.parse(line);
    } catch {
      entry = { error: true };
    }
    if (entry.open) Object.assign(log, entry.open);
    else if (entry.begin) log.spans.push(spanOf(entry.begin));
    else if (entry.ran) Object.assign(span, { ran: span.ran.concat(entry.ran), isTaken: true });
    else if (entry.read) span.reads.push(entry.read);
    else if (entry.started) span.started.push(entry.started);
    else if (entry.close) log.isClosed = true;
    else log.isBroken = true;
  }
  return log;
}

// Returns the logs, parents first. Each span gains `tests`, which is empty if it served all, and
// `isRunners`, if it is a runner's own work and no test's. `outcomes` are the files with results.
function readLogs(folder, outcomes, testFiles) {
  const logs = fs.readdirSync(folder).filter((file) => file.endsWith(".log")).map((file) => readLog(folder, file));
  const byName = new Map(logs.map((log) => [log.name, log]));
  for (const log of logs.sort((one, other) => one.at - other.at)) {
    const parent = byName.get(log.parent);
    const outer = parent?.spans.findLast((span) => span.at <= log.at);
    // What a shell started in passing says nothing of what else the shell did.
    if (parent?.pid === (log.threadId ? log.pid : log.ppid)) outer?.children.push(log);
    log.isByTest = Boolean(outer?.started.some((one) => one.byProject) || outer?.isRunners === false);
    for (const span of log.spans) {
      const files = [...new Set(span.ran.map((script) => script.file))];
      if (log.isByTest && outer.isRunners === false) Object.assign(span, { tests: outer.tests, isRunners: false });
      else if (span.tests) span.isRunners = !span.tests.length;
      else {
        span.tests = files.filter((file) => outcomes.has(file));
        span.isRunners = !span.tests.length && !files.some((file) => testFiles.has(file));
      }
    }
  }
  return logs;
}

module.exports = { readLogs };
