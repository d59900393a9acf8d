// Compiles what standard input lists, as [name, text or null], and runs none of it.
"use strict";
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");
const vm = require("node:vm");

function read(name) {
  if (!fs.statSync(name).isFile()) throw new Error("not a file");
  return new TextDecoder().decode(fs.readFileSync(name)); // It drops a byte order mark.
}

function packageType(folder) {
  try {
    return JSON.parse(read(path.join(folder, "package.json"))).type;
  } catch {
    return folder === path.dirname(folder) ? undefined : packageType(path.dirname(folder));
  }
}

function failure(compile) {
  try {
    compile();
  } catch (error) {
    return error;
  }
}

// A report opens with "name:line", the line, and a mark under the column.
function located(report, { message }) {
  const [head, , mark = ""] = report.split("\n");
  return [Number(/:(\d+)$/.exec(head)?.[1] ?? 1), Math.max(mark.indexOf("^"), 0) + 1, message];
}

// Line 0 says that the file could not be judged.
function judged([name, given]) {
  let text = given?.replace(/^\uFEFF/, "");
  if (failure(() => (text ??= read(name)))) return [0, 0, "cannot be read"];
  const found = problem(name, text, given);
  if (found && given === null && /@(no)?flow\b/.test(text)) return [0, 0, "written in Flow"];
  return found?.[2].includes("call stack") ? [1, 1, "too deeply nested"] : found;
}

function problem(name, text, given) {
  const kind = { ".mjs": "module", ".cjs": "commonjs" }[path.extname(name)];
  const type = kind ?? (given === null ? packageType(path.dirname(path.resolve(name))) : null);
  let asScript;
  if (type !== "module") {
    asScript = failure(() => vm.compileFunction(text.replace(/^#!/, "//"), [], { filename: "f" }));
    if (!asScript) return null;
    // A bundler takes a module whatever the package says.
    if (kind || !/import|export|await/.test(asScript.message)) {
      if (kind || failure(() => new vm.SourceTextModule(text))) return located(asScript.stack, asScript);
    }
  }
  const asModule = failure(() => new vm.SourceTextModule(text));
  if (!asModule) return null;
  // Only the command says where a module's error is.
  const options = { input: text, encoding: "utf8", maxBuffer: Infinity };
  const checked = spawnSync(process.execPath, ["--input-type=module", "--check"], options);
  return located(checked.stderr ?? "", asModule);
}

console.log(JSON.stringify(JSON.parse(fs.readFileSync(0, "utf8")).map(judged)));
