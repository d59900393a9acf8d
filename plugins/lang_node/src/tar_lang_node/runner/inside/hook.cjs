// Node loads this into each process of a command that tr runs as it is. If the process is a test
// runner that we know, its command line gains our reporter and loses what would never end.
const fs = require("node:fs");
const path = require("node:path");
const { pathToFileURL } = require("node:url");

const ours = (name) => path.join(__dirname, name);
// Vite refuses to load a file from outside the project, but leaves a data URL to Node.
const forVitest = `export { default } from "${pathToFileURL(ours("vitest.mjs"))}"`;
const RUNNERS = [
  {
    program: /^(.*\/node_modules\/vitest)\/vitest\.mjs$/,
    unless: /^(bench|list|init|typecheck|--merge-?[rR]eports)/,
    dropped: /^(-[wu]|--(run|watch|ui|update))(=.*)?$/,
    added: ["--run", "--reporter=dot", `--reporter=data:text/javascript,${encodeURIComponent(forVitest)}`],
    coverage: [/^--(no-)?coverage(\.enabled)?(=.*)?$/, "--coverage.enabled=false"],
    bail: "--bail=1",
  },
  {
    program: /^(.*\/node_modules\/(?:jest|jest-cli|react-scripts))\/(?:bin\/jest|scripts\/test)\.js$/,
    unless: /^--(clearCache|listTests|showConfig|init)/,
    dropped: /^(-u|--(updateSnapshot|watch|watchAll|ci))(=.*)?$/,
    added: ["--ci", "--watchAll=false", "--no-watchman", `--reporters=${ours("jest.cjs")}`],
    coverage: [/^--(coverage|collect-?[cC]overage)(=.*)?$/, "--coverage=false"],
    bail: "--bail",
  },
  {
    program: /^(.*\/node_modules\/mocha)\/bin\/_?mocha(?:\.c?js)?$/,
    dropped: /^(-[wp]|--(watch|parallel|dry-run))(=.*)?$/,
    added: ["--no-parallel", "--no-watch", "--full-trace", `--reporter=${ours("mocha.cjs")}`],
    bail: "--bail",
  },
  {
    program: /^(.*\/node_modules\/ava)\/(?:entrypoints\/)?cli\.m?js$/,
    unless: /^(debug|reset-cache)$/,
    dropped: /^(-[wut]|--(watch|update-snapshots|tap))$/,
    added: ["--tap"],
  },
];

function realPath(file) {
  try {
    return fs.realpathSync(file);
  } catch {
    return file;
  }
}

// c8 and nyc only measure in a short run: their thresholds are for the whole suite.
function dropThresholds(words) {
  if (/^(report|check-coverage)$/.test(words[0])) process.exit(0);
  const kept = words.filter((word) => !/^--(100|check-coverage)(=.*)?$/.test(word));
  process.argv.splice(2, Infinity, "--check-coverage=false", "--100=false", ...kept);
}

module.exports = (job, option, { isShort, failFast, isReplaced }) => {
  const [node, script = "", ...words] = process.argv;
  const program = realPath(script);
  if (isShort && /\/node_modules\/(c8|nyc)\/bin\/\1\.js$/.test(program)) return dropThresholds(words);
  // It would take a replaced file, whose time is in the past, for built already.
  if (isReplaced && program.endsWith("/typescript/bin/tsc") && /^(-b|--build)$/.test(words[0])) {
    if (!words.includes("--clean")) process.argv.push("--force");
  }
  const runner = RUNNERS.find((one) => one.program.test(program));
  if (!runner || words.some((word) => /^--(version|help)$/.test(word) || runner.unless?.test(word))) return;
  const { name, version } = require(`${runner.program.exec(program)[1]}/package.json`);
  // Runners that the tests themselves start are no part of the report.
  process.env.NODE_OPTIONS = (process.env.NODE_OPTIONS ?? "").replace(option, "");
  Object.assign(process.env, { TARLOOP_TR_JOB: job, TARLOOP_TR_RUNNER: `${name} ${version}` });
  const [asksForCoverage, ...noCoverage] = (isShort && runner.coverage) || [];
  const bail = failFast && runner.bail && !words.some((word) => /^(--bail|-b$)/.test(word)) ? [runner.bail] : [];
  const kept = words.filter((word) => !runner.dropped.test(word) && !asksForCoverage?.test(word));
  kept.splice(kept.includes("--") ? kept.indexOf("--") : kept.length, 0, ...noCoverage, ...bail, ...runner.added);
  process.argv.splice(0, Infinity, node, script, ...kept);
};
