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
const COMPILER = /^\S*\/esbuild /;

const footprints = new Map();
const codeLines = new Map();
const unmeasured = new Map();
const scripts = new Map();
const [loaded, opened, taken] = [new Set(), new Set(), new Set()];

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
  const compiled = text ? textOf(path.join(folder, text)) : null;
  const places = placesOf(root, file, compiled, shift, !visible.has(file));
  const points = [];
  for (const source of places?.files ?? []) {
    if (!watched.has(source)) continue;
    add(codeLines, source);
    for (const [line, row, column, lastRow, isStatement] of watched.get(source)) {
      const offsets = places.offsetsOf(source, row, column, lastRow);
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
  const ranges = functions.flatMap(([name, , [[start, ...rest], ...blocks]]) => [[start + name.startsWith("<instance"), ...rest], ...blocks]);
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
      // A watched file's first line may not have run, so the one after its last stands for loading.
      if (visible.has(source)) add(shared.lines, source, question.ends[source] ?? 1);
    }
    const [source, line] = (!isModule && places.placeOf(start, end)) || [];
    if (visible.has(source) && !watched.has(source)) add(own.lines, source, line);
  }
  for (const { source, line } of executed(points, functions)) add(own.lines, source, line);
}

// `ran` has the sources that its process ran.
function addReads(span, own, ran) {
  for (const { how, path: file, byProject } of span.reads) {
    const isSource = SOURCE.test(file);
    // A runner looks through the whole project for tests, and loads sources for any of them.
    if (!byProject && (span.isRunners ? isSource || how !== "opened" : outcomes.has(file) || (isSource && loaded.has(file)))) continue;
    if (how === "walked") own.is_partial = true;
    else if (how === "listed") own.read.add(`${file}/`);
    else if (!ran.has(file) && file !== ".") own.read.add(file);
    if (how === "opened" && byProject && isSource) opened.add(file);
  }
}

function addStarted(span, own, descendants) {
  const engine = span.started.find((one) => OTHER_ENGINE.test(one.command));
  if (engine) doubt(`The tests started ${path.basename(engine.command.split(" ")[0])}, in which nothing is recorded.`);
  const programs = span.started.filter((one) => (one.byProject || !span.isRunners) && !COMPILER.test(one.command));
  own.is_partial ||= Boolean(engine) || programs.length > span.children;
  if (programs.filter((one) => RUNS_SCRIPTS.test(one.command)).length > descendants) {
    doubt("The tests started a script that did not run with the recorder.");
  }
}

// For a process or thread that was ended from outside, or in which the recorder failed.
function addLoss(log) {
  const { tests, isRunners, reads } = log.spans.at(-1);
  // Compilers keep threads, which load none of the sources.
  const sources = reads.filter((one) => one.how === "opened" && SOURCE.test(one.path));
  if (log.threadId && !log.isBroken && !sources.length) return;
  footprint(tests, isRunners).is_partial = true;
  doubt("A process or thread of the tests ended before it could report.");
}

const logs = readLogs(folder, outcomes, testFiles);
for (const { spans } of logs) {
  const isFresh = spans.some((span) => span.isFresh);
  for (const [index, span] of spans.entries()) {
    // A module that is loaded once serves all the tests that come later in its process.
    const users = isFresh || !span.tests.length ? span.tests : [...new Set(spans.slice(index).flatMap((one) => one.tests))];
    for (const script of span.ran) addScript(script, footprint(span.tests, span.isRunners), footprint(users, true));
    if (span.isTaken && !span.isRunners) for (const test of span.tests.length ? span.tests : [""]) taken.add(test);
  }
}
for (const log of logs) {
  const ran = new Set(log.spans.flatMap((span) => span.ran.flatMap((script) => [script.file, ...(describe(script).places?.files ?? [])])));
  const descendants = log.spans.reduce((sum, span) => sum + span.descendants, 0);
  for (const span of log.spans) {
    addReads(span, footprint(span.tests, span.isRunners), ran);
    addStarted(span, footprint(span.tests, span.isRunners), descendants);
  }
  if (log.isBroken || (log.isByTest && !log.isClosed)) addLoss(log);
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
