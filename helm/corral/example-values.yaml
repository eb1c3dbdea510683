# A fleet for two teams: helm install corral helm/corral --values helm/corral/example-values.yaml
image: {repository: registry.example.com/corral}

ollama:
  enabled: true
  replicas: 2
  slots: 2
  models: ["qwen3:8b", all-minilm]

config:
  teams:
    # `corral keys new` prints a key for the team, and its hash for this file. Replace both of these.
    search:
      key_sha256: ["1111111111111111111111111111111111111111111111111111111111111111"]
      weight: 2
    support:
      key_sha256: ["2222222222222222222222222222222222222222222222222222222222222222"]
      calls_per_minute: 120
      skills: [triage]
  agents:
    helpdesk:
      description: Sorts a support request.
      instructions: Answer in two sentences.
      model: qwen3:8b
      skills: [triage]

skills:
  triage:
    files:
      SKILL.md: |
        ---
        name: triage
        description: Gives a support request its severity.
        ---
        Choose a severity from references/severities.md, and say why.
      references/severities.md: |
        1: nobody can work. 2: some cannot. 3: all else.

ingress: {enabled: true, className: nginx, host: corral.example.com, tlsSecret: corral-public}
