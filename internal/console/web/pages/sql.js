import { json, messageOf, Remote } from '../api.js';
import { find, h, valueOf } from '../dom.js';
import { live, refresh } from '../live.js';
import { button, empty, failure, heading, loading, panel } from '../widgets.js';
import { actorTable } from './connectors.js';
import { Result } from './sql-results.js';

/** @import {Page, Statement} from '../types.js' */

const redrawMillis = 250;
const maxQueries = 100;

// The draft outlasts a visit, but is never stored, since a statement may hold a password.
const draft = { text: '', start: 'earliest' };

/** @type {Page} */
export function sqlPage(visit) {
  if (live.overview.sql === 'off') {
    return () => [heading('SQL'), h('div.panel', {}, empty('This worker has no SQL server', ['Set ', h('code', {}, 'ksql.service.id'), ' in its config, and start it again.']))];
  }
  if (live.overview.sql === 'closed') {
    return () => [heading('SQL'), h('div.panel', {}, empty('The SQL server takes no statements', [h('code', {}, 'millrace.sql.listeners'), ' is empty, so it only runs its queries.'])), queriesView()];
  }
  /** @type {Remote<{streams: {name: string, topic: string, valueFormat: string}[]}[]>} */
  const streams = new Remote(visit, (signal) => json('sql/ksql', { body: { ksql: 'SHOW STREAMS;' }, signal }));
  streams.load();
  /** @type {Result[]} */
  let results = [];
  /** @type {AbortController | undefined} */
  let running;
  let error = '';
  let timer = 0;

  function redrawSoon() {
    timer ||= setTimeout(() => {
      timer = 0;
      visit.redraw();
    }, redrawMillis);
  }

  async function run() {
    const { selectionStart, selectionEnd } = /** @type {HTMLTextAreaElement} */ (find('textarea'));
    const sql = draft.text.slice(selectionStart, selectionEnd).trim() || draft.text;
    running?.abort();
    const own = (running = new AbortController());
    const signal = AbortSignal.any([own.signal, visit.signal]);
    /** @type {Result[]} */
    const mine = (results = []);
    error = '';
    visit.redraw();
    try {
      for (const statement of /** @type {Statement[]} */ (await json('api/statements', { body: { sql }, signal }))) {
        const result = new Result(statement);
        mine.push(result);
        visit.redraw();
        // Persistent queries start where the server's settings say, as they would from any other client.
        await result.run(statement.gives === 'results' ? {} : { 'auto.offset.reset': draft.start }, signal, redrawSoon);
        result.state = 'Done';
      }
    } catch (cause) {
      const last = mine.at(-1);
      if (last) Object.assign(last, signal.aborted ? { state: 'Stopped' } : { state: 'Failed', error: messageOf(cause) });
      else if (!signal.aborted) error = messageOf(cause);
    }
    if (running === own) running = undefined;
    streams.load();
    refresh();
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    if (event.key === 'Escape') running?.abort();
    if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      run();
    }
  }

  /** Adds a query to the draft, and selects it so that it runs alone. @param {string} stream */
  function offer(stream) {
    const editor = /** @type {HTMLTextAreaElement} */ (find('textarea'));
    const before = draft.text.trim() && `${draft.text.trimEnd()}\n`;
    editor.value = draft.text = `${before}SELECT * FROM \`${stream.replaceAll('`', '``')}\` EMIT CHANGES;`;
    editor.focus();
    editor.setSelectionRange(before.length, draft.text.length);
  }

  function streamsView() {
    const list = streams.value?.[0]?.streams;
    if (!list) return failure('They cannot be listed', streams.error) || loading();
    if (list.length === 0) return h('p.muted', {}, 'There is none yet. CREATE STREAM gives a topic columns.');
    return h('div.streams', {}, list.map(({ name, topic, valueFormat }) => h('button', { type: 'button', title: 'Write a query of this stream', onclick: () => offer(name) },
      h('b.clip', {}, name), h('span.muted.clip', {}, `${topic} · ${valueFormat}`))));
  }

  return () => [
    heading('SQL'),
    h('div.workbench', { onkeydown },
      h('div.stack', {},
        h('textarea.source', {
          'aria-label': 'SQL statements', rows: 8, spellcheck: 'false', autocapitalize: 'off', placeholder: 'SELECT * FROM orders EMIT CHANGES;', value: draft.text,
          oninput: (/** @type {Event} */ event) => (draft.text = valueOf(event)),
        }),
        h('div.actions', {},
          button('Run', run, { look: 'primary' }),
          button('Stop', () => running?.abort(), { busy: !running }),
          h('select', { 'aria-label': 'Where a SELECT or PRINT starts', value: draft.start, oninput: (/** @type {Event} */ event) => (draft.start = valueOf(event)) },
            h('option', { value: 'earliest' }, 'From the first record'), h('option', { value: 'latest' }, 'New records only')),
          h('span.muted', {}, h('kbd', {}, 'Ctrl+Enter'), ' runs the selection, or all. ', h('kbd', {}, 'Esc'), ' stops.'))),
      panel('Streams', streamsView())),
    failure('Nothing was run', error),
    results.map((result) => result.view()),
    queriesView(),
  ];
}

function queriesView() {
  const queries = live.overview.actors.filter((actor) => actor.kind === 'query');
  return queries.length > 0 && h('section.stack', {},
    h('h2', {}, 'Persistent queries'),
    h('div.panel', {}, actorTable(queries.slice(0, maxQueries))),
    queries.length > maxQueries && h('p.muted', {}, 'The map finds the others by name.'));
}
