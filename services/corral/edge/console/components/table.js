// Lists of things, and their pages.

import { html } from "../lib/preact.js";
import { hrefWith, useQuery } from "../lib/router.js";

// `columns` has, by each title, the function that gives a row's cell; a column without one is left out.
// `numeric` names the columns of numbers, and `id` is the field that tells rows apart.
export function Table({ label, rows, columns, numeric = [], id }) {
  const shown = Object.entries(columns).filter(([, cell]) => cell);
  const kindOf = (title) => (numeric.includes(title) ? "number" : undefined);
  return html`
    <div class="table">
      <table aria-label=${label}>
        <thead>
          <tr>
            ${shown.map(([title]) => html`<th scope="col" class=${kindOf(title)}>${title}</th>`)}
          </tr>
        </thead>
        <tbody>
          ${rows.map(
            (row) => html`
              <tr key=${id && row[id]}>
                ${shown.map(
                  ([title, cell]) => html` <td class=${kindOf(title)} data-label=${title}>${cell(row)}</td> `,
                )}
              </tr>
            `,
          )}
        </tbody>
      </table>
    </div>
  `;
}

// The address has the tokens of all the pages that lead to this one.
const tokensIn = (query) => (query.page ? query.page.split(",") : []);

export const usePageToken = () => tokensIn(useQuery()).at(-1);

export function Pager({ next }) {
  const tokens = tokensIn(useQuery());
  const link = (label, to) =>
    html`<a key=${label} class="button" href=${hrefWith({ page: to.join(",") })}>${label}</a>`;
  if (!tokens.length && !next) return null;
  return html`
    <nav class="row" aria-label="Pages">
      ${tokens.length > 0 && link("Newer", tokens.slice(0, -1))}
      <span class="muted">Page ${tokens.length + 1}</span>
      ${next && link("Older", [...tokens, next])}
    </nav>
  `;
}
