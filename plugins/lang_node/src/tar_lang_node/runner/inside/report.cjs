// Writes a run's events, one JSON object a line, as they happen. `read_events` reads them.
const fs = require("node:fs");
const path = require("node:path");
const { fileURLToPath } = require("node:url");
const { inspect, stripVTControlCharacters } = require("node:util");

const LIMIT = 4000;
const CONTEXT = 300;
const [folder, root] = process.env.TARLOOP_TR_JOB.split("\n");
const FRAME = /^\s*(?:at (?:async )?(?:.*? \()?)?((?:file:\/\/)?\/.*?):(\d+)(?::\d+)?\)?$/;

// Tests replace such things, and mocha's are reported on while they do.
const [{ writeSync }, { stringify }] = [fs, JSON];
const events = fs.openSync(path.join(folder, "events.jsonl"), "a");

// It is there only in a recorded run.
const recorder = process[Symbol.for("tarloop.recorder")];

function emit(event, { milliseconds, ...fields } = {}) {
  if (milliseconds >= 0) recorder?.timed(fields.id, milliseconds);
  if (event === "begin") fields = { runner: process.env.TARLOOP_TR_RUNNER, language: "node" };
  writeSync(events, stringify({ event, ...fields }) + "\n");
}

function relative(file) {
  return path.relative(root, file.startsWith("file://") ? fileURLToPath(file) : file);
}

function mark(count) {
  return count ? `[${count.toLocaleString("en-US")} characters cut]` : "";
}

function shorten(text) {
  if (text.length <= LIMIT) return text;
  return text.slice(0, LIMIT / 2) + mark(text.length - LIMIT) + text.slice(-LIMIT / 2);
}

// The two sides of a comparison as text, for `describe`. It goes deep only if it has to.
function compared(expected, actual) {
  const whole = { maxArrayLength: null, maxStringLength: null, breakLength: Infinity, compact: true, sorted: true };
  const at = (depth) => ({ expected: inspect(expected, { ...whole, depth }), actual: inspect(actual, { ...whole, depth }) });
  const shallow = at(6);
  return shallow.expected === shallow.actual ? at(20) : shallow;
}

// Two long texts, less most of what they share at their start and at their end.
function withoutShared(a, b) {
  if (Math.max(a.length, b.length) <= LIMIT) return [a, b];
  const most = Math.min(a.length, b.length);
  let [start, end] = [0, 0];
  while (start < most && a[start] === b[start]) start++;
  while (start + end < most && a[a.length - end - 1] === b[b.length - end - 1]) end++;
  [start, end] = [start, end].map((count) => Math.max(count - CONTEXT, 0));
  return [a, b].map((text) => mark(start) + text.slice(start, text.length - end) + mark(end));
}

// The frames in the project's code, the deepest last, from [file, line] pairs or a stack's text.
function frames(stack) {
  const places = Array.isArray(stack)
    ? stack
    : shorten(stack).split("\n").flatMap((line) => (FRAME.test(line) ? [FRAME.exec(line).slice(1)] : []));
  return places
    .map(([file, line]) => [relative(file), Number(line)])
    .filter(([file, line]) => line && !file.startsWith("..") && !file.includes("node_modules/"))
    .reverse();
}

// `printed` is shown only by a verbose call, and `output` always.
function describe(text, { stack = text, expected, actual, output = "", printed = "", phase = "" } = {}) {
  if (expected !== undefined) [expected, actual] = withoutShared(String(expected), String(actual));
  const plain = (value) => stripVTControlCharacters(shorten(String(value))).replaceAll(root + "/", "");
  return {
    message: plain(text).replace(/\n\s+at .*/g, ""),
    frames: frames(typeof stack === "string" ? stripVTControlCharacters(stack) : stack),
    ...(expected === undefined ? {} : { expected: plain(expected), actual: plain(actual) }),
    output: plain(output),
    phase,
    details: printed ? [["output", [plain(printed)]]] : [],
  };
}

// Gives each test its id. Those with one title are numbered, so that none hides another.
function namer() {
  const seen = new Map();
  return (file, titles) => {
    const id = `${relative(file)}::${titles.join(" > ")}`;
    seen.set(id, (seen.get(id) ?? 0) + 1);
    return seen.get(id) > 1 ? `${id} [${seen.get(id)}]` : id;
  };
}

// Tells whether a test is selected: by its id, or by a folder, file or group that holds it.
function wanted() {
  const select = new Set(JSON.parse(fs.readFileSync(path.join(folder, "job.json"), "utf8")));
  const holders = (id) => [...id.matchAll(/\/|::| > |$/g)].map((mark) => id.slice(0, mark.index));
  return (id) => !select.size || holders(id).some((holder) => select.has(holder));
}

module.exports = { compared, describe, emit, folder, namer, recorder, relative, shorten, wanted };
