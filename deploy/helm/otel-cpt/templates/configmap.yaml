apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "otel-cpt.name" . }}
  labels:
    {{- include "otel-cpt.labels" . | nindent 4 }}
data:
  {{- if .Values.lake.url }}
  ray.yaml: "{}"
  {{- end }}
  otel-cpt.toml: |
    {{- include "otel-cpt.config" . | nindent 4 }}
