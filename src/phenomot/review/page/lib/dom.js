// Building elements. Text is only ever added as text, so users' names cannot become markup.

export const byId = (id) => document.getElementById(id);

/** el("p.soft", {title: "..."}, "text", child). Children that are null or false are left out. */
export function el(name, ...rest) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  if (rest[0]?.constructor === Object) Object.assign(node, rest.shift());
  return fill(node, ...rest);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

/** Fills an element only if it would look different, so that a click in progress still lands. */
export function update(node, ...children) {
  const fresh = el("div", children);
  if (node.innerHTML !== fresh.innerHTML) fill(node, ...fresh.childNodes);
}

export const counted = (count, noun, plural = `${noun}s`) =>
  `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;

export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

/** A row of the side panel's list. */
export function listed(isCurrent, onclick, ...content) {
  return el("li", el("button", { onclick, ariaCurrent: isCurrent ? "true" : null }, ...content));
}

let fading;

export function toast(text, isFault = false) {
  const node = byId("toast");
  node.textContent = text;
  node.className = isFault ? "shown fault" : "shown";
  clearTimeout(fading);
  fading = setTimeout(() => node.classList.remove("shown"), 2000 + 60 * text.length);
}
