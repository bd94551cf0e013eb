import { json, Remote } from '../api.js';
import { h, valueOf } from '../dom.js';
import { count, href, matches, time } from '../format.js';
import { live } from '../live.js';
import { glimpse, Pager } from '../records.js';
import { actorHref, button, empty, failure, heading, input, Listing, loading, table } from '../widgets.js';

/** @import {Page, Topic, Visit} from '../types.js' */

const maxUsers = 3;

/** Loads the topics, and keeps them fresh. @param {Visit} visit */
export function watchTopics(visit) {
  /** @type {Remote<Topic[]>} */
  const topics = new Remote(visit, (signal) => json('api/topics', { signal }));
  topics.load();
  topics.every(10_000);
  return topics;
}

/** @param {string} topic @param {'reads' | 'writes'} role */
function users(topic, role) {
  const actors = live.overview.actors.filter((actor) => actor[role]?.includes(topic));
  if (actors.length === 0) return null;
  return h('span.chips', {},
    actors.slice(0, maxUsers).map((actor) => h('a.chip', { href: actorHref(actor) }, actor.name)),
    actors.length > maxUsers && h('span.muted', {}, `and ${count(actors.length - maxUsers)} more`));
}

/** @type {Page} */
export function topicsPage(visit) {
  const topics = watchTopics(visit);
  const listing = new Listing(visit, 100);
  return () => {
    const found = topics.value?.filter((topic) => matches(listing.text, topic.name));
    return [
      heading('Topics', 'Internal topics are left out, since they may hold secrets.', listing.box('Find a topic')),
      failure('The topics cannot be listed', topics.error),
      !found ? !topics.error && loading() : h('div.panel.topics', {},
        found.length === 0
          ? empty(listing.text ? 'Nothing matches' : 'No topics yet', listing.text ? 'Try a part of the name.' : 'A source creates its topics when it first writes.')
          : table(['Topic', '#Partitions', '#Records, at most', 'Written by', 'Read by'], found.slice(0, listing.limit).map((topic) => h('tr', { key: topic.name },
            h('td.lead', {}, h('a', { href: href('topics', topic.name) }, topic.name)),
            h('td.number', {}, count(topic.partitions)),
            h('td.number', {}, count(topic.offsets)),
            h('td', {}, users(topic.name, 'writes')),
            h('td', {}, users(topic.name, 'reads'))))),
        listing.more(found.length)),
    ];
  };
}

/** @type {Page} */
export function topicPage(visit) {
  const topic = visit.subject;
  const pager = new Pager(visit, topic);
  const listing = new Listing(visit, Infinity);
  let following = false;
  let place = visit.query.get('at') ?? '';

  // A page ends before its place, and the user names the record that is to be on top.
  function jump() {
    const [, partition, offset] = /^(\d+):(\d+)$/.exec(place.trim()) ?? [];
    if (offset) pager.folds.open.add(`${partition}:${offset}`);
    pager.go(offset ? [`${partition}:${BigInt(offset) + 1n}`] : []);
  }
  jump();
  // New records would push away the one that is being read.
  pager.page.every(2000, () => following && pager.trail.length === 0 && pager.folds.open.size === 0);

  function follow() {
    following = !following;
    pager.folds.open.clear();
    if (following) pager.go([]);
    visit.redraw();
  }

  function records() {
    const { value, error } = pager.page;
    if (!value) return !error && loading();
    const found = value.records.filter((record) => matches(listing.text, record.key?.text, record.value?.text));
    if (found.length === 0) {
      return h('div.panel', {}, empty('No records here', value.records.length > 0 ? 'None on this page matches.' : pager.trail.length > 0 || value.older ? 'Try another page.' : 'The topic is empty, or does not exist yet.'));
    }
    return h('div.panel.records', {},
      h('div.legend', { 'aria-hidden': 'true' }, ['Partition:offset', 'Time', 'Key', 'Value'].map((text) => h('span', {}, text))),
      found.map((record) => pager.row(record,
        h('span.mono', {}, `${record.partition}:${record.offset}`), h('span.muted', {}, time(record.timestamp)),
        h('span.mono.clip', {}, glimpse(record.key)), h('span.mono.clip', {}, glimpse(record.value)))));
  }

  return () => {
    const [writers, readers] = [users(topic, 'writes'), users(topic, 'reads')];
    return [
      heading(topic, h('span.chips', {}, writers && ['Written by', writers], readers && ['Read by', readers]), button('Follow', follow, { pressed: following }), pager.buttons()),
      h('form.actions', { onsubmit: (/** @type {Event} */ event) => (event.preventDefault(), jump()) },
        listing.box('Find on this page'),
        input({
          value: place, placeholder: 'partition:offset', 'aria-label': 'Go to partition:offset', pattern: String.raw`\s*\d+:\d+\s*`, title: 'Such as 0:120', size: 16,
          oninput: (/** @type {Event} */ event) => (place = valueOf(event)),
        }),
        h('button.button', {}, 'Go')),
      failure('The topic cannot be read', pager.page.error),
      records(),
    ];
  };
}
