# Required. Build the image with deploy/Dockerfile, and push it to your registry.
image:
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# A Secret with the keys database-url, admin-key and encryption-keys. A pod mounts only those that it needs.
existingSecret: hookline

nats:
  servers: [nats://nats:4222]
  # password: the Secret has NATS_REGISTRY_PASSWORD, NATS_FANOUT_PASSWORD and NATS_DISPATCHER_PASSWORD.
  # credentials: it has registry.creds, fanout.creds and dispatcher.creds.
  # certificate: the client certificate alone says who connects.
  auth: password
  existingSecret: hookline-nats
  # A Secret with ca.crt, to verify the servers by.
  caSecret: ""
  # A Secret with tls.crt and tls.key, to present to them.
  certificateSecret: ""
  # The JetStream domain.
  domain: ""
  # Copies of each stream: 1 on a single server.
  streamReplicas: 3
  # Fixed at installation. It is the most fan-outs, and the most dispatchers, that get work.
  partitions: 4
  eventsMaxBytes: 4GiB
  duplicateWindow: 10m

# CIDRs that webhooks may reach although they are not public.
allowNetworks: []
autoCreateTenants: false
logLevel: info
# Variables of every container, such as OTEL_EXPORTER_OTLP_ENDPOINT, in the form of a pod's env.
env: []

# The three services take the same settings. extraArgs are flags from docs/settings.md.
registry:
  replicas: 2
  autoscaling: {enabled: false, minReplicas: 2, maxReplicas: 8, targetCPUUtilization: 70}
  disruptionBudget: {enabled: true, maxUnavailable: 1}
  resources:
    requests: {cpu: 500m, memory: 256Mi}
    limits: {memory: 1Gi}
  extraArgs: []
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

fanout:
  replicas: 2
  autoscaling: {enabled: false, minReplicas: 2, maxReplicas: 4, targetCPUUtilization: 70}
  disruptionBudget: {enabled: true, maxUnavailable: 1}
  resources:
    requests: {cpu: 250m, memory: 128Mi}
    limits: {memory: 512Mi}
  extraArgs: []
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

dispatcher:
  replicas: 2
  autoscaling: {enabled: false, minReplicas: 2, maxReplicas: 4, targetCPUUtilization: 70}
  disruptionBudget: {enabled: true, maxUnavailable: 1}
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 2Gi}
  extraArgs: []
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# How dispatchers reach receivers. Each value is the name of a Secret.
outbound:
  # With the key url: an HTTP proxy for every request, which gives them fixed source addresses.
  proxySecret: ""
  # With ca.crt: roots to trust beside the public ones.
  extraCASecret: ""
  # With tls.crt and tls.key: the platform's client certificate for mtls webhooks, and the one before it.
  certificateSecret: ""
  previousCertificateSecret: ""

# The API's Service.
service:
  type: ClusterIP
  port: 80
  annotations: {}

ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  # A batch of events can be 8 MiB, which is more than most controllers take by default.
  annotations: {}

# An empty list of peers means any peer, on that port.
networkPolicy:
  enabled: false
  apiFrom: []
  metricsFrom: []
  nats: {port: 4222, to: []}
  postgres: {port: 5432, to: []}
  # Egress rules of every pod, for an OTLP collector.
  extraEgress: []
  # Egress rules for the proxy. With a proxy, dispatchers lose their own way to the internet.
  proxyEgress: []

monitoring:
  # Of the three objects below, for the Prometheus Operator's selectors.
  labels: {}
  serviceMonitor: {enabled: false, interval: 30s}
  # --set-file monitoring.alerts=deploy/prometheus/alerts.yml makes a PrometheusRule.
  alerts: ""
  # --set-file monitoring.dashboard=deploy/grafana/hookline.json makes a ConfigMap for Grafana's sidecar.
  dashboard: ""
