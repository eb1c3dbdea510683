// The names that a team can choose among. Each list is empty until it has been read.

import { useGet } from "../../lib/resource.js";

const useNames = (route, field) => useGet(route, { every: 30 }).data?.[field].map((each) => each.name) ?? [];

export const useAgentNames = () => useNames("/v1/agents", "agents");
export const useToolNames = () => useNames("/v1/tools", "tools");
export const useSkillNames = () => useNames("/v1/skills", "skills");
export const useCollectionNames = () => useNames("/v1/knowledge", "collections");

export function useChatModels() {
  const models = useGet("/v1/models?only_hosted=true", { every: 30 }).data?.data ?? [];
  return models.filter((model) => model.capabilities.includes("completion")).map((model) => model.id);
}
