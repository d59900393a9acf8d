// Tells where the parts of a script, as V8 compiled it, stand in the workspace's sources.
const fs = require("node:fs");
const path = require("node:path");
const { fileURLToPath } = require("node:url");

const DIGITS = new Map([..."ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"].map((c, n) => [c, n]));
const MAP_COMMENT = /\/\/[#@] sourceMappingURL=([^\s"'`]+)/g;
// Before version 30, jest puts this before a module's first line, and does not say so to V8.
const JEST_WRAPPER = /^\(\{"Object\.<anonymous>":function\([^)]*\)\{/;

function textOf(file) {
  try {
    return fs.statSync(file).isFile() ? fs.readFileSync(file, "utf8") : null;
  } catch {
    return null;
  }
}

const withoutMark = (text) => text.replace(/^\uFEFF/, "");
const isSame = (one, other) => withoutMark(one).replaceAll("\r\n", "\n") === withoutMark(other).replaceAll("\r\n", "\n");

function lineStarts(text, shift) {
  return [shift, ...Array.from(text.matchAll(/\n/g), (found) => found.index + 1)];
}

// The index of the first item that passes a test which all later ones pass too.
function firstIndex(items, test) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

// A script in which each line of a source is where it is in the file. Lines count from 1.
class Verbatim {
  constructor(file, starts, end) {
    Object.assign(this, { files: [file], starts, first: starts[0], last: end });
  }

  // The source and line of the first code between two offsets.
  placeOf(start) {
    return [this.files[0], Math.max(firstIndex(this.starts, (offset) => offset > start), 1)];
  }

  // The offsets of the code that starts at a place in a source, or else next, up to a last line.
  offsetsOf(_, line, column) {
    return [this.starts[line - 1] + column];
  }
}

// A script with a source map. It has the methods of `Verbatim`.
class Mapped {
  #byLine;

  constructor(sources, mappings, starts, text) {
    this.files = [...new Set(sources.filter(Boolean))];
    this.segments = [];
    const state = [0, 0, 0, 0, 0];
    mappings.split(";").forEach((group, row) => {
      state[0] = 0;
      for (const segment of group.split(",")) {
        let [count, value, scale] = [0, 0, 1];
        for (const letter of segment) {
          const digit = DIGITS.get(letter);
          value += (digit & 31) * scale;
          scale *= 32;
          if (digit & 32) continue;
          state[count++] += value % 2 ? -(value - 1) / 2 : value / 2;
          [value, scale] = [0, 1];
        }
        if (count < 4 || !sources[state[1]] || row >= starts.length) continue;
        const offset = starts[row] + state[0];
        if (/^\/[/*]/.test(text.slice(offset, offset + 2))) continue; // Comments get stray places.
        this.segments.push({ offset, file: sources[state[1]], line: state[2] + 1, column: state[3] });
      }
    });
    this.segments.sort((one, other) => one.offset - other.offset);
    [this.first, this.last] = [this.segments[0]?.offset, this.segments.at(-1)?.offset];
  }

  placeOf(start, end) {
    const found = this.segments[firstIndex(this.segments, ({ offset }) => offset >= start)];
    return found?.offset < end ? [found.file, found.line] : null;
  }

  offsetsOf(file, line, column, lastLine) {
    if (!this.#byLine) {
      this.#byLine = new Map();
      for (const segment of this.segments) {
        const key = `${segment.line} ${segment.file}`;
        this.#byLine.get(key)?.push(segment) ?? this.#byLine.set(key, [segment]);
      }
    }
    const after = (this.#byLine.get(`${line} ${file}`) ?? []).filter((segment) => segment.column >= column);
    if (!after.length && line < lastLine) return this.offsetsOf(file, line + 1, 0, lastLine);
    const nearest = after.reduce((least, segment) => Math.min(least, segment.column), Infinity);
    return after.filter((segment) => segment.column === nearest).map((segment) => segment.offset);
  }
}

function sourceMapOf(text, script) {
  const url = [...text.matchAll(MAP_COMMENT)].at(-1)?.[1];
  if (!url) return null;
  try {
    const inline = /^data:[^,]*;base64,/.exec(url);
    const file = inline ? script : path.resolve(path.dirname(script), decodeURI(url));
    const map = JSON.parse(inline ? Buffer.from(url.slice(inline[0].length), "base64") : textOf(file));
    return typeof map.mappings === "string" && map.sources.length ? { ...map, file } : null;
  } catch {
    return null;
  }
}

// The file of each source in a map: null for one that is not the workspace's, and undefined for
// one that has changed since. `isChanged` is whether the script differs from its file.
function sourcesOf(map, script, root, isChanged) {
  return map.sources.map((source, index) => {
    const name = String(source).replace(/\?.*/, "").replace(/^webpack:\/\/[^/]*\//, "");
    const from = (folder) => path.resolve(folder, map.sourceRoot ?? "", name);
    const named = name.startsWith("file://") ? [fileURLToPath(name)] : [from(path.dirname(map.file)), from(root)];
    const content = map.sourcesContent?.[index];
    const candidates = [...named, ...(isChanged && map.sources.length === 1 ? [script] : [])].filter(
      (file) => file.startsWith(`${root}/`) && !file.includes("/node_modules/") && textOf(file) !== null,
    );
    const isOlder = (file) => fs.statSync(file).mtimeMs <= fs.statSync(script, { throwIfNoEntry: false })?.mtimeMs;
    const found = candidates.find((file) => (typeof content === "string" ? isSame(content, textOf(file)) : isOlder(file)));
    return found ? path.relative(root, found) : candidates.length ? undefined : null;
  });
}

// Returns a `Verbatim` or a `Mapped`, or null if there is no telling what the script was made from.
// `text` is null for a script that is its file, and `shift` is the length of a runner's wrapper.
function placesOf(root, file, text, shift, isGenerated) {
  const script = path.join(root, file);
  const original = textOf(script);
  text ??= original;
  if (text === null) return null;
  shift ||= JEST_WRAPPER.exec(text)?.[0].length ?? 0;
  const own = original === null ? null : withoutMark(original);
  const at = own === null ? -1 : text.indexOf(own);
  const starts = lineStarts(text, shift);
  const map = at < 0 || isGenerated || own.includes("sourceMappingURL=") ? sourceMapOf(text, script) : null;
  if (map) {
    const sources = sourcesOf(map, script, root, at < 0);
    if (!sources.includes(undefined) && sources.some(Boolean)) return new Mapped(sources, map.mappings, starts, text);
  }
  if (own === null) return null;
  const ownStarts = lineStarts(own, 0);
  if (at >= 0) return new Verbatim(file, ownStarts.map((start) => start + at), at + own.length - 1);
  // Node's own stripping of types, and that of a shebang, leave all the rest in its place.
  const isInPlace = ownStarts.length > 1 && ownStarts.every((start, row) => start + shift === starts[row]);
  return isInPlace ? new Verbatim(file, starts.slice(0, ownStarts.length), shift + own.length - 1) : null;
}

module.exports = { placesOf, textOf };
