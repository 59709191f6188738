// tests/lint runs ESLint with this. Its packages are among the tests' tools, outside the source tree.
import { createRequire } from "node:module";

const load = createRequire(`${process.env.DNTRACE_TOOLS}/`);

export default [
  load("@eslint/js").configs.recommended,
  {
    languageOptions: { ecmaVersion: 2022, sourceType: "module", globals: load("globals").browser },
    rules: { eqeqeq: "error", "no-var": "error", "prefer-const": ["error", { destructuring: "all" }], "no-shadow": "error" },
  },
];
