# For docker-compose.yml. It finds every replica by its service's name.
global: {scrape_interval: 15s, evaluation_interval: 15s}
rule_files: [alerts.yml]
scrape_configs:
  - job_name: corral
    dns_sd_configs:
      - {names: [edge, router, gateway, agent, broker, checkpoint], type: A, port: 9100}
    relabel_configs:
      - {source_labels: [__meta_dns_name], target_label: component}
