// make lint puts these packages on NODE_PATH, which only require honours.
const js = require('@eslint/js');
const globals = require('globals');

const markup = ['innerHTML', 'outerHTML', 'insertAdjacentHTML'];

module.exports = [{
  files: ['web/**/*.js'],
  languageOptions: { globals: globals.browser },
  rules: {
    ...js.configs.recommended.rules,
    eqeqeq: 'error',
    'no-eval': 'error',
    'no-var': 'error',
    'prefer-const': 'error',
    'no-restricted-properties': ['error', ...markup.map((property) => ({ property, message: 'Build nodes with dom.js, so that text stays text.' }))],
  },
}];
