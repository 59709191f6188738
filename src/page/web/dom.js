// Builds elements. All text from the trace reaches the document as text nodes or on a canvas, never as markup.

/** @typedef {Node | string | false | null | undefined} Child */

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} tag It may have classes, as in "p.quiet".
 * @param {Child[]} children
 */
export function element(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  const made = document.createElement(name);
  made.classList.add(...classes);
  for (const child of children) if (child) made.append(child);
  return made;
}

/**
 * @param {HTMLElement} target
 * @param {Record<string, string | number | boolean>} attributes
 */
export function marked(target, attributes) {
  for (const [name, value] of Object.entries(attributes)) target.setAttribute(name, String(value));
  return target;
}

/**
 * When the page is drawn again, the focus goes back to the element with the same `data-key`.
 * @param {string} text
 * @param {() => void} action
 * @param {Record<string, string | number | boolean>} attributes
 */
export function button(text, action, attributes = {}) {
  const made = marked(element("button", text), { type: "button", "data-key": text, ...attributes });
  made.onclick = action;
  return made;
}

/** @param {string} name */
export function swatch(name) {
  const made = element("i");
  made.style.background = `var(--${name}, var(--other))`;
  return made;
}

/** @param {[string, string][]} items Each is a colour and its meaning. */
export function legend(items) {
  return items.map(([name, meaning]) => element("span", swatch(name), meaning));
}

/**
 * Shows `text` near a point of the window, or nothing for "".
 * @param {string} text
 */
export function showTip(text, x = 0, y = 0) {
  const tip = byId("tip");
  tip.textContent = text.length > 700 ? `${text.slice(0, 700)}…` : text;
  tip.hidden = !text;
  if (!text) return;
  tip.style.left = "0";
  tip.style.left = `${Math.max(0, Math.min(x + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${y + 18 + tip.offsetHeight < innerHeight ? y + 18 : Math.max(0, y - tip.offsetHeight - 22)}px`;
}

/**
 * Tells a screen reader.
 * @param {string} text
 */
export function announce(text) {
  byId("spoken").textContent = text;
}

/**
 * @param {HTMLElement} target
 * @param {(x: number, y: number) => string} describe
 */
export function explainOnHover(target, describe) {
  target.addEventListener("pointermove", event =>
    showTip(describe(event.offsetX, event.offsetY), event.clientX, event.clientY),
  );
  target.addEventListener("pointerleave", () => showTip(""));
}

/**
 * Calls the action for each key, unless a modifier is held.
 * @param {HTMLElement} target
 * @param {Record<string, () => void>} actions
 */
export function onKeys(target, actions) {
  target.addEventListener("keydown", event => {
    if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key]();
  });
}
