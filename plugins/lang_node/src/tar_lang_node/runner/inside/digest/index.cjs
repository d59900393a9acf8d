// Turns the recorder's logs into footprints. It runs in the sandbox after the tests, so that it
// sees the builds and source maps on their layer. recording.py asks the question, and reads this.
const fs = require("node:fs");
const path = require("node:path");
const { readLogs } = require("./logs.cjs");
const { placesOf, textOf } = require("./places.cjs");

const [out, root] = process.env.TARLOOP_TR_JOB.split("\n");
const folder = process.argv[2];
const question = JSON.parse(fs.readFileSync(path.join(out, "question.json"), "utf8"));
const [visible, outcomes, testFiles] = [question.sources, question.outcomes, question.testFiles].map((all) => new Set(all));
const watched = new Map(Object.entries(question.watched));

const SOMEWHERE = 0;
const SOURCE = /\.[cm]?[jt]sx?$/;
const RUNS_SCRIPTS = /\b(node|npm|npx|pnpm|yarn|tsx)\b|\.[cm]?[jt]s\b/;
const OTHER_ENGINE = /^\S*(chrom|firefox|webkit|msedge|electron|headless|workerd|Cypress)|(^|[ /])(bun|deno) /;
const COMPILER = /^\S*\/esbuild |^node \(a thread\)$/;

const footprints = new Map();
const codeLines = new Map();
const unmeasured = new Map();
const scripts = new Map();
const loaded = new Set();

function footprint(tests, isShared) {
  const key = JSON.stringify([tests, isShared]);
  if (!footprints.has(key)) footprints.set(key, { tests, lines: new Map(), read: new Set(), is_shared: isShared, is_partial: false });
  return footprints.get(key);
}

function add(map, file, ...lines) {
  if (!map.has(file)) map.set(file, new Set());
  for (const line of lines) map.get(file).add(line);
}

function doubt(reason, files = watched.keys()) {
  for (const file of files) if (watched.has(file) && !unmeasured.has(file)) unmeasured.set(file, reason);
}

// What is known of a script's text: its `places`, and where each watched line's code is in it.
function describe({ file, text, shift }) {
  const key = `${text} ${shift} ${file}`;
  if (scripts.has(key)) return scripts.get(key);
  const places = placesOf(root, file, text ? textOf(path.join(folder, text)) : null, shift, !visible.has(file));
  const points = [];
  for (const source of places?.files ?? []) {
    if (!watched.has(source)) continue;
    add(codeLines, source);
    for (const [line, row, column, isStatement] of watched.get(source)) {
      const offsets = places.offsetsOf(source, row, column);
      if (offsets.length) add(codeLines, source, line);
      else if (isStatement && source !== file) doubt(`Its build, ${file}, leaves out or merges statements.`, [source]);
      points.push(...offsets.map((offset) => ({ source, line, offset })));
    }
  }
  const sources = (places?.files ?? [file]).filter((source) => visible.has(source));
  const lists = sources.some((source) => textOf(path.join(root, source))?.includes("import.meta.glob"));
  scripts.set(key, { places, points: points.sort((one, other) => one.offset - other.offset), lists });
  return scripts.get(key);
}

// The points that ran. V8's ranges nest, and the innermost one decides.
function executed(points, functions) {
  // The range of a class's fields may be the whole class, which is defined even if never made.
  const ranges = functions.flatMap(([name, , own]) => (name.startsWith("<") ? [[own[0][0] + 1, ...own[0].slice(1)], ...own.slice(1)] : own));
  ranges.sort((one, other) => one[0] - other[0] || other[1] - one[1]);
  const open = [];
  let next = 0;
  return points.filter(({ offset }) => {
    while (ranges[next]?.[0] <= offset) open.push(ranges[next++]);
    while (open.at(-1)?.[1] <= offset) open.pop();
    return open.at(-1)?.[2];
  });
}

