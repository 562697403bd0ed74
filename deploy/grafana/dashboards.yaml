apiVersion: 1
providers:
  - name: Hookline
    type: file
    options: {path: /etc/grafana/dashboards}
