// Runs one statement, and shows what it gives.
import { json, lines, request } from '../api.js';
import { h } from '../dom.js';
import { count, plural } from '../format.js';
import { itemsOf, prettyJSON } from '../json.js';
import { failure, notice, table } from '../widgets.js';

/** @import {Config, Statement} from '../types.js' */
/** @typedef {{type: string, fields?: Column[], memberSchema?: Schema, keySchema?: Schema, parameters?: Record<string, number>}} Schema */
/** @typedef {{name: string, type?: string, schema: Schema}} Column */
/**
 * @typedef {Record<string, unknown> & {
 *   warnings?: {message: string}[], message?: string, commandStatus?: {message: string}, sourceDescription?: {fields: Column[], statement: string},
 * }} Entity
 */

const maxRows = 500;
const maxCell = 2000;

export class Result {
  /** @type {{columnNames: string[], columnTypes: string[]} | undefined} */
  header;
  /** The last rows, as they were sent. @type {string[]} */
  rows = [];
  received = 0;
  /** @type {Entity[]} */
  entities = [];
  /** @type {'Running' | 'Done' | 'Stopped' | 'Failed'} */
  state = 'Running';
  error = '';

  /** @param {Statement} statement */
  constructor(statement) {
    this.statement = statement;
  }

  /** @param {Config} defaults @param {AbortSignal} signal @param {() => void} changed */
  async run(defaults, signal, changed) {
    const { text, gives, variables: sessionVariables } = this.statement;
    const body = { sql: text, properties: { ...defaults, ...this.statement.properties }, sessionVariables };
    if (gives === 'results') {
      this.entities = await json('sql/ksql', { body, signal });
      return;
    }
    for await (const arrived of lines(await request('sql/query-stream', { body, signal }))) {
      for (const line of arrived) this.#take(line);
      this.rows = this.rows.slice(-maxRows);
      changed();
    }
  }

  /** Objects are the header and a failure. Rows are arrays, or for PRINT plain text. @param {string} line */
  #take(line) {
    if (!line.startsWith('{')) {
      this.rows.push(line);
      this.received++;
      return;
    }
    const object = JSON.parse(line);
    if (!object.columnNames) throw new Error(object.message);
    this.header = object;
  }

  view() {
    const { text, gives, line } = this.statement;
    const amount = gives !== 'results' && ` · ${plural(this.received, gives === 'rows' ? 'row' : 'line')}${this.received > maxRows ? `, the last ${count(maxRows)} kept` : ''}`;
    return h('section.panel.result', {},
      h('div.spread.padded', {}, h('code.clip', {}, text), h('span.muted.state', {}, h(`span.badge.${this.state.toLowerCase()}`, {}, this.state), amount)),
      failure(`The statement at line ${line} failed`, this.error),
      this.entities.map(entityView),
      gives === 'lines' && this.rows.length > 0 && h('pre.code', { tabindex: 0 }, this.rows.join('\n')),
      this.header && this.#rowsView(this.header),
      gives !== 'results' && this.state === 'Running' && this.received === 0 && h('p.loading', {}, 'Waiting for records…'));
  }

  /** @param {{columnNames: string[], columnTypes: string[]}} header */
  #rowsView({ columnNames, columnTypes }) {
    const numeric = columnTypes.map((type) => /^(INT|BIGINT|DOUBLE|DECIMAL)/.test(type));
    const first = this.received - this.rows.length;
    const rows = this.rows.map((row, i) => h('tr.mono', { key: first + i }, itemsOf(row).map((cell, j) => h(numeric[j] ? 'td.number' : 'td', {}, cellView(cell)))));
    // A query that does not end shows its newest rows on top, where they can be seen.
    if (/\bEMIT\s+CHANGES\b/i.test(this.statement.text)) rows.reverse();
    return table(columnNames.map((name, j) => (numeric[j] ? '#' : ' ') + name), rows);
  }
}

/** @param {string} cell JSON */
function cellView(cell) {
  if (cell === 'null') return h('i.muted', {}, 'null');
  const text = cell.startsWith('"') ? String(JSON.parse(cell)) : cell;
  return text.length > maxCell ? `${text.slice(0, maxCell)}…` : text;
}

/** @param {Schema} schema @returns {string} */
function typeText({ type, fields, memberSchema, keySchema, parameters }) {
  if (fields) return `${type}<${fields.map((field) => `${field.name} ${typeText(field.schema)}`).join(', ')}>`;
  if (memberSchema) return `${type}<${keySchema ? `${typeText(keySchema)}, ` : ''}${typeText(memberSchema)}>`;
  return parameters ? `${type}(${parameters.precision}, ${parameters.scale})` : type;
}

/** @param {Entity} entity */
function entityView(entity) {
  const { warnings = [], commandStatus, message = commandStatus?.message, sourceDescription: source } = entity;
  const members = Object.entries(entity).filter(([name]) => !['@type', 'statementText', 'warnings'].includes(name));
  const list = members.find(([, value]) => Array.isArray(value))?.[1];
  let body;
  if (message) body = h('p.padded.message', {}, message);
  else if (source) body = [listView(source.fields.map((column) => ({ column: column.name, type: typeText(column.schema), part: column.type ?? 'VALUE' }))), h('pre.code', {}, source.statement)];
  else if (Array.isArray(list)) body = listView(list);
  else body = prettyJSON(JSON.stringify(Object.fromEntries(members)));
  return h('div', {}, warnings.map((warning) => notice('warn', warning.message)), body);
}

/** @param {Record<string, unknown>[]} items */
function listView(items) {
  if (!items[0]) return h('p.padded.message.muted', {}, 'There are none.');
  const names = Object.keys(items[0]);
  return table(names, items.map((item) => h('tr.mono', {}, names.map((name) => h('td', {}, cellView(JSON.stringify(item[name] ?? null)))))));
}
