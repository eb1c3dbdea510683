// Stacked bars over time.

import { compact, duration } from "../lib/format.js";
import { html } from "../lib/preact.js";

const COLOURS = 6;

const total = (values) => values.reduce((sum, value) => sum + value, 0);

// The smallest of 2, 4, 6, 8 and 10, times a power of ten, that holds the value. Its half is a round number
// too.
function roundedUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [2, 4, 6, 8, 10].find((factor) => factor * power >= value);
}

function topFor(highest, isTime) {
  const unit = (isTime && [3600, 60].find((seconds) => highest > seconds)) || 1;
  return unit * roundedUp(highest / unit);
}

// There are only so many colours that can be told apart, so the smallest series are added up.
function fewer(series) {
  if (series.length <= COLOURS) return series;
  const bySize = series.toSorted((a, b) => total(b.values) - total(a.values));
  const rest = bySize.slice(COLOURS - 1);
  const values = rest[0].values.map((_, index) => total(rest.map((each) => each.values[index])));
  return [...bySize.slice(0, COLOURS - 1), { name: `${rest.length} others`, values }];
}

// `labels` names each bar. Each of `series` has a `name`, and `values` with one for each bar.
// With `isTime`, they are seconds. A series of zeros has no legend, but keeps its colour from the others.
export function Chart({ title, labels, series: all, isTime = false }) {
  const series = fewer(all);
  const totals = labels.map((_, index) => total(series.map(({ values }) => values[index])));
  const top = topFor(Math.max(...totals) || 1, isTime);
  const format = isTime ? duration : compact;
  const describe = (index) => {
    const parts = series
      .filter(({ values }) => values[index])
      .map(({ name, values }) => `${name} ${format(values[index])}`);
    return `${labels[index]}: ${parts.join(", ") || "none"}`;
  };
  const bar = (_, index) => html`
    <div class="bar" title=${describe(index)}>
      ${series.map(
        ({ values }, colour) =>
          values[index] > 0 &&
          html`<i data-colour=${colour} style=${{ height: `${(100 * values[index]) / top}%` }} />`,
      )}
    </div>
  `;
  return html`
    <figure class="card chart" aria-label=${title}>
      <figcaption>${title}</figcaption>
      <div class="plot" aria-hidden="true">
        <div class="scale"><span>${format(top)}</span><span>${format(top / 2)}</span><span>0</span></div>
        <div class="bars">${labels.map(bar)}</div>
        <div class="axis">
          <span>${labels[0]}</span><span>${labels[labels.length >> 1]}</span><span>${labels.at(-1)}</span>
        </div>
      </div>
      <ul class="visually-hidden">
        ${totals.map((value, index) => value > 0 && html`<li>${describe(index)}</li>`)}
      </ul>
      <ul class="legend">
        ${series.map(
          ({ name, values }, colour) =>
            total(values) > 0 && html` <li><i data-colour=${colour} />${name}</li> `,
        )}
      </ul>
    </figure>
  `;
}

// One series for each name among `rows`. `indexOf` gives a row's bar, and `valueOf` what it adds to it.
export function seriesOf(rows, bars, { nameOf, indexOf, valueOf }) {
  const groups = [...Map.groupBy(rows, nameOf)].sort(([a], [b]) => a.localeCompare(b));
  return groups.map(([name, own]) => {
    const values = Array(bars).fill(0);
    for (const row of own) values[indexOf(row)] += valueOf(row);
    return { name, values };
  });
}
