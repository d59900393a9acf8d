// Logs the workspace's paths that a process reads, and the programs and threads that it starts.
const processes = require("node:child_process");
const channels = require("node:diagnostics_channel");
const fs = require("node:fs");
const { syncBuiltinESMExports } = require("node:module");

const { nextTick } = process;
const { O_WRONLY, O_TRUNC } = fs.constants;
const CALLS = {
  opened: ["readFile", "open", "openAsBlob", "copyFile"],
  sought: ["stat", "lstat", "access", "exists", "readlink"],
  listed: ["readdir", "opendir"],
  walked: ["cp", "glob"],
};
const isWriting = (flags) => (typeof flags === "number" ? flags & (O_WRONLY | O_TRUNC) : /^[wa]/.test(flags));

module.exports = (log) => {
  const seen = new Set();

  function note(how, place) {
    const isPath = typeof place === "string" || Buffer.isBuffer(place) || place?.protocol === "file:";
    const path = isPath && log.relative(place);
    if (!path || seen.has(`${how} ${path}`)) return;
    const byProject = log.isByProject();
    if (byProject) seen.add(`${how} ${path}`);
    else if (seen.has(`tool ${how} ${path}`)) return;
    else seen.add(`tool ${how} ${path}`);
    log.write({ read: { how, path, byProject } });
  }

  for (const [how, names] of Object.entries(CALLS)) {
    for (const name of names) {
      const observe = ([place, options]) => {
        if (name === "open" && typeof options !== "function" && isWriting(options)) return;
        note(options?.recursive ? "walked" : how, name === "glob" ? "." : place);
      };
      for (const [owner, key] of [[fs, name], [fs, `${name}Sync`], [fs.promises, name]]) log.before(owner, key, observe);
    }
  }

  function started(words, byProject, pid) {
    log.write({ started: { command: words.join(" ").slice(0, 1000), byProject, pid } });
  }
  for (const name of ["spawnSync", "execSync", "execFileSync"]) {
    log.before(processes, name, ([program, words]) => {
      started([program, ...(Array.isArray(words) ? words : [])], log.isByProject());
    });
  }
  const onProcess = ({ process: child }) => {
    const byProject = log.isByProject();
    nextTick(() => child.pid && started(child.spawnargs, byProject, child.pid)); // It has no command yet.
  };
  channels.subscribe?.("child_process", log.guarded(onProcess));
  // Node has a thread of its own for loaders' hooks.
  const onThread = ({ worker }) => !/^Internal/.test(worker.constructor.name) && log.write({ thread: worker.threadId });
  channels.subscribe?.("worker_threads", log.guarded(onThread));
  syncBuiltinESMExports();

  return {
    forget: () => seen.clear(),
    // Node's loaders need not go through `fs`, and they read a file only for its first user.
    noteRequired() {
      for (const file of Object.keys(require.cache)) if (/\.(json|node)$/.test(file)) note("opened", file);
    },
  };
};
