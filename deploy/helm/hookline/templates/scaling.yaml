{{- range $service := list "registry" "fanout" "dispatcher" }}
{{- $this := list $ $service }}
{{- with get $.Values $service }}
{{- if .disruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "hookline.metadata" $this | nindent 2 }}
spec:
  maxUnavailable: {{ .disruptionBudget.maxUnavailable }}
  # No pod is ready while NATS is down, which should not also block the drain of a node.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "hookline.selector" $this | nindent 6 }}
{{- end }}
{{- if .autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "hookline.metadata" $this | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "hookline.name" $ }}-{{ $service }}}
  minReplicas: {{ .autoscaling.minReplicas }}
  maxReplicas: {{ .autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ .autoscaling.targetCPUUtilization }}}
  behavior:
    # Each change hands partitions over.
    scaleDown:
      policies: [{type: Pods, value: 1, periodSeconds: 120}]
{{- end }}
{{- end }}
{{- end }}
