// What the endpoints send. The Go files beside this folder are the other side.

/**
 * @typedef {object} Condition
 * @property {string} state running, waiting, retrying, failed, paused, stopped or unassigned
 * @property {string} [reason]
 * @property {number} [since]
 * @property {boolean} [retries]
 */

/** @typedef {{name: string, done: number, total: number, unit: string}} Snapshot */

/**
 * @typedef {Condition & {
 *   worker?: string, records: number, bytes: number, errors: number, deadLetters: number,
 *   backlog: number, lagSeconds?: number, snapshot?: Snapshot,
 * }} Task A task with a worker runs elsewhere, and has no counts here.
 */

/**
 * @typedef {Condition & {
 *   kind: string, name: string, class?: string, statement?: string,
 *   reads?: string[], writes?: string[], deadLetterTopic?: string, tasks: Task[],
 * }} Actor A connector or a persistent query.
 */

/** @typedef {{now: number, worker: string, version: string, trouble?: string, cluster: boolean, sql: 'on' | 'off' | 'closed', actors: Actor[]}} Overview */
/** @typedef {{name: string, partitions: number, offsets: number}} Topic */
/** @typedef {{format: string, text: string, bytes: number, cut?: boolean}} Part */
/** @typedef {{key: Part | null, value: Part | null, headers?: {name: string, value: Part | null}[]}} Contents */
/** @typedef {Contents & {partition: number, offset: string, timestamp: number}} TopicRecord */
/** @typedef {{records: (Contents & {topic: string, error?: string})[], dropped: number, note: string}} Preview */
/** @typedef {{class: string, kind: string, doc: string}} Plugin */
/** @typedef {Record<string, string>} Config */

/**
 * @typedef {{
 *   key: string, type: string, doc: string, group: string, default: string,
 *   required: boolean, important: boolean, choices?: string[],
 * }} Option
 */

/** @typedef {{text: string, line: number, gives: 'rows' | 'lines' | 'results', properties: Config, variables: Config}} Statement */

/**
 * @typedef {object} Visit One stay on a page.
 * @property {string} subject What the address names after the page, such as a connector.
 * @property {URLSearchParams} query
 * @property {AbortSignal} signal It ends with the stay.
 * @property {() => void} redraw
 */

/** @typedef {(visit: Visit) => () => import('./dom.js').Child} Page It sets up a stay, and returns what draws it. */

export {};
