// Writes a run's events, one JSON object a line, as they happen. `read_events` reads them.
const fs = require("node:fs");
const path = require("node:path");
const { fileURLToPath } = require("node:url");
const { inspect, stripVTControlCharacters } = require("node:util");

const LIMIT = 4000;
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

function shorten(text) {
  if (text.length <= LIMIT) return text;
  const cut = (text.length - LIMIT).toLocaleString("en-US");
  return `${text.slice(0, LIMIT / 2)}[${cut} characters cut]${text.slice(-LIMIT / 2)}`;
}

function show(value) {
  return inspect(value, { depth: 6, breakLength: Infinity, sorted: true });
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

function describe(text, { stack = text, expected, actual, output = "", phase = "" } = {}) {
  const plain = (value) => stripVTControlCharacters(shorten(String(value))).replaceAll(root + "/", "");
  return {
    message: plain(text).replace(/\n\s+at .*/g, ""),
    frames: frames(typeof stack === "string" ? stripVTControlCharacters(stack) : stack),
    ...(expected === undefined ? {} : { expected: plain(expected), actual: plain(actual) }),
    output: plain(output),
    phase,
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

module.exports = { describe, emit, folder, namer, recorder, relative, shorten, show, wanted };
