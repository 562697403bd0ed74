# Values for the official NATS chart: three servers with Hookline's accounts. docs/deployment.md has the commands.
config:
  cluster:
    enabled: true
    replicas: 3
    merge:
      # Without this, whoever reaches the cluster's port could join it as a server.
      authorization:
        user: route
        password: << $NATS_ROUTE_PASSWORD >>
      routes:
        - << $NATS_ROUTE_0 >>
        - << $NATS_ROUTE_1 >>
        - << $NATS_ROUTE_2 >>
  jetstream:
    enabled: true
    fileStore:
      pvc:
        # Hookline's default limits add up to a little over 21 GiB.
        size: 32Gi
      maxSize: 30Gi
    merge:
      # The default is every two minutes, and a power cut would lose acknowledged events.
      sync_interval: always
  merge:
    $include: accounts.conf

# The routes below name the pods.
fullnameOverride: nats

configMap:
  merge:
    data:
      # --set-file 'configMap.merge.data.accounts\.conf=deploy/nats/accounts.conf'
      accounts.conf: "without Hookline's accounts, the server must not start {"

container:
  image:
    tag: 2.15.3-alpine
  env:
    GOMEMLIMIT: 1800MiB
    NATS_ROUTE_0: nats://route:$(NATS_ROUTE_PASSWORD)@nats-0.nats-headless:6222
    NATS_ROUTE_1: nats://route:$(NATS_ROUTE_PASSWORD)@nats-1.nats-headless:6222
    NATS_ROUTE_2: nats://route:$(NATS_ROUTE_PASSWORD)@nats-2.nats-headless:6222
  merge:
    envFrom:
      - secretRef: {name: hookline-nats}
  resources:
    requests: {cpu: "1", memory: 2Gi}
    limits: {memory: 2Gi}

podTemplate:
  topologySpreadConstraints:
    kubernetes.io/hostname:
      maxSkew: 1
      whenUnsatisfiable: DoNotSchedule

natsBox:
  enabled: false
