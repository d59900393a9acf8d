import processes from "node:child_process";
import { syncBuiltinESMExports } from "node:module";
import { fileURLToPath } from "node:url";
import report from "./report.cjs";

const { describe, emit, folder, namer, recorder, relative, shorten } = report;
const SETUP = fileURLToPath(new URL("vitest_setup.mjs", import.meta.url));

// Under --typecheck, vitest has tsc write a file into node_modules, which the sandbox forbids.
// It names that file in an option or, in older versions, in a tsconfig. A later option beats both.
const { spawn } = processes;
const isForTsc = (word) => /\/tsconfig\.(tmp\.tsbuildinfo|vitest-temp\.json)$/.test(word);
processes.spawn = (program, words, ...rest) => {
  if (Array.isArray(words) && words.some(isForTsc)) {
    words = [...words, "--tsBuildInfoFile", `${folder}/tsbuildinfo`];
  }
  return spawn(program, words, ...rest);
};
syncBuiltinESMExports();

export default class {
  #reported = new Set();
  #output = new Map();
  #ended = false;

  onInit(vitest) {
    // A snapshot that is missing must fail its test: written now, it would prove nothing.
    for (const { config } of [vitest, ...(vitest.projects ?? [])]) {
      config.snapshotOptions.updateSnapshot = "none";
    }
    for (const project of recorder ? (vitest.projects ?? []) : []) {
      if (project.config.browser?.enabled) continue;
      project.config.setupFiles.unshift(SETUP);
      // From version 5, modules carry their source maps only if a debugger may be attached.
      project.config.inspector = { ...project.config.inspector, openInMainProcess: true };
      (project.vite ?? project.server).config.server.fs.allow.push(SETUP);
    }
    emit("begin");
  }

  onUserConsoleLog({ taskId, content }) {
    this.#output.set(taskId, shorten((this.#output.get(taskId) ?? "") + content));
  }

  onTestModuleStart(module) {
    emit("busy", { id: relative(module.moduleId) });
  }

  onTestModuleEnd(module) {
    if (module.task.result?.state !== "run") emit("idle", { id: relative(module.moduleId) });
    this.#file(module.task);
  }

  onTestRunEnd(modules, errors) {
    this.onFinished(modules.map((module) => module.task), errors);
  }

  // Before version 3, vitest calls only this.
  onFinished(files = [], errors = []) {
    if (this.#ended) return;
    this.#ended = true;
    for (const file of files) this.#file(file);
    for (const error of errors) emit("problem", { failure: failure(error, { phase: "no test" }) });
    emit("end");
  }

  #file(file) {
    if (this.#reported.has(file.id)) return;
    this.#reported.add(file.id);
    const name = namer();
    const visit = (task, titles) => {
      const errors = task.result?.errors ?? [];
      const output = this.#output.get(task.id);
      if (task.tasks) {
        for (const child of task.tasks) visit(child, [...titles, child.name]);
        if (!errors.length) return;
        const id = titles.length ? name(file.filepath, titles) : relative(file.filepath);
        const phase = "loading or a hook";
        emit("result", { id, outcome: "error", failure: failure(errors[0], { output, phase }) });
      } else {
        const outcome = outcomeOf(task);
        const cause = outcome === "failed" && errors.length ? failure(errors[0], { output }) : null;
        const milliseconds = task.result?.duration;
        emit("result", { id: name(file.filepath, titles), outcome, failure: cause, milliseconds });
      }
    };
    visit(file, []);
  }
}

function outcomeOf(task) {
  const state = task.result?.state ?? task.mode;
  if (state === "pass") return task.fails ? "xfailed" : task.result.retryCount ? "flaky" : "passed";
  return { fail: "failed", skip: "skipped", todo: "skipped" }[state] ?? "not_run";
}

function failure(error, details) {
  const compared = error.diff && error.expected !== undefined;
  const cause = error.cause?.message ? `\nfrom ${error.cause.message}` : "";
  return describe(`${error.name ?? "Error"}: ${error.message ?? error}${cause}`, {
    stack: error.stacks?.length ? error.stacks.map((at) => [at.file, at.line]) : (error.stack ?? ""),
    ...(compared ? { expected: error.expected, actual: error.actual } : {}),
    ...details,
  });
}
