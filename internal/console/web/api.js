/** @typedef {{method?: string, body?: unknown, signal?: AbortSignal}} Call */

/** Paths are relative to the console, so that it works behind a proxy. @param {string} name */
export const connectorPath = (name) => `../connectors/${encodeURIComponent(name)}`;

/** Sends a request, and throws the server's message unless it succeeds. @param {string} path @param {Call} [call] */
export async function request(path, { method, body, signal } = {}) {
  // A page that was opened as user:password@host may not fetch relative addresses.
  const url = new URL(path, location.origin + location.pathname);
  const response = await fetch(url, {
    method: method ?? (body ? 'POST' : 'GET'),
    headers: body ? { 'Content-Type': 'application/json' } : {},
    body: body ? JSON.stringify(body) : null,
    signal: signal ?? null,
  }).catch((error) => {
    throw signal?.aborted ? error : new Error('the worker does not answer');
  });
  if (response.ok) return response;
  const failure = await response.json().catch(() => ({}));
  throw new Error(failure.message ?? `the server answers with status ${response.status}`);
}

/** @template T @param {string} path @param {Call} [call] @returns {Promise<T>} */
export async function json(path, call) {
  return (await request(path, call)).json();
}

/** Yields the whole lines of a response as they arrive. @param {Response} response */
export async function* lines(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = '';
  while (reader) {
    const { done, value } = await reader.read();
    if (done) break;
    const whole = (rest + value).split('\n');
    rest = whole.pop() ?? '';
    if (whole.length > 0) yield whole;
  }
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * Something that a page fetches. Of loads that overlap, the last one counts.
 * @template T
 */
export class Remote {
  /** @type {T | undefined} */
  value;
  error = '';
  busy = false;
  #turn = 0;

  /** @param {import('./types.js').Visit} visit @param {(signal: AbortSignal) => Promise<T>} get */
  constructor(visit, get) {
    this.visit = visit;
    this.get = get;
  }

  async load() {
    const turn = ++this.#turn;
    this.busy = true;
    this.visit.redraw();
    const outcome = await this.get(this.visit.signal).then(
      (value) => ({ value, error: '' }),
      (error) => ({ error: messageOf(error) }),
    );
    if (turn === this.#turn) Object.assign(this, outcome, { busy: false });
    this.visit.redraw();
  }

  /** Forgets the value, and any load under way. */
  clear() {
    this.#turn++;
    Object.assign(this, { value: undefined, error: '', busy: false });
  }

  /** Loads again at intervals while the page is in view. @param {number} millis @param {() => boolean} [wanted] */
  every(millis, wanted = () => true) {
    const timer = setInterval(() => !this.busy && !document.hidden && wanted() && this.load(), millis);
    this.visit.signal.addEventListener('abort', () => clearInterval(timer));
  }
}
