// The page of one connector, and that of one query.
import { connectorPath, json, messageOf, Remote, request } from '../api.js';
import { chart } from '../chart.js';
import { h } from '../dom.js';
import { bytes, compact, count, duration, href, plural, rate, sentence, shortClass } from '../format.js';
import { itemsOf } from '../json.js';
import { connectors, isElsewhere, live, refresh, samplesOf, total } from '../live.js';
import { badge, button, confirmed, elsewhereNotice, empty, failure, heading, loading, notice, panel, progress, sinceText, stat, table, toast } from '../widgets.js';

/** @import {Actor, Config, Page, Visit} from '../types.js' */

const maxListed = 100;

/** Runs a page's commands one at a time, and keeps the last one's error. */
class Commands {
  busy = false;
  error = '';

  /** @param {Visit} visit */
  constructor(visit) {
    this.visit = visit;
  }

  /** @param {string} done @param {string} path @param {import('../api.js').Call} call */
  async run(done, path, call) {
    Object.assign(this, { busy: true, error: '' });
    this.visit.redraw();
    try {
      await request(path, call);
      toast(done);
    } catch (error) {
      this.error = messageOf(error);
    }
    this.busy = false;
    await refresh();
    return !this.error;
  }
}

/** @type {Page} */
export function connectorPage(visit) {
  const name = visit.subject;
  const path = connectorPath(name);
  const commands = new Commands(visit);
  /** @type {Remote<Config>} */
  const config = new Remote(visit, (signal) => json(`${path}/config`, { signal }));
  const offsets = new Remote(visit, async (signal) => (await request(`${path}/offsets`, { signal })).text());
  for (const remote of [config, offsets]) {
    remote.load();
    remote.every(10_000);
  }

  /** @param {string} label @param {string} done @param {string} method @param {string} tail */
  const command = (label, done, method, tail) => button(label, () => commands.run(`${done} ${name}`, path + tail, { method }), { busy: commands.busy });

  async function remove() {
    const sure = await confirmed(`Delete ${name}?`, 'Its tasks stop and its config is removed. Its topics and offsets stay.', 'Delete');
    if (sure && await commands.run(`Deleted ${name}`, path, { method: 'DELETE' })) location.hash = href('connectors');
  }

  return () => {
    const actor = connectors().find((candidate) => candidate.name === name);
    if (!actor) return empty(`There is no connector ${name}`, 'It may have been deleted.', h('a.button', { href: href('connectors') }, 'All connectors'));
    const halted = ['paused', 'stopped'].includes(actor.state);
    return [
      heading([name, badge(actor.state)], `${sentence(actor.kind)} · ${shortClass(actor.class ?? '')}`,
        halted ? command('Resume', 'Resumed', 'PUT', '/resume') : command('Pause', 'Paused', 'PUT', '/pause'),
        command('Restart', 'Restarted', 'POST', '/restart?includeTasks=true'),
        actor.state !== 'stopped' && command('Stop', 'Stopped', 'PUT', '/stop'),
        h('a.button', { href: href('edit', name) }, 'Edit'),
        button('Delete', remove, { look: 'danger', busy: commands.busy })),
      failure('That did not work', commands.error),
      ...vitals(actor),
      h('div.columns', {},
        h('div.stack', {}, tasksPanel(actor), topicsPanel(actor), panel('Offsets', failure('They cannot be read', offsets.error) || offsetsView(offsets.value))),
        panel('Config', failure('It cannot be read', config.error) || configView(config.value))),
    ];
  };
}

