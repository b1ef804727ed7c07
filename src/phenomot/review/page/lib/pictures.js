// Frames' pictures from the server, with the last ones kept.

import { fetched } from "./requests.js";

const KEPT_PIXELS = 60e6;
const MOST_KEPT = 100;
const kept = new Map();

/**
 * Resolves to {picture}, or to {fault} in words. `what` and `given` are as for `get`, and `version`
 * must differ whenever the same request may give another picture.
 */
export function loadPicture(what, given, version = "") {
  const key = JSON.stringify([what, given, version]);
  const load = async () => {
    const picture = await createImageBitmap(await (await fetched(what, given)).blob());
    const most = Math.max(4, Math.min(MOST_KEPT, KEPT_PIXELS / (picture.width * picture.height)));
    for (const old of kept.keys()) if (kept.size > most) kept.delete(old);
    return { picture };
  };
  const loading = kept.get(key) ?? load();
  kept.delete(key); // a Map keeps its order, so the first key is the one used longest ago
  kept.set(key, loading);
  return loading.catch((error) => {
    kept.delete(key);
    return { fault: error.message };
  });
}
