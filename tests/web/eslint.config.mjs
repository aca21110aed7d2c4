import js from "@eslint/js";

export default [js.configs.recommended, {
  rules: {
    "no-undef": "off", // tsc checks names, and knows the browser's
    "eqeqeq": "error",
    "prefer-const": "error",
    "no-var": "error",
    "no-eval": "error",
    "no-implied-eval": "error",
    "no-new-func": "error",
    // Text from a trace must stay text.
    "no-restricted-properties": ["error", ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map(property => ({property}))],
  },
}];
