// Between an agent's settings, as the API has them, and the texts of its form.

import { parse, show } from "../../lib/json.js";

export const LABELS = {
  description: "Description",
  instructions: "Instructions",
  model: "Model",
  tools: "Tools",
  skills: "Skills",
  collections: "Collections",
  agents: "Agents",
  options: "Sampling options",
  limits: "Limits",
  output_schema: "Output schema",
};

const TEXTS = ["description", "instructions", "model"];
const LISTS = ["tools", "skills", "collections", "agents"];
const OBJECTS = ["options", "limits", "output_schema"];

// A list is null where the agent may use all that the team has.
export const fieldsOf = (agent = {}) =>
  Object.fromEntries([
    ...TEXTS.map((name) => [name, agent[name] ?? ""]),
    ...LISTS.map((name) => [name, agent[name] ?? null]),
    ...OBJECTS.map((name) => [name, agent[name] ? show(agent[name]) : ""]),
  ]);

function objectIn(text, name) {
  try {
    return parse(text);
  } catch (error) {
    throw new Error(`${LABELS[name]}: this is not JSON (${error.message}).`);
  }
}

export const settingsOf = (fields) =>
  Object.fromEntries([
    ...TEXTS.filter((name) => fields[name].trim()).map((name) => [name, fields[name]]),
    ...LISTS.filter((name) => fields[name]).map((name) => [name, fields[name]]),
    ...OBJECTS.filter((name) => fields[name].trim()).map((name) => [name, objectIn(fields[name], name)]),
  ]);

// The names of the fields that differ.
export const changesBetween = (before, after) =>
  Object.keys(LABELS).filter((name) => JSON.stringify(before[name]) !== JSON.stringify(after[name]));
