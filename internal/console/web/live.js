// Polls the worker, and keeps what its counters did while the console was open.
import { json, messageOf } from './api.js';

/** @import {Actor, Overview} from './types.js' */
/** @typedef {{at: number, records: number, bytes: number, rate?: number, byteRate?: number, lag: number | undefined}} Sample */

export const historyMillis = 5 * 60_000;
const pollMillis = 2000;
const patienceMillis = 15_000;
// Batches arrive unevenly, so a rate is the mean over this many polls.
const smoothing = 3;

export const live = {
  /** @type {Overview} */
  overview: { now: 0, worker: '', version: '', cluster: false, sql: 'off', actors: [] },
  /** Why the last poll failed, if it did. */
  error: '',
  /** @type {Map<string, Sample[]>} */
  history: new Map(),
  changed: () => {},
};

/** @param {Actor} actor */
export const idOf = (actor) => `${actor.kind} ${actor.name}`;
/** @param {Actor} actor */
export const samplesOf = (actor) => live.history.get(idOf(actor)) ?? [];
/** @param {Actor} actor */
export const rateOf = (actor) => samplesOf(actor).at(-1)?.rate;
/** @param {Actor} actor */
export const isUnwell = (actor) => ['failed', 'retrying', 'unassigned'].includes(actor.state);
/** @param {Actor} actor */
export const tasksElsewhere = (actor) => actor.tasks.filter((task) => task.worker).length;
/** Reports whether this worker counts none of an actor's work. @param {Actor} actor */
export const isElsewhere = (actor) => actor.tasks.length > 0 && tasksElsewhere(actor) === actor.tasks.length;
/** Reports whether other workers may count some of it. Those of a cluster share each query. @param {Actor} actor */
export const isShared = (actor) => (actor.kind === 'query' ? live.overview.cluster : tasksElsewhere(actor) > 0);
export const connectors = () => live.overview.actors.filter((actor) => actor.kind !== 'query');

/** @param {Actor} actor @param {'records' | 'bytes' | 'errors' | 'deadLetters' | 'backlog'} counter */
export const total = (actor, counter) => actor.tasks.reduce((sum, task) => sum + task[counter], 0);

/** A source's lag is in seconds, and that of the others in records. It is undefined where nothing measures it. @param {Actor} actor */
export function lagOf(actor) {
  const measuring = actor.tasks.filter((task) => !task.worker && ['running', 'waiting'].includes(task.state));
  if (actor.kind !== 'source') return measuring.length > 0 ? total(actor, 'backlog') : undefined;
  const known = measuring.flatMap((task) => task.lagSeconds ?? []);
  return known.length > 0 ? Math.max(...known) : undefined;
}

/** @param {Actor} actor @param {number} at */
function withSample(actor, at) {
  const samples = samplesOf(actor).filter((sample) => sample.at > at - historyMillis && sample.at < at);
  /** @type {Sample} */
  const sample = { at, records: total(actor, 'records'), bytes: total(actor, 'bytes'), lag: lagOf(actor) };
  // Counters start again with their task, so a rate goes back only as far as they have risen.
  const recent = samples.slice(-smoothing);
  const base = recent.find((_, i) => [...recent.slice(i), sample].every((s, j, all) => s.records >= (all[j - 1]?.records ?? 0)));
  if (base && !isElsewhere(actor)) {
    sample.rate = ((sample.records - base.records) * 1000) / (at - base.at);
    sample.byteRate = (Math.max(0, sample.bytes - base.bytes) * 1000) / (at - base.at);
  }
  return [...samples, sample];
}

export async function refresh() {
  try {
    /** @type {Overview} */
    const overview = await json('api/overview', { signal: AbortSignal.timeout(patienceMillis) });
    live.history = new Map(overview.actors.map((actor) => [idOf(actor), withSample(actor, overview.now)]));
    live.overview = overview;
    live.error = '';
  } catch (error) {
    live.error = error instanceof DOMException ? 'the worker does not answer' : messageOf(error);
  }
  live.changed();
}

/** Polls for as long as the console is open. It returns after the first time. */
export async function poll() {
  await refresh();
  setTimeout(poll, document.hidden ? 5 * pollMillis : pollMillis);
}
