{{/* These templates take (list $ service). */}}

{{/* The flags that name a file, each with the Secret and the key that fill it. Those without a Secret are left out. */}}
{{- define "hookline.files" -}}
{{- $values := (first .).Values -}}
{{- $service := last . -}}
{{- with $values.nats }}
nats-credentials-file: [{{ eq .auth "credentials" | ternary .existingSecret "" | quote }}, {{ $service }}.creds]
nats-ca-file: [{{ quote .caSecret }}, ca.crt]
nats-cert-file: [{{ quote .certificateSecret }}, tls.crt]
nats-key-file: [{{ quote .certificateSecret }}, tls.key]
{{- end }}
{{- if ne $service "fanout" }}
encryption-keys-file: [{{ quote $values.existingSecret }}, encryption-keys]
{{- end }}
{{- if eq $service "registry" }}
database-url-file: [{{ quote $values.existingSecret }}, database-url]
admin-key-file: [{{ quote $values.existingSecret }}, admin-key]
{{- end }}
{{- if eq $service "dispatcher" }}
{{- with $values.outbound }}
egress-proxy-file: [{{ quote .proxySecret }}, url]
extra-ca-file: [{{ quote .extraCASecret }}, ca.crt]
platform-certificate-file: [{{ quote .certificateSecret }}, tls.crt]
platform-key-file: [{{ quote .certificateSecret }}, tls.key]
previous-platform-certificate-file: [{{ quote .previousCertificateSecret }}, tls.crt]
previous-platform-key-file: [{{ quote .previousCertificateSecret }}, tls.key]
{{- end }}
{{- end }}
{{- end -}}

{{/* Settings are variables, so that `kubectl exec … hookline reseal` has them too, and any of extraArgs wins. */}}
{{- define "hookline.env" -}}
{{- $values := (first .).Values -}}
{{- $service := last . -}}
{{- $nats := $values.nats -}}
{{- $url := join "," $nats.servers -}}
{{- if eq $nats.auth "password" -}}
{{- $url = replace "://" (printf "://%s:$(NATS_PASSWORD)@" $service) $url }}
- name: NATS_PASSWORD
  valueFrom:
    secretKeyRef: {name: {{ quote $nats.existingSecret }}, key: NATS_{{ upper $service }}_PASSWORD}
{{- else if and (eq $nats.auth "certificate") (not $nats.certificateSecret) -}}
{{- fail "nats.auth is certificate, so nats.certificateSecret is required" -}}
{{- end -}}

{{- $settings := dict
  "ops-listen" ":8081" "log-level" $values.logLevel
  "nats-url" $url "nats-domain" $nats.domain "stream-replicas" $nats.streamReplicas "partitions" $nats.partitions
  "events-max-bytes" $nats.eventsMaxBytes "duplicate-window" $nats.duplicateWindow
  "allow-networks" (join "," $values.allowNetworks) "auto-create-tenants" $values.autoCreateTenants
-}}
{{- if eq $service "registry" -}}
{{- $settings = merge $settings (dict "listen" ":8080" "key-file" "/etc/hookline/admin-key-file") -}}
{{- end -}}
{{- range $flag, $source := include "hookline.files" . | fromYaml -}}
{{- if first $source -}}
{{- $settings = set $settings $flag (print "/etc/hookline/" $flag) -}}
{{- end -}}
{{- end -}}
{{- range $flag, $value := $settings -}}
{{- if $value }}
- name: HOOKLINE_{{ upper $flag | replace "-" "_" }}
  value: {{ quote $value }}
{{- end -}}
{{- end }}
- name: GOMEMLIMIT
  valueFrom:
    resourceFieldRef: {resource: limits.memory, divisor: "1"}
{{- with $values.env }}
{{ toYaml . }}
{{- end -}}
{{- end -}}

{{- define "hookline.secretSources" -}}
{{- range $flag, $source := include "hookline.files" . | fromYaml -}}
{{- if first $source }}
- secret:
    name: {{ first $source | quote }}
    items: [{key: {{ last $source }}, path: {{ $flag }}}]
{{- end -}}
{{- end -}}
{{- end -}}
