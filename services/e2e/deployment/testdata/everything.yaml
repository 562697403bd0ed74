# Every option of the chart, turned on.
image: {pullSecrets: [registry-login]}
nats: {auth: certificate, caSecret: nats-ca, certificateSecret: nats-client, domain: hub, streamReplicas: 1}
allowNetworks: [127.0.0.0/8]
autoCreateTenants: true
env: [{name: OTEL_RESOURCE_ATTRIBUTES, value: deployment.environment.name=test}]

registry: &workload
  autoscaling: {enabled: true}
  extraArgs: [--pprof]
  podAnnotations: {example.com/owner: "a: b"}
  podLabels: {team: "42"}
  nodeSelector: {pool: webhooks}
  tolerations: [{key: pool, operator: Exists}]
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: Exists}]}]
  priorityClassName: high
fanout: *workload
dispatcher: *workload

outbound: {proxySecret: proxy, extraCASecret: receivers, certificateSecret: platform, previousCertificateSecret: previous-platform}
service: {type: LoadBalancer, annotations: {example.com/internal: "true"}}
ingress: {enabled: true, className: nginx, host: hooks.example.com, tlsSecret: hooks-tls, annotations: {example.com/body-size: 9m}}
networkPolicy:
  enabled: true
  apiFrom: &peers [{namespaceSelector: {matchLabels: {team: platform}}}]
  metricsFrom: *peers
  nats: {to: *peers}
  postgres: {to: *peers}
  extraEgress: [{ports: [{port: 4318}], to: *peers}]
  proxyEgress: [{ports: [{port: 3128}], to: *peers}]
monitoring:
  labels: {release: prometheus}
  serviceMonitor: {enabled: true}
