{{/* The prefix of every name. It leaves room for "-dispatcher" in a Service's 63 characters. */}}
{{- define "hookline.name" -}}
{{- ternary .Release.Name (printf "%s-hookline" .Release.Name) (contains "hookline" .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{/* The templates below take (list $ service), where service is "" for what belongs to all three. */}}

{{- define "hookline.selector" -}}
app.kubernetes.io/name: hookline
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- with last . }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end -}}

{{/* It ends in the labels, so that more can follow. */}}
{{- define "hookline.metadata" -}}
{{- $ := first . -}}
name: {{ list (include "hookline.name" $) (last .) | compact | join "-" }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- include "hookline.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ $.Release.Service }}
  helm.sh/chart: {{ printf "%s-%s" $.Chart.Name $.Chart.Version | replace "+" "_" }}
{{- end -}}
