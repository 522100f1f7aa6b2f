// NODE_PATH leads to the packages. Their versions are those that Debian 12's Node can run.
module.exports = [
  require("@eslint/js").configs.recommended,
  { languageOptions: { globals: require("globals").browser }, rules: { "no-var": "error", "prefer-const": "error" } },
];
