// Reads the recorder's logs as spans: stretches of a process or thread that served the same tests.
const fs = require("node:fs");
const path = require("node:path");

function readLog(folder, file) {
  const spanOf = (begin) => ({ ...begin, ran: [], reads: [], started: [], children: 0, descendants: 0, isTaken: false });
  const log = { name: path.basename(file, ".log"), spans: [spanOf({ at: 0 })], threads: new Set(), isClosed: false, isBroken: false };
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
    else if (entry.thread) log.threads.add(entry.thread);
    else if (entry.close) log.isClosed = true;
    else log.isBroken = true;
  }
  return log;
}

// Gives each span its `tests`, which is empty if it served all, and `isRunners`, if it is a
// runner's own work. Without a runner's word, a span served the test files that it loaded.
function attribute(log, outer, outcomes, testFiles) {
  for (const span of log.spans) {
    const files = [...new Set(span.ran.map((script) => script.file))];
    span.tests = outer?.tests.length ? outer.tests : (span.tests ?? files.filter((file) => outcomes.has(file)));
    // Where results name no files, there is only the look of a test file to go by.
    const mayTest = !outcomes.size && (outer?.isRunners === false || files.some((file) => testFiles.has(file)));
    span.isRunners = !span.tests.length && !mayTest;
  }
}

// Returns the logs, parents first. `outcomes` are the test files that have results.
function readLogs(folder, outcomes, testFiles) {
  const logs = fs.readdirSync(folder).filter((file) => file.endsWith(".log")).map((file) => readLog(folder, file));
  const byName = new Map(logs.map((log) => [log.name, log]));
  for (const log of logs.sort((one, other) => one.at - other.at)) {
    const parent = byName.get(log.parent);
    const outer = parent?.spans.findLast((span) => span.at <= log.at);
    attribute(log, outer, outcomes, testFiles);
    if (!outer) continue;
    if (log.threadId) {
      log.isByTest = outer.isRunners === false && parent.threads.has(log.threadId);
      continue;
    }
    log.isByTest = !outer.isRunners || outer.started.some((one) => one.byProject && one.pid === log.pid);
    outer.descendants += 1;
    // What a shell started in passing says nothing of what else the shell did.
    if (parent.pid === log.ppid) outer.children += 1;
  }
  return logs;
}

module.exports = { readLogs };
