import { newest, path } from "../api.js";
import { badge, code, empty, figures, h, heading, link, table, update } from "../dom.js";
import { brief, duration, moment } from "../format.js";
import { Pager } from "../pager.js";

const OUTCOMES = {
  started: "Started",
  manual: "Started by hand",
  overlapped: "Skipped: an earlier run had not ended",
  missed: "Missed: no server ran",
  failed: "Could not start",
};

const timing = ({ settings }) =>
  settings.cron
    ? [code(settings.cron), ` ${settings.timezone || "UTC"}`]
    : `Every ${duration(settings.every_seconds)}`;
const next = ({ paused, next_times: times }) =>
  paused ? badge("paused") : times.length ? moment(times[0]) : "Never";

export function schedules(page) {
  const results = h("div");
  page.root.append(heading("Schedules"), results);
  return page.keep(async () => {
    const found = (await page.get("/v1/schedules")).schedules;
    const rows = found.map((each) => [
      link(["schedules", each.name], each.name),
      brief(each.settings.input),
      timing(each),
      next(each),
    ]);
    update(
      results,
      found.length
        ? table(["Schedule", "Input", "When", "Next"], rows)
        : empty(
            "No schedules yet",
            "Add one under ",
            code("schedules"),
            " in the config, or with ",
            code("PUT /v1/schedules/NAME"),
            ".",
          ),
    );
  }, 5);
}

export function schedule(page, name) {
  const route = path`/v1/schedules/${name}`;
  const pager = new Pager();
  const read = newest(() =>
    Promise.all([page.get(`${route}/ticks`, { page_token: pager.token }), page.get("/v1/schedules")]),
  );

  async function refresh() {
    const [{ ticks, next_page_token: token }, all] = await read();
    const found = all.schedules.find((each) => each.name === name);
    const act = (label, action, id) =>
      page.button(label, () => page.post(`${route}/${action}`).then(refresh), { id });
    update(
      page.root,
      heading(
        name,
        act("Run now", "run", "run"),
        found.paused ? act("Resume", "resume", "pause") : act("Pause", "pause", "pause"),
      ),
      h("p.text.asked", null, found.settings.input),
      figures({
        When: timing(found),
        Next: next(found),
        Model: found.settings.model || "The router's choice",
      }),
      ticks.length
        ? table(["Due", "Outcome", "Run", "Webhook"], ticks.map(rowOf))
        : empty("It has not run yet", "Its history will show here. Run now tries it at once."),
      pager.buttons(page, token, refresh),
    );
  }

  return page.keep(refresh, 2);
}

const rowOf = (tick) => [
  moment(tick.at),
  [OUTCOMES[tick.outcome] ?? tick.outcome, tick.detail && h("p.bad", null, tick.detail)],
  tick.run_status ? link(["runs", tick.run_id], badge(tick.run_status)) : "–",
  tick.delivery ? badge(tick.delivery) : "–",
];
