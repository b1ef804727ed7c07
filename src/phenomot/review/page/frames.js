// The open sequence as footage, and the one large viewer that the player, regions and labels share.

import { byId } from "./lib/dom.js";
import { loadPicture } from "./lib/pictures.js";
import { Conflict, get } from "./lib/requests.js";
import { Viewer } from "./lib/viewer.js";
import { store } from "./store.js";

export const viewer = new Viewer({
  canvas: byId("stage"),
  caption: byId("caption"),
  scrub: byId("scrub"),
});

export function readAhead(step) {
  const { name, sequence } = store;
  const exists = sequence.pictures && step in sequence.frames;
  return exists ? loadPicture("picture", { name, step }, store.opening) : {};
}

/** Resolves to {step, boxes, picture?, fault?}: neither part is ever shown with another's. */
export async function loadFrame(step) {
  const [frame, shown] = await Promise.all([
    get("frame", { name: store.name, step }),
    readAhead(step),
  ]);
  if (frame.revision !== store.state.revision)
    throw new Conflict("The tracks were changed elsewhere. They are shown as they are now.");
  return { ...frame, ...shown };
}

/** Loads the current frame into the viewer. */
export async function showFrame() {
  const { name, sequence, step } = store;
  await viewer.show({ ...sequence, id: name, load: loadFrame, readAhead }, step);
}
