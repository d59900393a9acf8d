// Serves a TypeScript written in JavaScript (before version 7) by the part of `tsc --api` we use.
"use strict";
const ts = require(process.argv[2]);

const projects = []; // A project's handle is its index plus one.
let snapshot = 0;

function parse(file) {
  const host = {
    ...ts.sys,
    onUnRecoverableConfigFileDiagnostic(problem) {
      throw new Error(ts.flattenDiagnosticMessageText(problem.messageText, " "));
    },
  };
  return ts.getParsedCommandLineOfConfigFile(file, { noEmit: true }, host);
}

function build(project, reshaped) {
  if (reshaped) project.parsed = parse(project.config);
  const { parsed, sources } = project;
  const host = ts.createCompilerHost(parsed.options);
  const read = host.getSourceFile;
  host.getSourceFile = (name, ...rest) => {
    if (!sources.get(name)) sources.set(name, read(name, ...rest));
    return sources.get(name);
  };
  // A referenced project is read from its sources: its build may be missing or old.
  host.useSourceOfProjectReferenceRedirect = () => true;
  project.program = ts.createProgram({
    rootNames: parsed.fileNames,
    options: parsed.options,
    projectReferences: parsed.projectReferences,
    configFileParsingDiagnostics: ts.getConfigFileParsingDiagnostics(parsed),
    oldProgram: reshaped ? undefined : project.program,
    host,
  });
}

function describe() {
  return {
    snapshot: ++snapshot,
    projects: projects.map(({ config, parsed }, index) => ({
      handle: index + 1,
      configFileName: config,
      parsedCommandLine: { options: parsed.options },
    })),
  };
}

const programOf = ({ project }) => projects[project - 1].program;

function plain({ file, start, code, category, messageText }) {
  return {
    fileName: file?.fileName,
    startPosition: file && start !== undefined ? file.getLineAndCharacterOfPosition(start) : {},
    code,
    category,
    text: ts.flattenDiagnosticMessageText(messageText, "\n"),
  };
}

const diagnostics = (method) => (params) => {
  const program = programOf(params);
  const files = params.files?.map((name) => program.getSourceFile(name)) ?? [undefined];
  return files.flatMap((file) => program[method](file)).map(plain);
};

const methods = {
  initialize: () => null,
  release: () => null,
  parseConfigFile: ({ file }) => ({ projectReferences: parse(file).projectReferences }),
  createSnapshot({ openProjects }) {
    projects.push(...openProjects.map((config) => ({ config, sources: new Map() })));
    for (const project of projects) build(project, true);
    return describe();
  },
  updateSnapshot({ changes }) {
    const { created, deleted, changed } = changes.fileNotifications;
    const reshaped = created.length + deleted.length > 0;
    for (const project of projects) {
      const held = [...created, ...deleted, ...changed].filter((n) => project.sources.delete(n));
      if (reshaped || held.length) build(project, reshaped);
    }
    return describe();
  },
  getSourceFileNames: (params) => programOf(params).getSourceFiles().map((file) => file.fileName),
  getConfigFileNames({ project }) {
    const { config, parsed } = projects[project - 1];
    return [config, ...(parsed.options.configFile.extendedSourceFiles ?? [])];
  },
  getConfigFileParsingDiagnostics: diagnostics("getConfigFileParsingDiagnostics"),
  getProgramDiagnostics: diagnostics("getOptionsDiagnostics"),
  getGlobalDiagnostics: diagnostics("getGlobalDiagnostics"),
  getSyntacticDiagnostics: diagnostics("getSyntacticDiagnostics"),
  getSemanticDiagnostics: diagnostics("getSemanticDiagnostics"),
  getDeclarationDiagnostics: diagnostics("getDeclarationDiagnostics"),
  getDeclarationEmit(params) {
    const program = programOf(params);
    const outputFiles = [];
    const keep = (fileName, text) => outputFiles.push({ fileName, text });
    const file = program.getSourceFile(params.files[0]);
    const emitted = program.emit(file, keep, undefined, true, undefined, true);
    return { outputFiles, diagnostics: emitted.diagnostics.map(plain) };
  },
  getResolvedModule(params) {
    const program = programOf(params);
    const file = program.getSourceFile(params.file);
    const mode = params.mode || undefined;
    const found = program.getResolvedModule
      ? program.getResolvedModule(file, params.moduleName, mode)
      : file.resolvedModules?.get(params.moduleName, mode); // Before 5.3.
    const name = (found?.resolvedModule ?? found)?.resolvedFileName;
    return name && { resolvedFileName: program.getSourceFile(name)?.fileName ?? name };
  },
  batchRequests: ({ requests }) => ({
    responses: requests.map(({ method, params }) => ({ result: methods[method](params) })),
  }),
};

function answer({ id, method, params }) {
  let reply;
  try {
    reply = { id, result: methods[method](params) ?? null };
  } catch (error) {
    reply = { id, error: { message: String(error) } };
  }
  const body = JSON.stringify(reply);
  process.stdout.write(`Content-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`);
}

let input = Buffer.alloc(0);
process.stdin.on("data", (chunk) => {
  input = Buffer.concat([input, chunk]);
  for (let start; (start = input.indexOf("\r\n\r\n") + 4) > 3; ) {
    const end = start + Number(/\d+/.exec(input.subarray(0, start))[0]);
    if (input.length < end) break;
    answer(JSON.parse(input.subarray(start, end)));
    input = input.subarray(end);
  }
});
