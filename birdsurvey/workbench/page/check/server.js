// Calls to the server. None of them waits for ever.

export const SAVE_SECONDS = 10;
const USUAL_SECONDS = 180;

/**
 * @param {string} path
 * @param {object} [body]
 */
export async function request(path, body, seconds = USUAL_SECONDS) {
  const signal = AbortSignal.timeout(1000 * seconds);
  const options = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const response = await fetch(path, { ...options, signal }).catch(() => {
    throw new Error(
      signal.aborted
        ? `The server has not answered in ${seconds} seconds. Try again.`
        : "The server does not answer. Start birdsurvey again to go on.",
    );
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/** @type {(path: string, body?: object, seconds?: number) => Promise<any>} */
export const call = async (path, body, seconds) => (await request(path, body, seconds)).json();
