// The pieces that pages are laid out with.

import { isOnline } from "../lib/connection.js";
import { html } from "../lib/preact.js";
import { href } from "../lib/router.js";
import { useStore } from "../lib/store.js";

const TONES = {
  good: ["up", "ok", "succeeded", "finished", "approved", "delivered", "active", "done", "read-only"],
  accent: ["running", "reused", "stored", "salvaged", "corrected"],
  warn: [
    "waiting",
    "drained",
    "paused",
    "interrupted",
    "stopped",
    "refused",
    "expired",
    "needs approval",
    "warning",
  ],
  bad: ["down", "failed", "flagged", "denied", "revoked", "spent"],
};

export const toneOf = (state) => Object.keys(TONES).find((tone) => TONES[tone].includes(state)) ?? "muted";

export const Badge = ({ state }) => html`<span class="badge" data-tone=${toneOf(state)}>${state}</span>`;

export const Link = ({ to, query, children, ...attributes }) =>
  html`<a href=${href(to, query)} ...${attributes}>${children}</a>`;

// `above` is the section to go up to, as its address and its title. The children stand at the far end.
export const Heading = ({ title, above, state, children }) => html`
  <header class="heading">
    <div class="row">
      ${above && html`<${Link} to=${[above[0]]} class="above">${above[1]}<//>`}
      <h1>${title}</h1>
      ${state && html`<${Badge} state=${state} />`}
    </div>
    <div class="row end">${children}</div>
  </header>
`;

export const Section = ({ title, beside, children }) => html`
  <section class="stack" aria-label=${title}>
    <div class="row spread">
      <h2>${title}</h2>
      ${beside}
    </div>
    ${children}
  </section>
`;

export const Empty = ({ title, children }) => html`
  <div class="empty">
    <h2>${title}</h2>
    <p>${children}</p>
  </div>
`;

export const Text = ({ children }) => html`<p class="text" dir="auto">${children}</p>`;

export const Fold = ({ title, children }) => html`
  <details>
    <summary>${title}</summary>
    <pre tabindex="0" dir="auto">${children}</pre>
  </details>
`;

export const Warnings = ({ of: warnings }) =>
  warnings.map((text) => html`<p class="note" data-tone="warn">${text}</p>`);

const isShown = (value) => Boolean(value) || value === 0;

// `of` has the values by their names. Empty ones are left out.
const Pairs = ({ of: named, kind }) => html`
  <dl class=${kind}>
    ${Object.entries(named)
      .filter(([, value]) => isShown(value))
      .map(
        ([name, value]) => html`
          <div key=${name}>
            <dt>${name}</dt>
            <dd>${value}</dd>
          </div>
        `,
      )}
  </dl>
`;

export const Figures = ({ of }) => html`<${Pairs} kind="figures" of=${of} />`;
export const Facts = ({ of }) => html`<${Pairs} kind="facts" of=${of} />`;

// `parts` has the share of each tone, from 0 to 1.
export const Meter = ({ parts, label }) => html`
  <div class="meter" role="img" aria-label=${label}>
    ${Object.entries(parts).map(
      ([tone, share]) => html` <i data-tone=${tone} style=${{ width: `${100 * Math.min(share, 1)}%` }} /> `,
    )}
  </div>
`;

// Draws a resource: its child is a function of the data. Data that may be out of date is greyed.
export function Loaded({ resource: { data, error, isStale }, children: draw }) {
  const online = useStore(isOnline); // the frame tells of an outage
  return html`
    ${online && error && html`<p class="note" data-tone="bad" role="alert">${error.message}</p>`}
    ${
      data === undefined
        ? !(online && error) && html`<p class="muted loading">Loading…</p>`
        : html`<div class="stack" data-stale=${isStale || undefined}>${draw(data)}</div>`
    }
  `;
}
