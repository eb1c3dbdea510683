// Preact, and the `html` tag that its elements are written with. A value in a template is always text or an
// attribute, never markup.

import htm from "../vendor/htm.js";
import { h } from "../vendor/preact.js";

export { Fragment, createContext, h, render } from "../vendor/preact.js";
export * from "../vendor/hooks.js";

// Indentation at an element's two ends is no child of it.
const build = htm.bind((type, props, ...children) =>
  h(
    type,
    props,
    ...children.filter((child, index) => child !== " " || (index > 0 && index < children.length - 1)),
  ),
);

// htm drops a line break, and so would join two words. Here it is a space, so a template can be wrapped
// anywhere.
function unwrapped(strings) {
  const parts = [...strings];
  parts[0] = parts[0].trimStart();
  parts.push(parts.pop().trimEnd());
  return parts.map((part) => part.replace(/\s*\n\s*/g, " "));
}

const templates = new WeakMap();

export function html(strings, ...values) {
  if (!templates.has(strings)) templates.set(strings, unwrapped(strings));
  return build(templates.get(strings), ...values);
}
