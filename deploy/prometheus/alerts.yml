# docs/reference/operations.md says what to do for each. They expect one fleet, scraped as the job `corral`.
groups:
  - name: corral
    rules:
      - alert: CorralProcessDown
        expr: up{job="corral"} == 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} cannot be scraped."}

      # A stopped container or pod is no target at all. It applies where targets have the label `component`.
      - alert: CorralServiceMissing
        expr: |
          (
            absent(up{job="corral", component="edge"})
            or absent(up{job="corral", component="router"})
            or absent(up{job="corral", component="gateway"})
            or absent(up{job="corral", component="agent"})
            or absent(up{job="corral", component="broker"})
            or absent(up{job="corral", component="checkpoint"})
          ) and on () count(up{job="corral", component!=""})
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No replica of the {{ $labels.component }} service runs."}

      - alert: CorralNoScheduler
        expr: absent(corral_gateway_replicas)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No gateway holds the scheduler, so no model call can start."}

      - alert: CorralNoSlots
        expr: sum(corral_slots) == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "Every host is down or drained."}

      - alert: CorralHostDown
        expr: max by (host) (corral_host_up) == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The host {{ $labels.host }} does not answer."}

      - alert: CorralBreakerOpen
        expr: max by (host, model) (corral_breaker_open) == 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.host }} keeps failing calls for {{ $labels.model }}."}

      - alert: CorralSlowQueue
        expr: |
          histogram_quantile(0.95, sum by (le) (rate(corral_queue_wait_seconds_bucket{priority="interactive"}[5m]))) > 30
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Interactive calls wait over 30 s for a slot."}

      - alert: CorralCallsRefused
        expr: sum by (team) (rate(corral_refusals_total{reason!~"rate_limit|budget_spent"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The queue turns away calls of the team {{ $labels.team }}."}

      - alert: CorralModelsThrash
        expr: |
          sum(rate(corral_cold_loads_total[15m])) / sum(rate(corral_placements_total[15m])) > 0.2
          and sum(increase(corral_cold_loads_total[15m])) > 15
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Over a fifth of calls wait for a model to load."}

      - alert: CorralServerErrors
        expr: |
          sum(rate(corral_http_requests_total{status=~"5..", route!="/v1/health"}[5m]))
          / sum(rate(corral_http_requests_total{route!~"/v1/health|/metrics"}[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "Over 5% of HTTP requests fail on the server's side."}

      - alert: CorralRunsFail
        expr: |
          sum(rate(corral_runs_total{status="failed"}[15m])) / sum(rate(corral_runs_total[15m])) > 0.2
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Over a fifth of runs fail."}

      - alert: CorralToolFails
        expr: |
          sum by (tool) (rate(corral_tool_calls_total{outcome!="ok"}[15m]))
          / sum by (tool) (rate(corral_tool_calls_total[15m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Most calls of the tool {{ $labels.tool }} fail."}

      - alert: CorralBudgetNearlySpent
        expr: max by (team) (corral_budget_used_ratio) >= 0.8
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "The team {{ $labels.team }} has spent {{ $value | humanizePercentage }} of its budget."}

      - alert: CorralRecordsDropped
        expr: sum(increase(corral_call_records_dropped_total[15m])) > 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "Records of calls are being lost."}