/** @type {Page} */
export function queryPage(visit) {
  const id = visit.subject;
  const commands = new Commands(visit);
  /** @param {string} verb @param {string} done */
  const command = (verb, done) => button(verb, () => commands.run(`${done} ${id}`, 'sql/ksql', { body: { ksql: `${verb} \`${id.replaceAll('`', '``')}\`;` } }), { busy: commands.busy });
  return () => {
    const actor = live.overview.actors.find((candidate) => candidate.kind === 'query' && candidate.name === id);
    if (!actor) return empty(`There is no query ${id}`, 'It may have been terminated.', h('a.button', { href: href('sql') }, 'Go to SQL'));
    return [
      heading([id, badge(actor.state)], 'Persistent query', live.overview.sql === 'on' && [
        ['paused', 'failed'].includes(actor.state) && command('Resume', 'Resumed'),
        actor.state !== 'paused' && command('Pause', 'Paused'),
      ]),
      failure('That did not work', commands.error),
      ...vitals(actor),
      h('div.columns', {}, topicsPanel(actor), actor.statement && panel('Statement', h('pre.code', { tabindex: 0 }, actor.statement))),
    ];
  };
}

/** @param {Actor} actor */
function reasonView(actor) {
  const advice = new Map([
    ['failed', actor.kind === 'query' ? 'It stays down until it is resumed.' : 'It stays down until it is restarted, or a changed config is saved.'],
    ['retrying', 'It keeps trying, and goes on by itself once the cause is gone.'],
    ['unassigned', 'No worker runs it at the moment.'],
  ]).get(actor.retries ? 'retrying' : actor.state);
  const [, topic, partition, offset] = /at topic ([\w.-]+), partition (\d+), offset (\d+)/.exec(actor.reason ?? '') ?? [];
  return (actor.reason || advice) && notice(actor.state === 'failed' ? 'bad' : actor.state === 'waiting' ? 'info' : 'warn', sentence(actor.state) + sinceText(actor),
    actor.reason && h('p.reason', {}, sentence(actor.reason)), advice && h('p.muted', {}, advice),
    topic && h('a.button', { href: href('topics', topic, { at: `${partition}:${offset}` }) }, 'Show the record'));
}

/** @param {Actor} actor */
function vitals(actor) {
  const samples = samplesOf(actor);
  const snapshots = actor.tasks.flatMap((task) => task.snapshot ?? []);
  const top = [reasonView(actor), elsewhereNotice(actor), snapshots.length > 0 && panel('Snapshot', snapshots.map(progress))];
  if (isElsewhere(actor)) return top;
  const none = actor.state === 'running' ? 'This connector does not report it' : 'Not measured while it does not run';
  const since = 'since it last started';
  const errors = total(actor, 'errors');
  return [
    ...top,
    h('div.stats.panel', {},
      stat(actor.kind === 'query' ? 'Records read' : 'Records', count(total(actor, 'records')), since),
      actor.kind !== 'query' && stat('Size', bytes(total(actor, 'bytes')), `${bytes(samples.at(-1)?.byteRate ?? 0)}/s now`),
      stat('Errors', count(errors), 'failed attempts and bad records', errors > 0 ? 'warn' : ''),
      actor.kind !== 'query' && stat('Dead letters', count(total(actor, 'deadLetters')), h('a', { href: href('dead-letters', actor.name) }, 'Open their topic'))),
    h('div.columns.charts', { key: 'charts' },
      chart({ title: 'Throughput', samples, pick: (sample) => sample.rate, show: rate, least: 1, none }),
      actor.kind === 'source'
        ? chart({ title: 'Lag', samples, pick: (sample) => sample.lag, show: duration, least: 0.1, none })
        : chart({ title: 'Lag in records', samples, pick: (sample) => sample.lag, show: compact, least: 10, none })),
  ];
}

/** @param {Actor} actor */
function tasksPanel(actor) {
  if (actor.tasks.length === 0) return panel('Tasks', h('p.muted', {}, 'It has none at the moment.'));
  return panel('Tasks', table(['Task', 'State', 'Worker', '#Records'], actor.tasks.map((task, i) => h('tr', {},
    h('td', {}, i),
    h('td', {}, badge(task.state), task.reason !== actor.reason && task.reason && h('p.reason', {}, sentence(task.reason))),
    h('td', {}, task.worker ?? (task.state === 'unassigned' ? '–' : 'this one')),
    h('td.number', {}, task.worker ? 'counted there' : count(task.records))))));
}

/** @param {Actor} actor */
function topicsPanel(actor) {
  /** @param {string} label @param {string[]} [topics] */
  const list = (label, topics) => topics && h('div.chips', {}, h('span.muted', {}, label),
    topics.slice(0, maxListed).map((topic) => h('a.chip', { href: href('topics', topic) }, topic)),
    topics.length > maxListed && `and ${count(topics.length - maxListed)} more`);
  return panel('Topics', list('Reads', actor.reads), list('Writes', actor.writes), !actor.reads && !actor.writes && h('p.muted', {}, 'It has used none yet.'));
}

/** Lists an object's members as name=value. @param {string} text */
function members(text) {
  const items = text.startsWith('{') ? itemsOf(text) : [];
  if (items.length === 0) return text;
  return items.flatMap((name, i) => (i % 2 ? [] : h('div', {}, h('span.muted', {}, JSON.parse(name), ' '), items[i + 1])));
}

/** @param {string | undefined} text */
function offsetsView(text) {
  if (text === undefined) return loading();
  const positions = itemsOf(itemsOf(text)[1] ?? '[]');
  if (positions.length === 0) return h('p.muted', {}, 'None is stored yet.');
  return [
    table(['Partition', 'Offset'], positions.slice(0, maxListed).map((position) => {
      const items = itemsOf(position);
      return h('tr.mono', {}, ['"partition"', '"offset"'].map((name) => h('td.wrap', {}, members(items[items.indexOf(name) + 1] ?? ''))));
    })),
    positions.length > maxListed && h('p.muted', {}, `and ${plural(positions.length - maxListed, 'more partition')}`),
  ];
}

/** @param {Config | undefined} config */
function configView(config) {
  if (!config) return loading();
  return h('dl.config', {}, Object.keys(config).sort().map((key) => [h('dt', {}, key), h('dd', {}, config[key])]));
}
