image:
  # No image is published: build deploy/Dockerfile and push it to your registry.
  repository: otel-cpt
  tag: "" # The chart's appVersion when empty.
  pullPolicy: IfNotPresent
  pullSecrets: []

# An existing Secret with OTEL_CPT_SEND_TOKEN and OTEL_CPT_READ_TOKEN. Each of its keys becomes an
# environment variable, so the secrets of hooks go here too.
secretName: otel-cpt

# An existing Secret of type kubernetes.io/tls. Turns on TLS on both ports.
tlsSecretName: ""

# The content of otel-cpt.toml, written as YAML.
config: {}

persistence:
  size: 20Gi
  storageClass: "" # The cluster's default when empty. Use block storage: the store relies on file locks.

resources:
  requests:
    cpu: 500m
    memory: 1Gi
  limits:
    cpu: "2"
    memory: 4Gi

service:
  type: ClusterIP
  annotations: {}

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}

# Past one machine; see docs/cluster.md and values-lake.yaml. Needs the KubeRay operator.
lake:
  url: "" # s3://BUCKET/PREFIX?region=REGION. Empty for one node.
  # An existing Secret with RAY_AUTH_TOKEN, and AWS keys unless the service account has a role.
  secretName: otel-cpt-lake
  serviceAccountName: default
  settleEverySeconds: 60
  receivers:
    replicas: 2
    resources:
      requests: {cpu: 500m, memory: 512Mi}
      limits: {cpu: "2", memory: 2Gi}
  # Of Ray's head, and of the container beside the store that runs `settle`.
  driverResources:
    requests: {cpu: 500m, memory: 4Gi}
    limits: {cpu: "2", memory: 8Gi}
  workers:
    replicas: 2
    resources:
      requests: {cpu: "4", memory: 8Gi}
      limits: {cpu: "4", memory: 8Gi}
  # A command, such as "rebuild --ray auto". It runs once as a RayJob, in place of the server and its cluster.
  job: ""
