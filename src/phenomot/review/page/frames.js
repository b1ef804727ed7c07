// Fetches a frame's picture and boxes together, so that neither is ever shown with another's.

import { fetched, get } from "./api.js";
import { store } from "./store.js";

const KEPT_PIXELS = 60e6;
const pictures = new Map();

function pictureOf(step) {
  const { name, sequence, state } = store;
  if (!sequence.pictures) return {};
  const key = JSON.stringify([name, state.revision.split(".")[0], step]);
  const load = async () => {
    const blob = await (await fetched("picture", { name, step })).blob();
    return { picture: await createImageBitmap(blob) };
  };
  const loading = pictures.get(key) ?? load();
  pictures.delete(key);
  pictures.set(key, loading);
  const most = Math.max(4, Math.min(100, KEPT_PIXELS / (sequence.view[2] * sequence.view[3])));
  for (const old of pictures.keys()) if (pictures.size > most) pictures.delete(old);
  return loading.catch((error) => {
    pictures.delete(key);
    return { fault: error.message };
  });
}

/** Resolves to {step, boxes, picture?, fault?}. */
export async function loadFrame(step) {
  if (!store.sequence.frames.length) return { step, boxes: [] };
  const [frame, shown] = await Promise.all([
    get("frame", { name: store.name, step }),
    pictureOf(step),
  ]);
  if (frame.revision !== store.state.revision) {
    throw Object.assign(
      new Error("The tracks were changed elsewhere. They are shown as they are now."),
      {
        isConflict: true,
      },
    );
  }
  return { ...frame, ...shown };
}

export function readAhead(step) {
  if (step >= 0 && step < store.sequence.frames.length) pictureOf(step);
}
