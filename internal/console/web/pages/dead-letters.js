import { connectorPath, json, Remote } from '../api.js';
import { h } from '../dom.js';
import { count, href, sentence, time } from '../format.js';
import { connectors } from '../live.js';
import { glimpse, Pager } from '../records.js';
import { actorHref, badge, button, confirmed, empty, failure, heading, loading, notice, table } from '../widgets.js';
import { watchTopics } from './topics.js';

/** @import {Page, TopicRecord} from '../types.js' */
/** @typedef {{written: number, failed: number, superseded: number, unverified: number, unusable: number, reason?: string}} Replayed */

const about = 'With errors.tolerance=all, a record that a connector cannot handle is kept with its reason.';

/** @type {Page} */
export function deadLettersPage(visit) {
  const topics = watchTopics(visit);
  function list() {
    const sizes = new Map(topics.value?.map((topic) => [topic.name, topic.offsets]));
    const rows = connectors().flatMap((actor) => {
      const letters = sizes.get(actor.deadLetterTopic ?? '');
      return !letters ? [] : h('tr', { key: actor.name },
        h('td.lead', {}, h('a', { href: href('dead-letters', actor.name) }, actor.name)),
        h('td', {}, badge(actor.state)), h('td.mono', {}, actor.deadLetterTopic), h('td.number', {}, count(letters)));
    });
    return h('div.panel', {}, rows.length > 0 ? table(['Connector', 'State', 'Topic', '#Letters, at most'], rows) : empty('No dead letters', 'No connector has set a record aside.'));
  }
  return () => [heading('Dead letters', about), failure('The topics cannot be listed', topics.error), topics.value ? list() : !topics.error && loading()];
}

/** A letter that was read from another dead-letter topic has the headers twice, and the last are its own. @param {TopicRecord} record @param {string} name */
const context = (record, name) => record.headers?.findLast((header) => header.name === `__connect.errors.${name}`)?.value?.text;

/** @param {TopicRecord} record */
function origin(record) {
  const [topic, partition, offset, stage] = ['topic', 'partition', 'offset', 'stage'].map((name) => context(record, name));
  return [time(record.timestamp), topic && (offset ? `from ${topic} at ${partition}:${offset}` : `for ${topic}`), stage?.toLowerCase().replaceAll('_', ' ')].filter(Boolean).join(' · ');
}

/** @param {Replayed} replayed */
function outcome({ written, failed, superseded, unverified, unusable, reason }) {
  const rest = Object.entries({
    'are still bad, and back among the dead letters': failed,
    'were skipped, since a later record has their key': superseded,
    'were kept, since it is not known whether a later record has their key': unverified,
    'lack what is needed to replay them': unusable,
  }).filter(([, n]) => n > 0);
  return notice(failed + unverified + unusable > 0 ? 'warn' : 'good', `Replayed: ${count(written)} written`,
    rest.map(([text, n]) => h('p', {}, `${count(n)} ${text}.`)), reason && h('p.reason', {}, sentence(reason)));
}

/** @type {Page} */
export function lettersPage(visit) {
  const actor = connectors().find((candidate) => candidate.name === visit.subject);
  if (!actor?.deadLetterTopic) return () => empty(`There is no connector ${visit.subject} with a dead-letter topic`, 'It may have been deleted.');
  const pager = new Pager(visit, actor.deadLetterTopic);
  pager.go([]);
  /** @type {Remote<Replayed>} */
  const replay = new Remote(visit, () => json(`${connectorPath(actor.name)}/replay`, { method: 'POST' }));

  const askToReplay = async () => {
    const text = 'The sink stops, is given its dead letters again, and goes on. Letters are skipped if a later record has their key. Mend the cause first.';
    if (!await confirmed(`Replay the dead letters of ${actor.name}?`, text, 'Replay')) return;
    replay.clear();
    await replay.load();
    pager.go([]);
  };

  function letters() {
    const { value, error } = pager.page;
    if (!value) return !error && loading();
    if (value.records.length === 0) return h('div.panel', {}, empty('No dead letters', about));
    return h('div.panel.letters', {}, value.records.map((record) => pager.row(record,
      h('span.reason', {}, sentence(context(record, 'exception.message') ?? 'no reason was kept: set errors.deadletterqueue.context.headers.enable=true')),
      h('span.muted', {}, origin(record)),
      h('span.mono.clip.muted', {}, glimpse(record.value)))));
  }

  return () => [
    heading('Dead letters', ['Of ', h('a', { href: actorHref(actor) }, actor.name), `, in topic ${actor.deadLetterTopic}. Replayed letters stay in it.`],
      pager.buttons(), actor.kind === 'sink' && button(replay.busy ? 'Replaying…' : 'Replay', askToReplay, { look: 'primary', busy: replay.busy })),
    failure('They were not replayed', replay.error),
    replay.value && outcome(replay.value),
    failure('They cannot be read', pager.page.error),
    letters(),
  ];
}
