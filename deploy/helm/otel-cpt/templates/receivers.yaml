{{- if .Values.lake.url }}
{{- $scheme := include "otel-cpt.scheme" . }}
{{- $selector := include "otel-cpt.selector" . | replace "component: server" "component: receiver" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "otel-cpt.name" . }}-receivers
  labels:
    {{- $selector | nindent 4 }}
spec:
  replicas: {{ .Values.lake.receivers.replicas }}
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- $selector | nindent 8 }}
      annotations:
        checksum/config: {{ include "otel-cpt.config" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "otel-cpt.lakePod" . | nindent 6 }}
      containers:
        - name: receiver
          {{- include "otel-cpt.lakeContainer" . | nindent 10 }}
          args: [serve, --grpc, "0.0.0.0:4317", --http, "0.0.0.0:4318", --lake, {{ quote .Values.lake.url }}]
          env:
            - {name: OTEL_CPT_SETTINGS, value: /etc/otel-cpt/config/otel-cpt.toml}
          envFrom:
            - secretRef: {name: {{ .Values.secretName | quote }}}
            - secretRef: {name: {{ .Values.lake.secretName | quote }}}
          ports:
            - {name: grpc, containerPort: 4317}
            - {name: http, containerPort: 4318}
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ upper $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ upper $scheme }}}
            timeoutSeconds: 5
          resources: {{ toJson .Values.lake.receivers.resources }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: config, mountPath: /etc/otel-cpt/config, readOnly: true}
            {{- if .Values.tlsSecretName }}
            - {name: tls, mountPath: /etc/otel-cpt/tls, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: config, configMap: {name: {{ include "otel-cpt.name" . }}}}
        {{- with .Values.tlsSecretName }}
        - {name: tls, secret: {secretName: {{ quote . }}, defaultMode: 0440}}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "otel-cpt.name" . }}-receivers
  labels:
    {{- $selector | nindent 4 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- $selector | nindent 4 }}
  ports:
    - {name: otlp-grpc, port: 4317, targetPort: grpc}
    - {name: {{ $scheme }}, port: 4318, targetPort: http}
{{- end }}
