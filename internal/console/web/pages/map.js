import { find, h, svg } from '../dom.js';
import { count, href, matches, plural, rate, sentence } from '../format.js';
import { layOut } from '../graph.js';
import { isShared, isUnwell, live, rateOf, total } from '../live.js';
import { actorHref, badge, empty, heading, lagText, lettersNote, Listing, rateText, sinceText, stat } from '../widgets.js';

/** @import {Box, Edge} from '../graph.js' */
/** @import {Actor, Page} from '../types.js' */

const maxReasons = 3;
const padding = 24;

/** @type {Page} */
export function mapPage(visit) {
  const listing = new Listing(visit, 60);
  return () => {
    const { actors } = live.overview;
    const add = h('a.button.primary', { href: href('new') }, 'New connector');
    if (actors.length === 0) {
      return [heading('Map'), h('div.panel', {}, empty('Nothing flows yet', 'Add a source to copy a database into Kafka, or a sink to write topics out. Each shows here with its rate and lag.', add))];
    }
    const found = search(actors, listing.text);
    return [
      heading('Map', null, listing.box('Find on the map'), add),
      totals(actors),
      reasons(actors.filter(isUnwell)),
      h('div.panel', {},
        found.length > 0 ? drawing(found.slice(0, listing.limit)) : empty('Nothing matches', 'Search by the name of a connector, a query or a topic, or by a state.'),
        listing.more(found.length)),
    ];
  };
}

/** @param {Actor} actor */
const topicsOf = (actor) => [...(actor.reads ?? []), ...(actor.writes ?? [])];

/** Returns the matches, the unwell first, each followed by all that it is joined to. @param {Actor[]} actors @param {string} text */
function search(actors, text) {
  const byTopic = Map.groupBy(actors.flatMap((actor) => topicsOf(actor).map((topic) => ({ topic, actor }))), (use) => use.topic);
  const hits = actors.filter((actor) => matches(text, actor.name, actor.state, topicsOf(actor).join(' ')));
  const found = new Set(hits.filter(isUnwell));
  for (const hit of [...found, ...hits]) {
    const joined = new Set([hit]);
    for (const actor of joined) {
      found.add(actor);
      for (const topic of topicsOf(actor)) {
        for (const use of byTopic.get(topic) ?? []) joined.add(use.actor);
        byTopic.delete(topic);
      }
    }
  }
  return [...new Set([...(text ? hits : []), ...found])];
}

/** @param {Actor[]} actors */
function totals(actors) {
  const of = (/** @type {string} */ kind) => actors.filter((actor) => actor.kind === kind);
  const sum = (/** @type {Actor[]} */ some, /** @type {(actor: Actor) => number} */ pick) => some.reduce((n, actor) => n + pick(actor), 0);
  const flow = (/** @type {Actor[]} */ some) => rate(some.some((actor) => rateOf(actor) !== undefined) ? sum(some, (actor) => rateOf(actor) ?? 0) : undefined);
  const here = actors.some(isShared) ? ', on this worker only' : '';
  const unwell = actors.filter(isUnwell).length;
  const running = actors.filter((actor) => actor.state === 'running').length;
  return h('div.stats.panel', {},
    stat('Health', unwell > 0 ? `${count(unwell)} unwell` : 'All well', `${count(running)} of ${count(actors.length)} running`, unwell > 0 ? 'bad' : 'good'),
    stat('Into Kafka', flow(of('source')), `from ${plural(of('source').length, 'source')}${here}`),
    stat('Out of Kafka', flow(of('sink')), `to ${plural(of('sink').length, 'sink')}${here}`),
    stat('Backlog', count(sum(actors, (actor) => total(actor, 'backlog'))), `records, as last measured${here}`));
}

/** @param {Actor[]} unwell */
function reasons(unwell) {
  return unwell.length > 0 && h('div.panel.reasons', {},
    unwell.slice(0, maxReasons).map((actor) => h('a', { href: actorHref(actor) },
      badge(actor.state), h('b', {}, actor.name), h('span.clip', {}, sentence(actor.reason ?? 'no worker runs it')), h('span.muted', {}, sinceText(actor)))),
    unwell.length > maxReasons && h('a.rest', { href: href('connectors', '', { show: 'Unwell' }) }, `and ${count(unwell.length - maxReasons)} more`));
}

/** @param {Actor[]} actors */
function drawing(actors) {
  const { boxes, edges, height, columns } = layOut(actors);
  const room = Math.min(find('main').clientWidth - 4 * padding - 2, columns * 400);
  const width = Math.max(168, Math.min(250, (room / (columns * 1.3 - 0.3))));
  const pitch = Math.max(width + 40, (room - width) / Math.max(1, columns - 1));
  const whole = Math.floor(pitch * (columns - 1) + width);
  const place = (/** @type {Box} */ box) => `left:${box.column * pitch}px;top:${box.y - box.height / 2}px;width:${width}px;height:${box.height}px`;
  return h('div.scroll.map', {}, h('div.canvas', { style: `width:${whole}px;height:${height}px` },
    svg('svg', { width: whole, height, 'aria-hidden': 'true' }, edges.map((edge) => edgeView(edge, pitch, width))),
    boxes.map((box) => (box.actor ? actorView(box.actor, box.id, place(box)) : topicView(box.topics ?? [], box.id, place(box))))));
}

/** @param {Edge} edge @param {number} pitch @param {number} width */
function edgeView({ actor, path }, pitch, width) {
  const d = path.map((box, i) => {
    const before = path[i - 1];
    const left = box.column * pitch;
    if (!before) return `M${left + width},${box.y}`;
    const middle = left - (pitch - width) / 2;
    return `C${middle},${before.y} ${middle},${box.y} ${left},${box.y}` + (box.id ? '' : `h${width}`);
  }).join('');
  const look = isUnwell(actor) ? 'broken' : rateOf(actor) ? 'flowing' : 'still';
  return svg(`g.edge.${look}`, {}, svg('path.bed', { d }), look === 'flowing' && svg('path.water', { d }));
}

/** @param {Actor} actor @param {string} key @param {string} style */
function actorView(actor, key, style) {
  const snapshot = actor.tasks.find((task) => task.snapshot)?.snapshot;
  const copying = snapshot && (snapshot.total > 0 ? `snapshot ${Math.min(99, Math.floor((snapshot.done / snapshot.total) * 100))}%` : 'snapshot');
  const wiring = [actor.reads && `Reads ${actor.reads.slice(0, 10).join(', ')}`, actor.writes && `Writes ${actor.writes.slice(0, 10).join(', ')}`];
  return h(`a.node.${actor.kind}.is-${actor.state}`, { key, style, href: actorHref(actor), title: [actor.name, ...wiring].filter(Boolean).join('\n') },
    h('span.spread', {}, h('span.kind', {}, actor.kind), badge(actor.state)),
    h('b.clip', {}, actor.name),
    h('span.spread.figures', {}, h('span.clip', {}, rateText(actor)), lettersNote(actor) || h('span', {}, copying ?? lagText(actor))));
}

/** @param {string[]} topics @param {string} key @param {string} style */
function topicView(topics, key, style) {
  const one = topics.length === 1;
  return h(`a.topic.${one ? '' : 'many'}`, { key, style, href: href('topics', one ? topics[0] : ''), title: topics.slice(0, 20).join('\n') },
    h('span.clip', {}, one ? topics[0] : plural(topics.length, 'topic')));
}
