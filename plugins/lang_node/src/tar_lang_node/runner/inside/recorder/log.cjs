// The log of one process or thread, and the means to observe calls without disturbing them.
const fs = require("node:fs");
const path = require("node:path");
const { fileURLToPath } = require("node:url");
const { threadId } = require("node:worker_threads");

// Tests replace such things.
const { closeSync, openSync, readFileSync, readdirSync, writeSync } = fs;
const [{ stringify }, { apply }, { resolve }, { cwd }, { bigint }] = [JSON, Reflect, path, process, process.hrtime];
const [RealError, { captureStackTrace }] = [Error, Error];
const DEPTH = 30;

module.exports = (folder, root) => {
  const now = () => Number(bigint() / 1000n);
  const name = `${process.pid}-${threadId}-${now()}`;
  let isBusy = false;

  // Not by a descriptor that stays open, which a test could close or count.
  function save(file, text, flag) {
    const descriptor = openSync(`${folder}/${file}`, flag);
    try {
      writeSync(descriptor, text);
    } finally {
      closeSync(descriptor);
    }
  }

  function write(entry) {
    try {
      save(`${name}.log`, `${stringify(entry)}\n`, "a");
    } catch {} // The digest takes a log that is missing or not closed for code that ran unseen.
  }

  // The path from the workspace's root, or null for what is outside it or an installed package.
  function relative(place) {
    let file = String(place?.href ?? place);
    if (file.includes("node_modules")) return null;
    if (file.startsWith("file://")) file = fileURLToPath(file);
    file = file.startsWith("/") ? resolve(file) : resolve(cwd(), file);
    return file === root ? "." : file.startsWith(`${root}/`) ? file.slice(root.length + 1) : null;
  }

  // Whether the project's own code led to this call, and not a runner or a compiler alone.
  function isByProject() {
    const [{ prepareStackTrace, stackTraceLimit }, holder] = [RealError, {}];
    try {
      RealError.stackTraceLimit = DEPTH;
      RealError.prepareStackTrace = (_, frames) => frames.map((frame) => frame.getFileName());
      captureStackTrace(holder);
      const files = Array.isArray(holder.stack) ? holder.stack : []; // Not while another is formatted.
      return files.some((file) => /^(file:)?\//.test(file) && !file.startsWith(__dirname) && relative(file));
    } finally {
      Object.assign(RealError, { prepareStackTrace, stackTraceLimit });
    }
  }

  // A function that never throws, and whose own doings are not observed.
  const guarded = (action) => (...values) => {
    if (isBusy) return;
    isBusy = true;
    try {
      action(...values);
    } catch (error) {
      write({ error: String(error?.stack) });
    } finally {
      isBusy = false;
    }
  };

  function around(owner, key, call) {
    if (typeof owner[key] === "function") owner[key] = new Proxy(owner[key], { apply: call });
  }

  function before(owner, key, observer) {
    const observe = guarded(observer);
    around(owner, key, (target, self, values) => (observe(values), apply(target, self, values)));
  }

  // Unlike `before`, it leaves the observer unguarded.
  function after(owner, key, observer) {
    around(owner, key, (target, self, values) => {
      try {
        return apply(target, self, values);
      } finally {
        observer(values);
      }
    });
  }

  const read = (file) => readFileSync(file, "utf8");
  return { after, around, before, guarded, isByProject, list: readdirSync, name, now, read, relative, root, save, write };
};
