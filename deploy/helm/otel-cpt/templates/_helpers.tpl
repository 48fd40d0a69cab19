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
