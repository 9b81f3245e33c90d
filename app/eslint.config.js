import js from "@eslint/js";
import reactHooks from "eslint-plugin-react-hooks";
import { defineConfig } from "eslint/config";
import globals from "globals";

// Constants that build.js substitutes at bundle time.
const BUILD_CONSTANTS = {
  CATALOGUES: "readonly",
  INFERENCE_WORKER_URL: "readonly",
  ONNX_RUNTIME_URL: "readonly",
  PRECACHE_MANIFEST: "readonly",
  QR_WORKER_URL: "readonly",
  RESIZE_WORKER_URL: "readonly",
  WASM_RUNTIME: "readonly",
};

// These belong to `window`, so no-undef would accept them in place of a missing local variable.
const AMBIGUOUS_GLOBALS = ["close", "event", "length", "name", "open", "screen", "status", "stop"];

export default defineConfig([
  {
    files: ["**/*.{js,jsx}"],
    extends: [js.configs.recommended],
    linterOptions: { reportUnusedDisableDirectives: "error" },
    rules: {
      camelcase: ["error", { properties: "never" }],
      curly: "error",
      eqeqeq: "error",
      "no-multi-assign": "error",
      "no-nested-ternary": "error",
      "no-return-assign": ["error", "always"],
      "no-sequences": "error",
      "no-unused-expressions": "error",
      "no-unused-vars": ["error", { ignoreRestSiblings: true }],
      "one-var": ["error", "never"],
      "prefer-const": "error",
    },
  },
  {
    files: ["*.js"],
    languageOptions: { globals: globals.node },
  },
  {
    files: ["src/**/*.{js,jsx}"],
    languageOptions: {
      globals: { ...globals.browser, ...BUILD_CONSTANTS },
      parserOptions: { ecmaFeatures: { jsx: true } },
    },
    plugins: { "react-hooks": reactHooks },
    rules: {
      "no-restricted-globals": ["error", ...AMBIGUOUS_GLOBALS],
      // The plugin's other rules are for the React Compiler, which Preact does not use.
      "react-hooks/exhaustive-deps": "error",
      "react-hooks/rules-of-hooks": "error",
    },
  },
]);
