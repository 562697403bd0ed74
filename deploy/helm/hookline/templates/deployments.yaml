{{- range $service := list "registry" "fanout" "dispatcher" }}
{{- $this := list $ $service }}
{{- with get $.Values $service }}
{{- $most := ternary .autoscaling.maxReplicas .replicas .autoscaling.enabled | int }}
{{- if and (ne $service "registry") (gt $most (int $.Values.nats.partitions)) }}
{{- fail (printf "%s may have %d replicas, but only %v can get work: one for each of nats.partitions" $service $most $.Values.nats.partitions) }}
{{- end }}
{{- $secrets := include "hookline.secretSources" $this | trim }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "hookline.metadata" $this | nindent 2 }}
spec:
  {{- if not .autoscaling.enabled }}
  replicas: {{ .replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "hookline.selector" $this | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "hookline.selector" $this | fromYaml) .podLabels | toYaml | nindent 8 }}
      annotations: {{ toJson .podAnnotations }}
    spec:
      serviceAccountName: {{ include "hookline.name" $ }}
      automountServiceAccountToken: false
      # Their variables would start with HOOKLINE_, as settings do.
      enableServiceLinks: false
      # A dispatcher takes up to 45 seconds to drain, and a registry 35 after its pause.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      {{- with $.Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      containers:
        - name: {{ $service }}
          {{- with $.Values.image }}
          image: {{ printf "%s:%s" (required "image.repository is required" .repository) (required "image.tag is required" .tag) | quote }}
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args: {{ prepend .extraArgs $service | toJson }}
          env:
            {{- include "hookline.env" $this | trim | nindent 12 }}
          ports:
            - {name: ops, containerPort: 8081}
            {{- if eq $service "registry" }}
            - {name: api, containerPort: 8080}
            {{- end }}
          # /healthz answers from the first moment, even while a dependency is missing, so no startup probe is needed.
          livenessProbe:
            httpGet: {path: /healthz, port: ops}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: ops}
            periodSeconds: 5
            timeoutSeconds: 3
          {{- if eq $service "registry" }}
          lifecycle:
            # Requests go on arriving until every proxy has heard that the pod is going.
            preStop:
              sleep: {seconds: 5}
          {{- end }}
          resources: {{ toJson .resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          {{- if $secrets }}
          volumeMounts:
            - {name: secrets, mountPath: /etc/hookline, readOnly: true}
          {{- end }}
      {{- with $secrets }}
      volumes:
        - name: secrets
          projected:
            defaultMode: 288 # 0440
            sources:
              {{- nindent 14 . }}
      {{- end }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "hookline.selector" $this | nindent 14 }}
        {{- end }}
      {{- range $field, $value := pick . "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
{{- end }}
{{- end }}
