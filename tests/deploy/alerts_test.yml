rule_files: [../../deploy/prometheus/alerts.yml]
tests:
  - name: a busy, healthy fleet raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="corral", instance="agent"}', values: 1x60}
      - {series: 'corral_gateway_replicas', values: 2x60}
      - {series: 'corral_slots{host="gpu-1"}', values: 2x60}
      - {series: 'corral_host_up{host="gpu-1"}', values: 1x60}
      - {series: 'corral_breaker_open{host="gpu-1", model="small"}', values: 0x60}
      - {series: 'corral_queue_wait_seconds_bucket{priority="interactive", le="30"}', values: 0+100x60}
      - {series: 'corral_queue_wait_seconds_bucket{priority="interactive", le="60"}', values: 0+100x60}
      - {series: 'corral_queue_wait_seconds_bucket{priority="interactive", le="+Inf"}', values: 0+100x60}
      - {series: 'corral_refusals_total{team="red", reason="rate_limit"}', values: 0+9x60}
      - {series: 'corral_cold_loads_total', values: 0+2x60}
      - {series: 'corral_placements_total', values: 0+100x60}
      - {series: 'corral_http_requests_total{route="/v1/runs", status="200"}', values: 0+100x60}
      - {series: 'corral_http_requests_total{route="/v1/runs", status="503"}', values: 0+1x60}
      - {series: 'corral_runs_total{status="succeeded"}', values: 0+10x60}
      - {series: 'corral_runs_total{status="failed"}', values: 0+1x60}
      - {series: 'corral_tool_calls_total{tool="git_log", outcome="ok"}', values: 0+10x60}
      - {series: 'corral_tool_calls_total{tool="git_log", outcome="error"}', values: 0+1x60}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 40m, exp_samples: []}

  - name: each fault raises its alert, but not at once
    interval: 1m
    input_series:
      - {series: 'up{job="corral", instance="agent"}', values: 0x60}
      - {series: 'corral_slots{host="gpu-1"}', values: 0x60}
      - {series: 'corral_host_up{host="gpu-1"}', values: 0x60}
      - {series: 'corral_breaker_open{host="gpu-1", model="small"}', values: 1x60}
      - {series: 'corral_queue_wait_seconds_bucket{priority="interactive", le="30"}', values: 0+10x60}
      - {series: 'corral_queue_wait_seconds_bucket{priority="interactive", le="60"}', values: 0+100x60}
      - {series: 'corral_queue_wait_seconds_bucket{priority="interactive", le="+Inf"}', values: 0+100x60}
      - {series: 'corral_refusals_total{team="red", reason="rate_limit"}', values: 0+9x60}
      - {series: 'corral_cold_loads_total', values: 0+30x60}
      - {series: 'corral_placements_total', values: 0+100x60}
      - {series: 'corral_http_requests_total{route="/v1/runs", status="200"}', values: 0+100x60}
      - {series: 'corral_http_requests_total{route="/v1/runs", status="503"}', values: 0+10x60}
      - {series: 'corral_runs_total{status="succeeded"}', values: 0+10x60}
      - {series: 'corral_runs_total{status="failed"}', values: 0+5x60}
      - {series: 'corral_tool_calls_total{tool="git_log", outcome="ok"}', values: 0+10x60}
      - {series: 'corral_tool_calls_total{tool="git_log", outcome="error"}', values: 0+20x60}
      - {series: 'corral_refusals_total{team="red", reason="queue_full"}', values: 0+1x60}
      - {series: 'corral_budget_used_ratio{team="red"}', values: 0.8x60}
      - {series: 'corral_budget_used_ratio{team="blue"}', values: 0.79x60}
      - {series: corral_call_records_dropped_total, values: 0+1x60}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 1m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="CorralProcessDown"}', value: 1}
          - {labels: '{alertname="CorralNoScheduler"}', value: 1}
          - {labels: '{alertname="CorralNoSlots"}', value: 1}
          - {labels: '{alertname="CorralHostDown"}', value: 1}
          - {labels: '{alertname="CorralBreakerOpen"}', value: 1}
          - {labels: '{alertname="CorralSlowQueue"}', value: 1}
          - {labels: '{alertname="CorralCallsRefused"}', value: 1}
          - {labels: '{alertname="CorralModelsThrash"}', value: 1}
          - {labels: '{alertname="CorralServerErrors"}', value: 1}
          - {labels: '{alertname="CorralRunsFail"}', value: 1}
          - {labels: '{alertname="CorralToolFails"}', value: 1}
          - {labels: '{alertname="CorralBudgetNearlySpent"}', value: 1}
          - {labels: '{alertname="CorralRecordsDropped"}', value: 1}

  - name: a service whose target vanishes is named
    interval: 1m
    input_series:
      - {series: 'up{job="corral", component="edge"}', values: 1x60}
      - {series: 'up{job="corral", component="router"}', values: 1x60}
      - {series: 'up{job="corral", component="gateway"}', values: 1x60}
      - {series: 'up{job="corral", component="agent"}', values: 1x60}
      - {series: 'up{job="corral", component="broker"}', values: 1x9 stale}
      - {series: 'up{job="corral", component="checkpoint"}', values: 1x60}
    alert_rule_test:
      - {alertname: CorralServiceMissing, eval_time: 9m, exp_alerts: []}
      - alertname: CorralServiceMissing
        eval_time: 13m
        exp_alerts:
          - exp_labels: {job: corral, component: broker, severity: critical}
            exp_annotations: {summary: No replica of the broker service runs.}
