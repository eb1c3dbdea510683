// What each team has used, and how much of its budget is left.

import { Chart, seriesOf } from "../components/chart.js";
import { Filter, choicesOf } from "../components/controls.js";
import { Badge, Empty, Figures, Heading, Loaded, Meter, Section } from "../components/display.js";
import { Table } from "../components/table.js";
import { withQuery } from "../lib/api.js";
import { duration, moment, number, sum } from "../lib/format.js";
import { html } from "../lib/preact.js";
import { useGet } from "../lib/resource.js";
import { useQuery } from "../lib/router.js";

const DAY = 86_400_000;
const PERIODS = [
  ["1", "Today (UTC)"],
  ["7", "7 days"],
  ["30", "30 days"],
  ["90", "90 days"],
  ["all", "All time"],
];
const SPLITS = [
  ["model", "Model"],
  ["agent", "Agent"],
  ["user", "End user"],
  ["key", "Key"],
];
const FEWEST_BARS = 2;
const MOST_BARS = 120;

const USED = {
  Calls: (used) => number(used.calls),
  "Tokens in": (used) => number(used.prompt_tokens),
  "Tokens out": (used) => number(used.output_tokens),
  "Host time": (used) => duration(used.host_seconds),
};
const SAVED = {
  "Calls saved": (team) => number(team.calls_saved),
  "Time saved": (team) => duration(team.host_seconds_saved),
};
const NUMERIC = Object.keys({ ...USED, ...SAVED });

const rowsOf = (teams, field) =>
  teams.flatMap(({ team, [field]: rows }) => rows.map((row) => ({ team, ...row })));

export function UsagePage({ me }) {
  const { days = "30", team, by = "model" } = useQuery();
  const since = days > 0 && new Date(Date.now() - (days - 1) * DAY).toJSON()?.slice(0, 10);
  const daily = useGet(withQuery("/v1/usage", { since, team, by: "day" }), { every: 10 });
  const split = useGet(withQuery("/v1/usage", { since, team, by: by !== "model" && by }), { every: 10 });

  const draw = ({ teams }) => html`
    <${Budgets} teams=${teams} />
    ${
      teams.some((each) => each.splits.length || each.calls_saved)
        ? html`
            <${Totals} teams=${teams} />
            <${Days} teams=${teams} since=${since} />
            <${Table}
              label="Teams"
              rows=${teams}
              id="team"
              columns=${{ Team: (each) => each.team, ...USED, ...SAVED }}
              numeric=${NUMERIC}
            />
            <${Split} resource=${split} by=${by} />
          `
        : html`<${Empty} title="No model calls in this period">Calls show here within a few seconds.<//>`
    }
  `;
  return html`
    <div class="page">
      <${Heading} title="Usage">
        ${
          me.teams.length > 1 &&
          html` <${Filter} name="team" label="Team" choices=${[["", "All"], ...choicesOf(me.teams)]} /> `
        }
        <${Filter} name="days" label="Period" fallback="30" choices=${PERIODS} />
      <//>
      <${Loaded} resource=${daily}>${draw}<//>
    </div>
  `;
}

function Totals({ teams }) {
  const figures = {
    "Calls made": number(sum(teams, "calls")),
    Tokens: number(sum(teams, "prompt_tokens") + sum(teams, "output_tokens")),
    "Host time": duration(sum(teams, "host_seconds")),
    "Calls saved": number(sum(teams, "calls_saved")),
    "Host time saved": duration(sum(teams, "host_seconds_saved")),
  };
  return html`<${Figures} of=${figures} />`;
}

function Days({ teams, since }) {
  const rows = rowsOf(teams, "splits");
  const dayOf = (text) => Math.floor(Date.parse(text) / DAY);
  const known = [Math.floor(Date.now() / DAY), ...rows.map((row) => dayOf(row.name))];
  const first = since ? dayOf(since) : Math.min(...known);
  const count = Math.max(...known) - first + 1;
  const daysPerBar = count > MOST_BARS ? 7 : 1;
  const bars = Math.ceil(count / daysPerBar);
  if (bars < FEWEST_BARS) return null;
  const labels = Array.from({ length: bars }, (_, index) =>
    new Date((first + index * daysPerBar) * DAY).toLocaleDateString([], {
      day: "numeric",
      month: "short",
      timeZone: "UTC",
    }),
  );
  const indexOf = (row) => Math.floor((dayOf(row.name) - first) / daysPerBar);
  const series = (valueOf) => seriesOf(rows, bars, { nameOf: (row) => row.team, indexOf, valueOf });
  const per = daysPerBar === 1 ? "per day (UTC)" : "per week";
  return html`
    <div class="columns">
      <${Chart}
        title=${`Tokens ${per}`}
        labels=${labels}
        series=${series((row) => row.prompt_tokens + row.output_tokens)}
      />
      <${Chart}
        title=${`Host time ${per}`}
        labels=${labels}
        series=${series((row) => row.host_seconds)}
        isTime
      />
    </div>
  `;
}

function Split({ resource, by }) {
  const title = Object.fromEntries(SPLITS)[by] ?? by;
  const columns = { Team: (row) => row.team, [title]: (row) => row.model ?? (row.name || "(none)"), ...USED };
  return html`
    <${Section}
      title="In detail"
      beside=${html`<${Filter} name="by" label="By" fallback="model" choices=${SPLITS} />`}
    >
      <${Loaded} resource=${resource}>
        ${({ teams }) => html`
          <${Table}
            label="In detail"
            rows=${rowsOf(teams, by === "model" ? "models" : "splits")}
            columns=${columns}
            numeric=${NUMERIC}
          />
        `}
      <//>
    <//>
  `;
}

function Budgets({ teams }) {
  const limited = teams.filter((each) => each.budget);
  return (
    limited.length > 0 &&
    html`<div class="cards">${limited.map((each) => html`<${Budget} key=${each.team} ...${each} />`)}</div>`
  );
}

function Budget({ team, budget }) {
  const { used_share: share, tokens, host_seconds: seconds } = budget;
  const used = `${Math.floor(100 * share)}% used`;
  return html`
    <section class="card stack" aria-label=${`Budget of ${team}`}>
      <div class="row spread">
        <h2>Budget of ${team}</h2>
        ${share >= 1 ? html`<${Badge} state="spent" />` : html`<strong>${used}</strong>`}
      </div>
      <${Meter} parts=${{ [share >= 1 ? "bad" : share >= 0.8 ? "warn" : "accent"]: share }} label=${used} />
      <div>
        ${
          tokens != null &&
          html` <p>${number(budget.used_tokens)} of ${number(tokens)} tokens a ${budget.per}</p> `
        }
        ${
          seconds != null &&
          html`
            <p>${duration(budget.used_host_seconds)} of ${duration(seconds)} of host time a ${budget.per}</p>
          `
        }
        <p class="hint">It renews on ${moment(budget.renews_at)}.</p>
      </div>
    </section>
  `;
}
