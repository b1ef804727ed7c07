// The one queue for all that the user asks, and the rule that a change applies only to what was seen.

import { toast } from "./dom.js";

const SLOW = 300; // milliseconds before the cursor shows that the page is at work
const TOO_LATE = "The picture had changed since you gave that, so nothing was done.";
let last = Promise.resolve();
let waiting = 0;
/** During a turn, the scene that it began with: what it has changed may not be painted yet. */
let before = null;

export const turns = {
  /** Returns a value that differs whenever the same input would mean something else. */
  scene: () => null,
  /** Called with each error, after the user has been told of it. */
  recover: async (_error) => {},
};

export const isIdle = () => waiting === 0;

/** Runs work after all that was asked for earlier. An error is shown, and stops no later work. */
export function inTurn(work) {
  const slow = setTimeout(() => document.body.classList.add("busy"), SLOW);
  document.body.ariaBusy = String(++waiting > 0);
  last = last
    .then(() => {
      before = sceneKey();
      return work();
    })
    .catch((error) => {
      toast(error.message, true);
      return turns.recover(error);
    })
    .catch(() => {}) // the first error has said what matters
    .finally(() => {
      before = null;
      clearTimeout(slow);
      document.body.ariaBusy = String(--waiting > 0);
      document.body.classList.remove("busy");
    });
  return last;
}

/**
 * Notes what is on show now, as a key goes down or a drag starts. Returns a form of `inTurn` that
 * drops its work if something else is on show by then.
 */
export function asSeen() {
  const seen = before ?? sceneKey();
  return (work) => inTurn(() => (sceneKey() === seen ? work() : toast(TOO_LATE, true)));
}

const sceneKey = () => JSON.stringify(turns.scene());

const DOUBLE = { pointerdown: 500, keydown: 250 }; // milliseconds; too soon to have looked again
const SLIP = 4; // screen pixels
let previous = {};
let isRepeat = false;

function heard({ type, key, timeStamp, clientX = 0, clientY = 0 }) {
  isRepeat =
    type === previous.type &&
    key === previous.key &&
    timeStamp - previous.timeStamp < DOUBLE[type] &&
    Math.hypot(clientX - previous.clientX, clientY - previous.clientY) <= SLIP;
  previous = { type, key, timeStamp, clientX, clientY };
}

for (const type of Object.keys(DOUBLE)) addEventListener(type, heard, { capture: true });

/** Whether the latest press was the second of a double click, or of a key that bounced. */
export const isDoublePress = () => isRepeat;
