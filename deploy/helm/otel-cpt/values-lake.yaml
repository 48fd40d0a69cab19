# helm install otel-cpt deploy/helm/otel-cpt -f deploy/helm/otel-cpt/values-lake.yaml
image:
  # docker build -f deploy/Dockerfile --build-arg PACKAGE='.[cluster]' --build-arg ALSO='ray[default]' .
  repository: registry.example/otel-cpt-cluster
persistence:
  size: 200Gi
config:
  server:
    memory_mb: 2048
lake:
  url: s3://example-costs/otel-cpt?region=eu-west-1
  receivers:
    replicas: 3
