// Requests to the server, and what the page may truthfully say about saving.

const STOPPED = "The server does not answer. Run phenomot review again to go on.";

/** The server's own words for why it would not do something. Nothing was changed. */
export class Refusal extends Error {}

/** What the page shows is out of date. */
export class Conflict extends Error {}

export const connection = {
  /** Changes that have been sent, and not yet answered. */
  sending: 0,
  /** Whether the last change failed to reach the disk. */
  hasFailed: false,
  isLost: false,
  onchange: () => {},
};

function note(facts) {
  Object.assign(connection, facts).onchange();
}

/** Returns {text, isFault}. `whenSaved` is said only once the server has confirmed every change. */
export function savedState(whenSaved = "All saved") {
  if (connection.sending) return { text: "Saving…", isFault: false };
  if (connection.hasFailed) return { text: "The last change was not saved", isFault: true };
  if (connection.isLost) return { text: "Not connected", isFault: true };
  return { text: whenSaved, isFault: false };
}

async function request(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => null);
  if (connection.isLost !== !response) note({ isLost: !response });
  if (!response) throw new Error(STOPPED);
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  if (!error) throw new Error("The server failed. Its terminal says why.");
  if (response.status === 409) throw new Conflict(error);
  throw response.status === 400 ? new Refusal(error) : new Error(error);
}

export const fetched = (what, given = {}) => request(`${what}?${new URLSearchParams(given)}`);

export const get = async (what, given) => (await fetched(what, given)).json();

/** For work that stores none of the user's choices. */
export async function post(what, given) {
  const headers = { "Content-Type": "application/json" };
  return (await request(what, { method: "POST", headers, body: JSON.stringify(given) })).json();
}

/** Sends a change, which the server answers once it is on disk. Call it in a turn, for order. */
export async function save(what, given) {
  note({ sending: connection.sending + 1 });
  try {
    const answer = await post(what, given);
    connection.hasFailed = false;
    return answer;
  } catch (error) {
    if (error instanceof Refusal || error instanceof Conflict) throw error;
    connection.hasFailed = true;
    throw new Error(`This change was not saved. ${error.message}`, { cause: error });
  } finally {
    note({ sending: connection.sending - 1 });
  }
}
