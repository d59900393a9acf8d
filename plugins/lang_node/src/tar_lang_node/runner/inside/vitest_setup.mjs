// Runs before each test file of a recorded run. vitest ends its workers without warning.
import { beforeAll, expect } from "vitest";

const recorder = globalThis.process?.[Symbol.for("tarloop.recorder")];
recorder?.begin([expect.getState().testPath]);
beforeAll(() => () => recorder?.flush()); // What it returns runs after every `afterAll`.
