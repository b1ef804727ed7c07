// The page's words for subjects, and for what the server says in the terms of the command line.

export const SUBJECTS = {
  plants: { label: "Whole plants", one: "plant", many: "plants" },
  leaves: { label: "Leaves", one: "leaf", many: "leaves" },
  fruit: { label: "Fruit", one: "fruit", many: "fruit" },
  animals: { label: "Animals", one: "animal", many: "animals" },
  general: { label: "Other", one: "object", many: "objects" },
};

export const nounsOf = (subject) => SUBJECTS[subject ?? "general"];

const FLAGS = {
  "--subject": "the subject (step 1)",
  "--population": "the number of animals (step 1)",
  "--examples": "clicks (step 2)",
  "--frames": "the span (step 3)",
  "--fps": "frames a second (step 3)",
  "--interval": "the time between frames (step 3)",
  "--regions": "regions (step 4)",
  "--mm-per-pixel": "the scale (step 5)",
  "--scale-points": "the scale (step 5)",
  "--samples": "a sample sheet (step 6)",
};

/** A message without the path that starts it, and with the page's steps in place of flags. */
export function plainly(message) {
  const text = message
    .replace(/^(\/|[A-Z]:\\).*?: /, "")
    .replace(/,? and give (the clicks|them) as --examples[^.]*/, "")
    .replace(" (--examples)", "")
    .replace("in phenomot review", "under Check the doubts")
    .replace(/--[a-z-]+/g, (flag) => FLAGS[flag] ?? flag);
  return /^[a-z]+ /.test(text) ? text[0].toUpperCase() + text.slice(1) : text;
}