// Adds a script's coverage to a footprint, and its loading to a shared one.
function addScript(script, own, shared) {
  const { file, functions } = script;
  const { places, points, lists } = describe(script);
  const files = places?.files ?? [file];
  for (const source of [file, ...files]) loaded.add(source);
  own.is_partial ||= lists;
  // Data, styles and components count as read.
  for (const source of [file, ...files]) if (!visible.has(source) || !files.includes(source)) shared.read.add(source);
  if (SOURCE.test(file) && !visible.has(file) && !files.some((source) => visible.has(source))) {
    own.is_partial = true;
    return doubt(`The tests ran ${file}, a generated file with no source map for today's sources.`);
  }
  if (!places) {
    if (visible.has(file)) add(shared.lines, file, SOMEWHERE);
    return doubt("It was compiled with no usable source map.", [file]);
  }
  for (const [name, hasBlocks, ranges] of functions) {
    const [start, end, count] = ranges[0];
    if (!ranges.some((range) => range[2])) continue;
    if (!hasBlocks && count) doubt("V8 did not count its blocks.", files);
    const isModule = /^(Object\.<anonymous>)?$/.test(name) && start <= (places.first ?? 0) && end >= (places.last ?? 0);
    for (const source of isModule ? files : []) {
      if (visible.has(source)) add(shared.lines, source, ...(watched.has(source) ? [] : [1]));
    }
    const [source, line] = (!isModule && places.placeOf(start, end)) || [];
    if (visible.has(source) && !watched.has(source)) add(own.lines, source, line);
  }
  for (const { source, line } of executed(points, functions)) add(own.lines, source, line);
}

function addReads(span, own) {
  for (const { how, path: file, byProject } of span.reads) {
    const isSource = SOURCE.test(file);
    // A runner looks through the whole project for tests, and loads sources for any of them.
    if (!byProject && (span.isRunners ? isSource || how !== "opened" : outcomes.has(file))) continue;
    if (how === "walked") own.is_partial = true;
    else if (how === "listed") own.read.add(`${file}/`);
    else if (!ranIn(span).has(file)) own.read.add(file);
    if (how === "opened" && byProject && isSource) opened.add(file);
  }
}

const opened = new Set();
const ranIn = (span) => (span.sources ??= new Set(span.family.flatMap((one) => one.ran.map((script) => script.file))));

function addStarted(span, own) {
  const commands = span.started.filter((one) => one.byProject || !span.isRunners).map((one) => one.command);
  const engine = span.started.find((one) => OTHER_ENGINE.test(one.command));
  if (engine) doubt(`The tests started ${path.basename(engine.command.split(" ")[0])}, in which nothing is recorded.`);
  const programs = commands.filter((command) => !COMPILER.test(command));
  const recorded = span.children.filter((log) => !log.threadId).length;
  own.is_partial ||= Boolean(engine) || programs.length > recorded;
  if (programs.filter((command) => RUNS_SCRIPTS.test(command)).length > span.descendants) {
    doubt("The tests started Node without the recorder's variables.");
  }
}

const logs = readLogs(folder, outcomes, testFiles);
const taken = new Set();
for (const log of logs) {
  const spans = log.spans;
  for (const [index, span] of spans.entries()) {
    span.family = spans;
    span.descendants = logs.filter((other) => other.parent === log.name && !other.threadId).length;
    const own = footprint(span.tests, span.isRunners);
    // A module that is loaded once serves all the tests that come later in its process.
    const later = spans.some((one) => one.isFresh) ? [span] : spans.slice(index);
    const users = span.tests.length ? [...new Set(later.flatMap((one) => one.tests))] : [];
    const shared = footprint(users, true);
    for (const script of span.ran) addScript(script, own, shared);
    addReads(span, own);
    addStarted(span, own);
    if (span.isTaken && !span.isRunners) for (const test of span.tests.length ? span.tests : outcomes) taken.add(test);
    if (span.isTaken && !span.isRunners) taken.add("");
  }
  const last = spans.at(-1);
  if (log.isBroken || (log.isByTest && !log.isClosed && !log.threadId)) {
    footprint(last.tests, last.isRunners).is_partial = true;
    doubt("A process of the tests was ended before it could report.");
  }
}
for (const test of outcomes) if (!taken.has(test)) footprint([test], false).is_partial = true;
if (!taken.size || question.passed.some((test) => !taken.has(test))) {
  if (!outcomes.size) footprint([], false).is_partial = true;
  doubt("Some tests ran where nothing is recorded.");
}
doubt("The tests read it, and may have run its text.", [...opened].filter((file) => !loaded.has(file)));

const plain = (_, value) => (value instanceof Set ? [...value] : value instanceof Map ? Object.fromEntries(value) : value);
const told = [...footprints.values()].filter((one) => one.lines.size || one.read.size || one.is_partial);
const parts = [...told.map((one) => ({ footprints: [one] })), { code_lines: codeLines, unmeasured }];
fs.writeFileSync(path.join(out, "recording.jsonl"), parts.map((part) => `${JSON.stringify(part, plain)}\n`).join(""));
