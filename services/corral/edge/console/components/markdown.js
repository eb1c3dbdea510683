// A model's Markdown. The parser's tokens become elements one by one, so no text can be markup.

import { parse } from "../lib/json.js";
import { Fragment, h, html, useMemo } from "../lib/preact.js";
import MarkdownIt from "../vendor/markdown-it.js";
import { Copy } from "./controls.js";

const parser = new MarkdownIt({ html: false, breaks: true, linkify: true });
parser.linkify.set({ fuzzyLink: false }); // or notes.md would be a link

const isWebAddress = (target) => /^(https?:|mailto:)/i.test(target);

const link = (target, children) =>
  isWebAddress(target)
    ? html`<a href=${target} title=${target} target="_blank" rel="noopener noreferrer">${children}</a>`
    : children;

const codeBlock = ({ content, info }) => html`
  <figure class="code">
    <figcaption>
      <span>${info.trim().split(/\s/)[0]}</span><${Copy} text=${content} label="Copy code" />
    </figcaption>
    <pre tabindex="0"><code>${content}</code></pre>
  </figure>
`;

// Tokens that stand alone. Any other is its text.
const LEAVES = {
  inline: (token) => elementsOf(token.children),
  code_inline: (token) => html`<code>${token.content}</code>`,
  fence: codeBlock,
  code_block: codeBlock,
  softbreak: () => html`<br />`,
  hardbreak: () => html`<br />`,
  hr: () => html`<hr />`,
  // Loading an image would tell its host whatever the model has put in the address.
  image: (token) => link(token.attrGet("src"), `[image: ${token.content || "no description"}]`),
};

function container(token, children) {
  const { tag, hidden, type } = token;
  if (hidden) return h(Fragment, null, children);
  if (tag === "a") return link(token.attrGet("href"), children);
  if (tag === "table")
    return html`
      <div class="wide" tabindex="0">
        <table>
          ${children}
        </table>
      </div>
    `;
  if (tag === "ol")
    return html`
      <ol start=${token.attrGet("start") ?? 1}>
        ${children}
      </ol>
    `;
  // Its headings rank below the page's own.
  if (type === "heading_open") return h(`h${Math.min(Number(tag[1]) + 2, 6)}`, null, children);
  return h(tag, { "data-align": token.attrGet("style")?.replace("text-align:", "") }, children);
}

function elementsOf(tokens) {
  const open = [{ children: [] }];
  for (const token of tokens) {
    if (token.nesting > 0) {
      open.push({ token, children: [] });
    } else if (token.nesting < 0) {
      const closed = open.pop();
      open.at(-1).children.push(container(closed.token, closed.children));
    } else {
      open.at(-1).children.push(LEAVES[token.type]?.(token) ?? token.content);
    }
  }
  return open[0].children;
}

// An answer to an output schema is JSON, in which a `*` or a backslash is no Markdown.
function isJson(text) {
  try {
    return /^\s*[[{]/.test(text) && Boolean(parse(text));
  } catch {
    return false;
  }
}

const draw = (text) =>
  isJson(text) ? codeBlock({ content: text, info: "json" }) : elementsOf(parser.parse(text, {}));

export const Markdown = ({ text }) =>
  useMemo(() => html`<div class="markdown" dir="auto">${draw(text)}</div>`, [text]);
