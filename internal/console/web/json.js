// JSON is handled as tokens, because parsing would round long numbers.
import { h } from './dom.js';

const maxIndent = 20;
const maxColouredTokens = 3000;

/** @param {string} text @returns {string[]} */
const tokensOf = (text) => text.match(/"[^"\\]*(?:\\.[^"\\]*)*"?|[{}[\],:]|[^\s{}[\],:"]+/g) ?? [];
/** @param {string | undefined} token */
const opens = (token) => token === '{' || token === '[';
/** @param {string | undefined} token */
const closes = (token) => token === '}' || token === ']';

/** Returns the items of an array, or the names and values of an object in turn, each as JSON. @param {string} text */
export function itemsOf(text) {
  const items = [];
  let depth = 0;
  let item = '';
  for (const token of tokensOf(text).slice(1, -1)) {
    depth += Number(opens(token)) - Number(closes(token));
    if (depth === 0 && (token === ',' || token === ':')) {
      items.push(item);
      item = '';
    } else {
      item += token;
    }
  }
  return item ? [...items, item] : items;
}

/** Returns what JsonConverter has put beside a schema, or undefined for other JSON. @param {string} text */
export function payloadOf(text) {
  const items = text.startsWith('{"schema":') ? itemsOf(text) : [];
  return items.length === 4 && items[2] === '"payload"' ? items[3] : undefined;
}

/** Lays JSON out, with colours. @param {string} text */
export function prettyJSON(text) {
  const tokens = tokensOf(text);
  let depth = 0;
  const newLine = () => '\n' + '  '.repeat(Math.max(0, Math.min(depth, maxIndent)));
  return h('pre.code', { tabindex: 0 }, tokens.map((token, i) => {
    if (opens(token) && !closes(tokens[i + 1])) {
      depth++;
      return token + newLine();
    }
    if (closes(token) && !opens(tokens[i - 1])) {
      depth--;
      return newLine() + token;
    }
    if (token === ',') return token + newLine();
    if (token === ':') return ': ';
    if (opens(token) || closes(token) || tokens.length > maxColouredTokens) return token;
    return h(tokens[i + 1] === ':' ? 'span.name' : token.startsWith('"') ? 'span.string' : 'span.literal', {}, token);
  }));
}
