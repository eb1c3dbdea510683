# Turns an alert into JSON that a program can route. It needs `skills: [deploy/skills]` in the config.
#   corral agents put deploy/agents/triage.yaml
#   corral run --agent triage --file error.log "Checkout is failing."
description: Gives an alert or an error log a severity and a next step.
instructions: |
  You triage incidents. Load the incident-triage skill first, and follow it.
  Quote the evidence exactly, and name no cause that it does not show.
skills: [incident-triage]
tools: []               # it can read its skill, and change nothing
options: {temperature: 0}
output_schema:
  type: object
  properties:
    evidence: {type: string}    # first, so that the model has quoted it before it judges
    impact: {type: string}
    severity: {enum: [SEV1, SEV2, SEV3, SEV4]}
    next_step: {type: string}
  required: [evidence, impact, severity, next_step]
limits: {max_steps: 12, max_seconds: 300}
