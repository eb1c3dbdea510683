# yaml-language-server: $schema=corral.schema.json
# Two hosts, a router and tools. docs/reference/configuration.md explains the keys.

listen: 127.0.0.1:8080
grpc_listen: 127.0.0.1:50051
state_dir: .corral

hosts:
  - {name: gpu-1, url: "http://gpu-1.internal:11434", slots: 2, priority: 1}
  - {name: gpu-2, url: "http://gpu-2.internal:11434", slots: 1}

models:
  default: qwen3.5:9b
  profiles:
    "qwen3.5:9b": {num_ctx: 8192, keep_alive: 1h, options: {temperature: 0.6}}

router:
  model: qwen3:1.7b
  default_category: general
  categories:
    general: {description: Anything else.}
    code: {description: Source code and git., keywords: [traceback], models: ["qwen3-coder:30b"], tool_tags: [git]}

mcpServers:
  time: {command: mcp-server-time}
  git: {command: mcp-server-git, args: [--repository, "${REPOSITORY:-.}"], tags: [git]}
