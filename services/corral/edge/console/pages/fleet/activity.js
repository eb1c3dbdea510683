// The hosts' work over time, from the records of calls.

import { Chart, seriesOf } from "../../components/chart.js";
import { Filter } from "../../components/controls.js";
import { Empty, Loaded, Section } from "../../components/display.js";
import { withQuery } from "../../lib/api.js";
import { secondsBetween, sum } from "../../lib/format.js";
import { html } from "../../lib/preact.js";
import { useGet } from "../../lib/resource.js";
import { useQuery } from "../../lib/router.js";

const PERIODS = {
  hour: { title: "The last hour", per: "per minute", step_seconds: 60, steps: 60 },
  day: { title: "The last 24 hours", per: "per half hour", step_seconds: 1800, steps: 48 },
  week: { title: "The last 7 days", per: "per 3 hours", step_seconds: 10_800, steps: 56 },
};

export function Activity({ me }) {
  const period = PERIODS[useQuery().period] ?? PERIODS.hour;
  const { step_seconds, steps } = period;
  const found = useGet(withQuery("/v1/activity", { step_seconds, steps }), {
    every: step_seconds / 12,
    patience: 60,
  });
  const choices = Object.entries(PERIODS).map(([name, each]) => [name, each.title]);
  return html`
    <${Section}
      title=${me.admin ? "Over time" : "Your team's calls over time"}
      beside=${html`<${Filter} name="period" label="Period" fallback="hour" choices=${choices} />`}
    >
      <${Loaded} resource=${found}>
        ${({ start, intervals }) =>
          intervals.length
            ? html`<${Charts} start=${start} intervals=${intervals} ...${period} />`
            : html`<${Empty} title="No calls in this period">A call shows here once it has ended.<//>`}
      <//>
    <//>
  `;
}

function Charts({ start, intervals, step_seconds: step, steps, per }) {
  const style = { hour: "numeric", minute: "2-digit", weekday: step > 60 ? "short" : undefined };
  const labels = Array.from({ length: steps }, (_, index) =>
    new Date(Date.parse(start) + 1000 * step * index).toLocaleString([], style),
  );
  const indexOf = (row) => secondsBetween(start, row.start) / step;
  const byHost = (field) =>
    seriesOf(intervals, steps, {
      nameOf: (row) => row.host || "no host",
      indexOf,
      valueOf: (row) => row[field],
    });
  const byBar = Map.groupBy(
    intervals.filter((row) => row.host),
    indexOf,
  );
  const waits = labels.map((_, index) =>
    byBar.has(index) ? sum(byBar.get(index), "wait_seconds") / sum(byBar.get(index), "calls") : 0,
  );
  return html`
    <div class="columns">
      <${Chart} title=${`Calls ${per}`} labels=${labels} series=${byHost("calls")} />
      <${Chart} title=${`Host time ${per}`} labels=${labels} series=${byHost("host_seconds")} isTime />
      <${Chart}
        title="Mean wait for a slot"
        labels=${labels}
        series=${[{ name: "all hosts", values: waits }]}
        isTime
      />
      <${Chart} title=${`Failed and refused calls ${per}`} labels=${labels} series=${byHost("failed")} />
    </div>
  `;
}
