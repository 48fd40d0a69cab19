{{/* A StatefulSet's name may have 52 characters: its pods' labels add a hash to it. */}}
{{- define "otel-cpt.name" -}}
{{- contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{- define "otel-cpt.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: server
{{- end -}}

{{- define "otel-cpt.labels" -}}
{{ include "otel-cpt.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "otel-cpt.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end -}}

{{- define "otel-cpt.scheme" -}}
{{ .Values.tlsSecretName | empty | ternary "http" "https" }}
{{- end -}}

{{- define "otel-cpt.config" -}}
{{- $config := deepCopy .Values.config -}}
{{- if .Values.tlsSecretName -}}
{{- $tls := dict "tls_cert" "/etc/otel-cpt/tls/tls.crt" "tls_key" "/etc/otel-cpt/tls/tls.key" -}}
{{- $config = mergeOverwrite $config (dict "server" $tls) -}}
{{- end -}}
{{- toToml $config -}}
{{- end -}}

{{/* KubeRay adds to a name, and allows a job's 47 characters. */}}
{{- define "otel-cpt.ray" -}}
{{ include "otel-cpt.name" . | trunc 43 | trimSuffix "-" }}-ray
{{- end -}}

{{/* What every pod that reaches the lake has. */}}
{{- define "otel-cpt.lakePod" -}}
serviceAccountName: {{ .Values.lake.serviceAccountName | quote }}
automountServiceAccountToken: false
enableServiceLinks: false
imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- end -}}

{{- define "otel-cpt.lakeContainer" -}}
image: {{ include "otel-cpt.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end -}}

{{- define "otel-cpt.rayContainer" -}}
{{ include "otel-cpt.lakeContainer" . }}
env:
  - {name: HOME, value: /tmp}
  - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
  # A head would otherwise still report that reporting is off.
  - {name: RAY_USAGE_STATS_REPORT_URL, value: ""}
  - {name: RAY_AUTH_MODE, value: token}
  - {name: OTEL_CPT_DATA, value: /var/lib/otel-cpt/store}
  - {name: OTEL_CPT_SETTINGS, value: /etc/otel-cpt/config/otel-cpt.toml}
envFrom:
  - secretRef: {name: {{ .Values.lake.secretName | quote }}}
{{- end -}}

{{/* A job's head holds the store, and has the dashboard's server, through which KubeRay submits the job. */}}
{{- define "otel-cpt.rayCluster" -}}
{{- $job := not (empty .Values.lake.job) -}}
rayVersion: "2.61.0"
{{- if $job }}
authOptions: {mode: token}
{{- end }}
headGroupSpec:
  rayStartParams: {num-cpus: "0", include-dashboard: {{ quote $job }}, disable-usage-stats: "true"}
  template:
    spec:
      {{- include "otel-cpt.lakePod" . | nindent 6 }}
      containers:
        - name: head
          {{- include "otel-cpt.rayContainer" . | nindent 10 }}
          resources: {{ toJson .Values.lake.driverResources }}
          # KubeRay's own probes need the dashboard.
          livenessProbe: {tcpSocket: {port: 6379}, initialDelaySeconds: 60}
          readinessProbe: {tcpSocket: {port: 6379}}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            # Without this file in its home, Ray asks cloud metadata services where it runs.
            - {name: config, mountPath: /tmp/ray_bootstrap_config.yaml, subPath: ray.yaml}
            {{- if $job }}
            - {name: data, mountPath: /var/lib/otel-cpt}
            - {name: config, mountPath: /etc/otel-cpt/config, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- if $job }}
        - {name: data, persistentVolumeClaim: {claimName: data-{{ include "otel-cpt.name" . }}-0}}
        {{- end }}
        - {name: config, configMap: {name: {{ include "otel-cpt.name" . }}}}
workerGroupSpecs:
  - groupName: workers
    replicas: {{ .Values.lake.workers.replicas }}
    minReplicas: {{ .Values.lake.workers.replicas }}
    maxReplicas: {{ .Values.lake.workers.replicas }}
    rayStartParams: {node-manager-port: "6380"}
    template:
      spec:
        {{- include "otel-cpt.lakePod" . | nindent 8 }}
        containers:
          - name: worker
            {{- include "otel-cpt.rayContainer" . | nindent 12 }}
            resources: {{ toJson .Values.lake.workers.resources }}
            livenessProbe: {tcpSocket: {port: 6380}, initialDelaySeconds: 60}
            readinessProbe: {tcpSocket: {port: 6380}}
            volumeMounts:
              - {name: tmp, mountPath: /tmp}
        volumes:
          - {name: tmp, emptyDir: {}}
{{- end -}}
