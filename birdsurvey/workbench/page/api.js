// Calls to the server. Addresses are relative, since the page's own holds the secret.

/** `status` is 0 where the server did not answer. */
export class Failure extends Error {
  /** @param {string} message @param {number} status */
  constructor(message, status) {
    super(message);
    this.status = status;
  }

  /** Whether the server looked at the request and said no, so that trying again is no use. */
  get isRefusal() {
    return [400, 409, 413, 500].includes(this.status);
  }
}

/** @param {string} path @param {RequestInit} [options] */
export async function call(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Failure("birdsurvey does not answer.", 0);
  });
  if (!response.ok) throw new Failure(await response.text(), response.status);
  return response;
}

/** @param {string} path @param {Record<string, unknown>} [query] */
export function address(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== null && value !== undefined);
  return `${path}?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}`;
}

/** @param {string} path @param {Record<string, unknown>} [query] */
export const get = async (path, query) => (await call(address(path, query))).json();

/** @param {string} path @param {object} body */
export const send = (path, body) => call(path, { method: "POST", body: JSON.stringify(body) });

/** @param {string} path */
export const post = async (path, body = {}) => (await send(path, body)).json();

/** A function that does the work, once at a time. Calls made meanwhile cause one more run.
 * @param {() => Promise<void>} work */
export function oneAtATime(work) {
  let [running, again] = [false, false];
  return async () => {
    again = true;
    if (running) return;
    running = true;
    try {
      while (again) {
        again = false;
        await work();
      }
    } finally {
      running = false;
    }
  };
}
