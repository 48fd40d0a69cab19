{{- if .Values.lake.url }}
apiVersion: ray.io/v1
kind: {{ empty .Values.lake.job | ternary "RayCluster" "RayJob" }}
metadata:
  name: {{ include "otel-cpt.ray" . }}
  labels:
    {{- include "otel-cpt.labels" . | replace "component: server" "component: ray" | nindent 4 }}
spec:
  {{- with .Values.lake.job }}
  entrypoint: {{ printf "otel-cpt %s" . | quote }}
  shutdownAfterJobFinishes: true
  backoffLimit: 2
  rayClusterSpec:
    {{- include "otel-cpt.rayCluster" $ | nindent 4 }}
  {{- else }}
  {{- include "otel-cpt.rayCluster" . | nindent 2 }}
  {{- end }}
{{- end }}
