# corral's config. Every key is optional, and `corral config schema` describes them all.
# ${NAME} stands for an environment variable. Paths are relative to this file.

listen: 127.0.0.1:8080
state_dir: .corral

# With no hosts, corral uses OLLAMA_HOST, or Ollama's default address.
# hosts:
#   - {name: gpu-1, url: "http://127.0.0.1:11434", slots: 1}

# With no default, corral uses the best chat model that is installed.
# models:
#   default: qwen3.5:9b
#   profiles:
#     "qwen3.5:9b": {num_ctx: 8192, options: {temperature: 0.6}}

# Tools come from MCP servers, in the shape that other MCP clients use.
# mcpServers:
#   time: {command: mcp-server-time}

# Folders that hold SKILL.md folders.
# skills: [./skills]

# An agent is a model `agent/NAME` in chat clients, and a tool over MCP.
# agents:
#   clock: {description: Tells the time anywhere., tools: [current_time]}

# Programs as tools, and runs by the clock.
# commands:
#   disk_usage: {command: df, args: [-h], description: Show how full each disk is., read_only: true}
# schedules:
#   disks: {input: "Is any disk nearly full?", cron: "0 9 * * mon-fri"}

# To share corral, add the `teams` that `corral keys new` prints. Only then may it listen beyond loopback.
