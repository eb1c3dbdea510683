import { newest } from "../api.js";
import { empty, field, figures, h, heading, select, table, update } from "../dom.js";
import { duration, number } from "../format.js";

const PERIODS = [
  ["1", "Today (UTC)"],
  ["7", "7 days"],
  ["30", "30 days"],
  ["all", "All time"],
];
const USED = ["#Calls", "#Tokens in", "#Tokens out", "#Host time"];

const cellsOf = (used) => [
  ...[used.calls, used.prompt_tokens, used.output_tokens].map(number),
  duration(used.host_seconds),
];

export function usage(page) {
  const results = h("div");
  const onchange = () => {
    page.remember("days", period.value);
    page.attempt(refresh);
  };
  const period = select(PERIODS, page.query.get("days") ?? "30", { onchange });
  page.root.append(heading("Usage", field("Period", period)), results);

  const read = newest(() => {
    const since =
      period.value !== "all" &&
      new Date(Date.now() - (period.value - 1) * 86_400_000).toISOString().slice(0, 10);
    return page.get("/v1/usage", { since });
  });

  async function refresh() {
    const { teams } = await read();
    update(
      results,
      teams.length
        ? report(teams)
        : empty("No model calls in this period", "Calls show here within a few seconds."),
    );
  }

  return page.keep(refresh, 5);
}

function report(teams) {
  const sum = (name) => teams.reduce((total, team) => total + team[name], 0);
  return [
    figures({
      "Calls made": number(sum("calls")),
      "Host time": duration(sum("host_seconds")),
      "Calls saved": number(sum("calls_saved")),
      "Host time saved": duration(sum("host_seconds_saved")),
    }),
    table(
      ["Team", ...USED, "#Calls saved", "#Time saved"],
      teams.map((team) => [
        team.team,
        ...cellsOf(team),
        number(team.calls_saved),
        duration(team.host_seconds_saved),
      ]),
    ),
    h("h2", null, "By model"),
    table(
      ["Team", "Model", ...USED],
      teams.flatMap((team) => team.models.map((used) => [team.team, used.model, ...cellsOf(used)])),
    ),
  ];
}
