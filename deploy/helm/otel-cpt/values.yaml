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
