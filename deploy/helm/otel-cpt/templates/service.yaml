apiVersion: v1
kind: Service
metadata:
  name: {{ include "otel-cpt.name" . }}
  labels:
    {{- include "otel-cpt.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "otel-cpt.selector" . | nindent 4 }}
  ports:
    - name: otlp-grpc
      port: 4317
      targetPort: grpc
    - name: {{ include "otel-cpt.scheme" . }}
      port: 4318
      targetPort: http
