const test = require("node:test"), { equal } = require("node:assert"), fs = require("node:fs");
const { total } = require("./shop.js");
test("nothing costs nothing", () => equal(total([]), 0));
