// Requests to the server. A refusal becomes an Error with the server's own words.

const STOPPED = "The review has stopped. Your edits are saved: run phenomot review again to go on.";

async function request(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error(STOPPED);
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  const fault = new Error(error ?? "The server failed. Its terminal says why.");
  throw Object.assign(fault, { isConflict: response.status === 409 });
}

export const fetched = (what, given = {}) => request(`${what}?${new URLSearchParams(given)}`);

export const get = async (what, given) => (await fetched(what, given)).json();

export async function post(what, given) {
  const headers = { "Content-Type": "application/json" };
  return (await request(what, { method: "POST", headers, body: JSON.stringify(given) })).json();
}
