{{- with .Values.networkPolicy }}
{{- if .enabled }}
{{- $policy := . }}
{{- range $service := list "registry" "fanout" "dispatcher" }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "hookline.metadata" (list $ $service) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "hookline.selector" (list $ $service) | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - {ports: [{port: 8081}], from: {{ toJson $policy.metricsFrom }}}
    {{- if eq $service "registry" }}
    - {ports: [{port: 8080}], from: {{ toJson $policy.apiFrom }}}
    {{- end }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - {ports: [{port: {{ $policy.nats.port }}}], to: {{ toJson $policy.nats.to }}}
    {{- range $policy.extraEgress }}
    - {{ toJson . }}
    {{- end }}
    {{- if eq $service "registry" }}
    - {ports: [{port: {{ $policy.postgres.port }}}], to: {{ toJson $policy.postgres.to }}}
    {{- else if and (eq $service "dispatcher") $.Values.outbound.proxySecret }}
    {{- range $policy.proxyEgress }}
    - {{ toJson . }}
    {{- else }}
    {{- fail "with outbound.proxySecret, networkPolicy.proxyEgress must let dispatchers reach the proxy" }}
    {{- end }}
    {{- else if eq $service "dispatcher" }}
    # A second fence behind the egress guard.
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
        - ipBlock: {cidr: "2000::/3"}
        {{- range $.Values.allowNetworks }}
        - ipBlock: {cidr: {{ quote . }}}
        {{- end }}
    {{- end }}
{{- end }}
{{- end }}
{{- end }}
