// The console's sections, in the order of its menu. `List` is the page at #/NAME, and `Item` the one at
// #/NAME/ITEM.

import { AgentPage } from "./pages/agents/agent.js";
import { AgentsPage } from "./pages/agents/agents.js";
import { ApprovalsPage } from "./pages/approvals.js";
import { BatchPage } from "./pages/batches/batch.js";
import { BatchesPage } from "./pages/batches/batches.js";
import { CallPage, CallsPage } from "./pages/calls.js";
import { ChatPage } from "./pages/chat/chat.js";
import { FleetPage } from "./pages/fleet/fleet.js";
import { KeysPage } from "./pages/keys.js";
import { CollectionPage, KnowledgePage } from "./pages/knowledge/knowledge.js";
import { RunPage } from "./pages/runs/run.js";
import { RunsPage } from "./pages/runs/runs.js";
import { SchedulePage, SchedulesPage } from "./pages/schedules.js";
import { ToolsPage } from "./pages/tools.js";
import { UsagePage } from "./pages/usage.js";

export const SECTIONS = [
  { group: "Work", name: "chat", title: "Chat", List: ChatPage, Item: ChatPage },
  { group: "Work", name: "approvals", title: "Approvals", List: ApprovalsPage },
  { group: "Work", name: "runs", title: "Runs", List: RunsPage, Item: RunPage },
  { group: "Work", name: "batches", title: "Batches", List: BatchesPage, Item: BatchPage },
  { group: "Work", name: "schedules", title: "Schedules", List: SchedulesPage, Item: SchedulePage },
  { group: "Build", name: "agents", title: "Agents", List: AgentsPage, Item: AgentPage },
  { group: "Build", name: "tools", title: "Tools", List: ToolsPage },
  { group: "Build", name: "knowledge", title: "Knowledge", List: KnowledgePage, Item: CollectionPage },
  { group: "Operate", name: "fleet", title: "Fleet", List: FleetPage },
  { group: "Operate", name: "calls", title: "Calls", List: CallsPage, Item: CallPage },
  { group: "Operate", name: "usage", title: "Usage", List: UsagePage },
  { group: "Operate", name: "keys", title: "Keys", List: KeysPage, isForAdmins: true },
];
