// Logs V8's block coverage of the workspace's scripts, and keeps their text as V8 compiled it.
//
// V8 has one set of counters, and whoever takes them resets them. So where the project measures
// its own coverage with V8, we take nothing ourselves and copy what it is given.
const inspector = require("node:inspector");
const vm = require("node:vm");
const { threadId } = require("node:worker_threads");

const [{ apply }, { parse }, { memoryUsage }] = [Reflect, JSON, process];
const { post } = inspector.Session.prototype;
const PRECISE = { callCount: true, detailed: true };
const RELEASE_AFTER_BYTES = 256 << 20;

module.exports = (log) => {
  const session = new inspector.Session();
  const nodeFolder = process.env.NODE_V8_COVERAGE;
  const [known, compiled] = [new Map(), new Map()];
  let [isOurs, isDebugging, heapAtStart] = [!nodeFolder, false, 0];

  function ask(method, parameters) {
    let answer;
    apply(post, session, [method, parameters, (error, result) => (answer = { error, result })]);
    if (answer.error) throw answer.error;
    return answer.result;
  }

  // Each text is saved once for the whole run, under a name made from it.
  function keep(id, file, text, shift) {
    let [low, high] = [0x811c9dc5, 0];
    for (let at = 0; at < text.length; at++) {
      low = Math.imul(low ^ text.charCodeAt(at), 0x01000193);
      high = (high + (low >>> 7)) | 0;
    }
    const name = `${text.length}-${low >>> 0}-${high >>> 0}.js`;
    try {
      log.save(name, text, "wx");
    } catch (error) {
      if (error.code !== "EEXIST") throw error;
    }
    known.set(id, { file, text: name, shift });
  }

  // The debugger knows every script, but is slow. Most texts can be had without it.
  function identify(scripts) {
    for (const { scriptId, file, functions } of scripts) {
      if (known.has(scriptId)) continue;
      const { startOffset, endOffset } = functions[0].ranges[0];
      const given = compiled.get(file)?.findLast(({ text }) => text.length === endOffset);
      if (!startOffset && given) keep(scriptId, file, given.text, given.shift);
      else if (!startOffset && lengthOnDisk(file) === endOffset) known.set(scriptId, { file });
      else keep(scriptId, file, askDebugger(scriptId), 0);
    }
    compiled.clear();
  }

  // It stays on, since turning it off would remove every counter.
  function askDebugger(scriptId) {
    if (!isDebugging) {
      ask("Debugger.enable", { maxScriptsCacheSize: 0 });
      ask("Debugger.setSkipAllPauses", { skip: true });
      isDebugging = true;
    }
    return ask("Debugger.getScriptSource", { scriptId }).scriptSource;
  }

  function lengthOnDisk(file) {
    try {
      return log.read(`${log.root}/${file}`).length;
    } catch {
      return -1;
    }
  }

  const fileOf = (url) => (/^(file:\/\/)?\//.test(url) ? log.relative(url.replace(/\?.*/s, "")) : null);

  function note(coverage) {
    const scripts = coverage.flatMap((script) => {
      const file = fileOf(script.url);
      return file && script.functions.length ? [{ ...script, file }] : [];
    });
    identify(scripts);
    const brief = ({ functionName, isBlockCoverage, ranges }) => [
      functionName,
      isBlockCoverage,
      ranges.map(({ startOffset, endOffset, count }) => [startOffset, endOffset, count && 1]),
    ];
    log.write({ ran: scripts.map((one) => ({ ...known.get(one.scriptId), functions: one.functions.map(brief) })) });
  }

  // Node adds a file to the project's folder, whose tool sums them all.
  function takeThroughNode() {
    const list = () => log.list(nodeFolder).filter((name) => new RegExp(`-${process.pid}-\\d+-${threadId}\\.json$`).test(name));
    require("node:v8").takeCoverage();
    for (const name of list()) note(parse(log.read(`${nodeFolder}/${name}`)).result);
  }

  function take() {
    if (isOurs) note(ask("Profiler.takePreciseCoverage").result);
    else if (nodeFolder) takeThroughNode();
  }

  // While it counts, V8 holds on to every function that ran, and so to each test file's modules.
  function release() {
    if (!isOurs || memoryUsage().heapUsed < heapAtStart + RELEASE_AFTER_BYTES) return;
    ask("Profiler.stopPreciseCoverage");
    ask("Profiler.startPreciseCoverage", PRECISE);
    heapAtStart = memoryUsage().heapUsed;
  }

  session.connect();
  if (isOurs) {
    ask("Profiler.enable");
    ask("Profiler.startPreciseCoverage", PRECISE);
  }

  const onCompile = log.guarded((text, options) => {
    const file = fileOf(String(options?.filename ?? options));
    if (file) compiled.set(file, [...(compiled.get(file) ?? []), { text, shift: -(options.columnOffset ?? 0) }]);
  });
  log.after(vm, "runInThisContext", ([text, options]) => onCompile(text, options));
  log.after(vm, "runInContext", ([text, , options]) => onCompile(text, options));
  log.after(vm, "compileFunction", ([text, , options]) => onCompile(text, options));
  vm.Script = new Proxy(vm.Script, {
    construct: (target, values, made) => (onCompile(...values), Reflect.construct(target, values, made)),
  });

  const handOver = log.guarded(() => {
    if (isOurs) take();
    isOurs = false;
  });
  const copy = log.guarded(note);
  log.around(inspector.Session.prototype, "post", (target, self, values) => {
    const [method, callback] = [values[0], values.at(-1)];
    if (method === "Profiler.startPreciseCoverage") handOver();
    if (method === "Profiler.takePreciseCoverage" && typeof callback === "function") {
      values[values.length - 1] = (error, answer) => (error || copy(answer.result), callback(error, answer));
    }
    return apply(target, self, values);
  });
  return { isAtEndOnly: Boolean(nodeFolder), release, take };
};
