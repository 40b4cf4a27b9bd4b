// Making elements and spelling amounts. Strings only ever become text nodes.

const $ = (id) => document.getElementById(id);

/** `h("a.step.idle", {href}, ...children)`. Children that are null or false are left out. */
function h(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag || "span");
  element.className = classes.join(" ");
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  element.append(...children.flat().filter((child) => child != null && child !== false));
  return element;
}

/** Shows `text` in `element`, or hides the element if there is none. */
function say(element, text) {
  element.textContent = text ?? "";
  element.hidden = !text;
}

const isPressed = (button) => button.getAttribute("aria-pressed") === "true";
const setPressed = (button, pressed) => button.setAttribute("aria-pressed", pressed);
const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

const grouped = (number) => String(number).replace(/\B(?=(\d{3})+$)/g, ",");
const count = (number, noun) => `${grouped(number)} ${noun}${number === 1 ? "" : "s"}`;

function duration(seconds) {
  const [scale, unit] = seconds >= 1 ? [1, "s"] : seconds >= 1e-3 ? [1e3, "ms"] : [1e6, "µs"];
  return `${Number((seconds * scale).toPrecision(3))} ${unit}`;
}
