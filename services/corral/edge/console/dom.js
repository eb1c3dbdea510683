// Builds the page. A string always becomes a text node, so no text can be markup.

export function h(tag, attributes, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  if (classes.length) element.className = classes.join(" ");
  for (const [key, value] of Object.entries(attributes ?? {})) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value === true) element.setAttribute(key, "");
    else if (value !== false && value != null) element.setAttribute(key, value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter((each) => each || each === 0);

// These have no listeners of their own, so one can stay and take its successor's children.
const CONTAINERS = "div, section, table, tbody, tr, td";

// Replaces only the parts that differ, so that a live page keeps its focus, selection and a click under way.
export function update(parent, ...children) {
  const focused = parent.contains(document.activeElement) && document.activeElement.id;
  const fresh = present(children);
  fresh.forEach((child, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(child);
    else if (old.matches?.(CONTAINERS) && old.cloneNode().isEqualNode(child.cloneNode()))
      update(old, ...child.childNodes);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
  while (parent.childNodes.length > fresh.length) parent.lastChild.remove();
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

export const badge = (state, label = state) => h("span.badge", { "data-state": state }, label);
export const muted = (...text) => h("span.muted", null, text);
export const code = (text) => h("code", null, text);
export const field = (label, control) => h("label.field", null, h("span", null, label), control);
export const fold = (title, text) =>
  h("details", null, h("summary", null, title), h("pre", { tabindex: 0 }, text));
export const empty = (title, ...advice) => h("div.empty", null, h("h2", null, title), h("p", null, advice));
export const href = (...parts) => `#/${parts.map(encodeURIComponent).join("/")}`;
export const link = (parts, ...text) => h("a", { href: href(...parts), id: href(...parts) }, text);

export const heading = (title, ...beside) =>
  h("div.heading", null, h("h1", null, title), h("div.row", null, beside));

// `choices` holds pairs of a value and its label.
export const select = (choices, chosen, attributes) =>
  h(
    "select",
    attributes,
    choices.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );

export const figures = (named) =>
  h(
    "dl.figures",
    null,
    Object.entries(named).map(([name, value]) => h("div", null, h("dt", null, name), h("dd", null, value))),
  );

// A heading that starts with # is of a column of numbers.
export function table(headings, rows) {
  const cell = (tag, content, column) => {
    const isNumber = headings[column].startsWith("#");
    return h(isNumber ? `${tag}.number` : tag, { "data-label": headings[column].replace("#", "") }, content);
  };
  return h(
    "table",
    null,
    h(
      "thead",
      null,
      h(
        "tr",
        null,
        headings.map((text, column) => cell("th", text.replace("#", ""), column)),
      ),
    ),
    h(
      "tbody",
      null,
      rows.map((row) =>
        h(
          "tr",
          null,
          row.map((content, column) => cell("td", content, column)),
        ),
      ),
    ),
  );
}
