// The team's schedules, and the history of one.

import { Button } from "../components/controls.js";
import { Badge, Empty, Figures, Heading, Link, Loaded, Section, Text } from "../components/display.js";
import { Pager, Table, usePageToken } from "../components/table.js";
import { path, post, withQuery } from "../lib/api.js";
import { brief, exactDuration, momentIn } from "../lib/format.js";
import { giveUp, postOnce } from "../lib/idempotency.js";
import { html, useEffect } from "../lib/preact.js";
import { useGet } from "../lib/resource.js";

const OUTCOMES = {
  started: "Started",
  manual: "Started by hand",
  overlapped: "Skipped: an earlier run had not ended",
  missed: "Missed: no server ran",
  failed: "Could not start",
};

// A cron's times are in its own zone. An interval has none, so its times are in the browser's.
const timeIn = ({ settings }, time) => momentIn(time, settings.cron ? settings.timezone || "UTC" : undefined);

const timing = ({ settings }) =>
  settings.cron
    ? html`<code>${settings.cron}</code> ${settings.timezone || "UTC"}`
    : `Every ${exactDuration(settings.every_seconds)}`;

function next(schedule) {
  if (schedule.paused) return html`<${Badge} state="paused" />`;
  return schedule.next_times.length ? timeIn(schedule, schedule.next_times[0]) : "Never";
}

const COLUMNS = {
  Schedule: ({ name }) => html`<${Link} to=${["schedules", name]}>${name}<//>`,
  Input: (each) => brief(each.settings.input),
  When: timing,
  Next: next,
};

export function SchedulesPage() {
  return html`
    <div class="page">
      <${Heading} title="Schedules" />
      <${Loaded} resource=${useGet("/v1/schedules")}>
        ${({ schedules }) =>
          schedules.length
            ? html`<${Table} label="Schedules" rows=${schedules} id="name" columns=${COLUMNS} />`
            : html`
                <${Empty} title="No schedules yet">
                  Add one under <code>schedules</code> in the config, or with
                  <code>PUT /v1/schedules/NAME</code>.
                <//>
              `}
      <//>
    </div>
  `;
}

export function SchedulePage({ name }) {
  const draw = ({ schedules }) => {
    const schedule = schedules.find((each) => each.name === name);
    return schedule
      ? html`<${Schedule} schedule=${schedule} />`
      : html`
          <${Empty} title="There is no such schedule">
            <${Link} to=${["schedules"]}>Schedules<//> lists them.
          <//>
        `;
  };
  return html`<div class="page"><${Loaded} resource=${useGet("/v1/schedules")}>${draw}<//></div>`;
}

function Schedule({ schedule }) {
  const { name, paused, settings } = schedule;
  const route = path`/v1/schedules/${name}`;
  useEffect(() => () => giveUp(route), []);
  const history = useGet(withQuery(`${route}/ticks`, { page_token: usePageToken() }), {
    every: 2,
    cached: true,
  });
  const figures = {
    When: timing(schedule),
    Next: next(schedule),
    Agent: settings.agent,
    Model: settings.model || "Automatic",
  };
  const columns = {
    Due: (tick) => timeIn(schedule, tick.at),
    Outcome: (tick) => html`
      ${OUTCOMES[tick.outcome] ?? tick.outcome}${tick.detail && html`<p class="bad">${tick.detail}</p>`}
    `,
    Run: (tick) =>
      tick.run_status && html`<${Link} to=${["runs", tick.run_id]}><${Badge} state=${tick.run_status} /><//>`,
    Webhook: settings.webhook && ((tick) => tick.delivery && html`<${Badge} state=${tick.delivery} />`),
  };
  return html`
    <${Heading} title=${name} above=${["schedules", "Schedules"]}>
      <${Button} action=${() => postOnce(route, `${route}/run`)}>Run now<//>
      <${Button} meaning=${paused} action=${() => post(`${route}/${paused ? "resume" : "pause"}`)}>
        ${paused ? "Resume" : "Pause"}
      <//>
    <//>
    <div class="asked"><${Text}>${settings.input}<//></div>
    <${Figures} of=${figures} />
    <${Section} title="History">
      <${Loaded} resource=${history}>
        ${({ ticks, next_page_token: token }) => html`
          ${
            ticks.length
              ? html`<${Table} label="History" rows=${ticks} columns=${columns} />`
              : html`<${Empty} title="It has not run yet">Run now tries it at once.<//>`
          }
          <${Pager} next=${token} />
        `}
      <//>
    <//>
  `;
}
