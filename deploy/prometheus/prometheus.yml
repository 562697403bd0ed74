# Prometheus in Docker Compose, whose DNS lists every replica of a service.
global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: hookline
    dns_sd_configs:
      - names: [registry., fanout., dispatcher.]
        type: A
        port: 8081
        refresh_interval: 10s
    relabel_configs:
      - source_labels: [__meta_dns_name]
        regex: (\w+)\.
        target_label: job
        replacement: hookline-$1
