// make lint installs these packages, and names their folder in NODE_PATH.
const js = require("@eslint/js");
const jsdoc = require("eslint-plugin-jsdoc");
const globals = require("globals");

const pages = "ui/internal/pages/static";
// These files are older than the linter. Every other one is linted.
const unlinted = ["actions", "api", "chart", "cluster", "doctor", "dom", "figures", "flame", "format", "graph", "layout", "logs", "main", "topology", "widgets"];

module.exports = [
  { ignores: unlinted.map((name) => `${pages}/${name}.js`) },
  {
    files: [`${pages}/**/*.js`],
    languageOptions: { globals: globals.browser },
    plugins: { jsdoc },
    rules: {
      ...js.configs.recommended.rules,
      "eqeqeq": ["error", "always", { null: "ignore" }],
      "no-var": "error",
      "prefer-const": "error",
      "jsdoc/check-param-names": "error",
      "jsdoc/require-jsdoc": ["error", { publicOnly: true, require: { ArrowFunctionExpression: true } }],
      "jsdoc/require-param-type": "error",
      "jsdoc/require-returns-type": "error",
      "jsdoc/valid-types": "error",
    },
  },
];
