// Shows records, in topics, dead letters and previews alike.
import { json, Remote } from './api.js';
import { h } from './dom.js';
import { bytes } from './format.js';
import { payloadOf, prettyJSON } from './json.js';
import { button, table } from './widgets.js';

/** @import {Child} from './dom.js' */
/** @import {Contents, Part, TopicRecord, Visit} from './types.js' */

const maxGlimpse = 300;

/** Gives the start of a part on one line, without the schema that JsonConverter repeats in each record. @param {Part | null} part */
export function glimpse(part) {
  if (!part) return h('i.muted', {}, 'null');
  return ((!part.cut && payloadOf(part.text)) || part.text).slice(0, maxGlimpse);
}

/** @param {string} label @param {Part | null} part */
function partView(label, part) {
  if (!part) return h('div.part', {}, h('h3', {}, label, ' ', h('span.muted', {}, 'null')));
  const show = ['text', 'bytes'].includes(part.format) ? (/** @type {string} */ text) => h('pre.code', { tabindex: 0 }, text) : prettyJSON;
  const payload = part.cut ? undefined : payloadOf(part.text);
  return h('div.part', {},
    h('h3', {}, label, ' ', h('span.muted', {}, `${part.format === 'bytes' ? 'Not decoded, in hex' : part.format} · ${bytes(part.bytes)}`, part.cut && ' · only the start is shown')),
    show(payload ?? part.text),
    payload && h('details.whole', {}, h('summary', {}, 'With its schema'), show(part.text)));
}

/** Records that unfold. Only those that are unfolded are laid out. */
export class Folds {
  /** @type {Set<string>} */
  open = new Set();

  /** @param {Visit} visit */
  constructor(visit) {
    this.visit = visit;
  }

  /** @param {string} id @param {Contents} record @param {...Child} summary */
  row(id, record, ...summary) {
    const open = this.open.has(id);
    const toggle = () => {
      if (!this.open.delete(id)) this.open.add(id);
      this.visit.redraw();
    };
    return h('div.record', { key: id },
      h('button.summary', { type: 'button', 'aria-expanded': String(open), onclick: toggle }, ...summary),
      open && h('div.contents', {}, partView('Key', record.key), partView('Value', record.value),
        record.headers && table(['Header', 'Value'], record.headers.map(({ name, value }) => h('tr.mono', {}, h('td', {}, name), h('td.wrap', {}, value?.text ?? 'null'))))));
  }
}

/** Pages back through a topic. */
export class Pager {
  /** The places of the pages that led here. None is the newest page. @type {string[]} */
  trail = [];

  /** @param {Visit} visit @param {string} topic */
  constructor(visit, topic) {
    this.folds = new Folds(visit);
    /** @type {Remote<{records: TopicRecord[], older?: string}>} */
    this.page = new Remote(visit, (signal) => json(`api/records?${new URLSearchParams({ topic, before: this.trail.at(-1) ?? '' })}`, { signal }));
  }

  /** @param {string[]} trail */
  go(trail) {
    this.trail = trail;
    this.page.clear();
    this.page.load();
  }

  /** @param {TopicRecord} record @param {...Child} summary */
  row(record, ...summary) {
    return this.folds.row(`${record.partition}:${record.offset}`, record, ...summary);
  }

  buttons() {
    const older = this.page.value?.older;
    return [
      button('Newest', () => this.go([])),
      button('Newer', () => this.go(this.trail.slice(0, -1)), { busy: this.trail.length === 0 }),
      button('Older', () => this.go([...this.trail, older ?? '']), { busy: !older }),
    ];
  }
}
