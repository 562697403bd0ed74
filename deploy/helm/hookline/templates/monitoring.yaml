{{- with .Values.monitoring }}
{{- $metadata := include "hookline.metadata" (list $ "") | fromYaml | merge (dict "labels" (deepCopy .labels)) }}
{{- if .serviceMonitor.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "hookline.metadata" (list $ "metrics") | nindent 2 }}
spec:
  clusterIP: None
  # A pod that is not ready has the most to tell.
  publishNotReadyAddresses: true
  selector:
    {{- include "hookline.selector" (list $ "") | nindent 4 }}
  ports:
    - {name: ops, port: 8081, targetPort: ops}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "hookline.selector" (list $ "metrics") | nindent 6 }}
  endpoints:
    - port: ops
      interval: {{ .serviceMonitor.interval }}
      relabelings:
        # The alerts and the dashboard know the services by these names.
        - sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
          targetLabel: job
          replacement: hookline-$1
{{- end }}
{{- with .alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  {{- nindent 2 . }}
{{- end }}
{{- with .dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- merge (dict "labels" (dict "grafana_dashboard" "1")) $metadata | toYaml | nindent 2 }}
data:
  hookline.json: {{ toJson . }}
{{- end }}
{{- end }}
