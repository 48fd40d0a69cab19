{{- $scheme := include "otel-cpt.scheme" . | upper -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "otel-cpt.name" . }}
  labels:
    {{- include "otel-cpt.labels" . | nindent 4 }}
spec:
  # A store has one writer, and a second replica would hold half of each task's spend.
  replicas: {{ and .Values.lake.url .Values.lake.job | empty | ternary 1 0 }}
  serviceName: {{ include "otel-cpt.name" . }}
  selector:
    matchLabels:
      {{- include "otel-cpt.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "otel-cpt.labels" . | nindent 8 }}
      annotations:
        checksum/config: {{ include "otel-cpt.config" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- if .Values.lake.url }}
      serviceAccountName: {{ .Values.lake.serviceAccountName | quote }}
      {{- end }}
      automountServiceAccountToken: false
      # A Service named otel-cpt would otherwise add variables that start with OTEL_CPT_.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        # The default opens every file of the store to the group at each mount.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: otel-cpt
          image: {{ include "otel-cpt.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [serve, --grpc, "0.0.0.0:4317", --http, "0.0.0.0:4318"{{ with .Values.lake.url }}, --data, /var/lib/otel-cpt/store, --lake, {{ quote . }}{{ end }}]
          env:
            - name: OTEL_CPT_DATA
              value: /var/lib/otel-cpt/store
            - name: OTEL_CPT_SETTINGS
              value: /etc/otel-cpt/config/otel-cpt.toml
          envFrom:
            - secretRef:
                name: {{ .Values.secretName | quote }}
            {{- if .Values.lake.url }}
            - secretRef:
                name: {{ .Values.lake.secretName | quote }}
            {{- end }}
          ports:
            - name: grpc
              containerPort: 4317
            - name: http
              containerPort: 4318
          # Ten minutes, for a migration or for recovery after a crash.
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: data
              mountPath: /var/lib/otel-cpt
            - name: tmp
              mountPath: /tmp
            - name: config
              mountPath: /etc/otel-cpt/config
              readOnly: true
            {{- if .Values.tlsSecretName }}
            - name: tls
              mountPath: /etc/otel-cpt/tls
              readOnly: true
            {{- end }}
        {{- if .Values.lake.url }}
        # The driver has to be beside the store, so it joins the cluster as a node that takes no work.
        - name: settle
          {{- include "otel-cpt.rayContainer" . | nindent 10 }}
          command:
            - sh
            - -c
            - ray start --address="$1" --num-cpus=0 && exec otel-cpt settle --ray "$1" --lake "$2" --every "$3"
            - settle
            - {{ include "otel-cpt.ray" . }}-head-svc:6379
            - {{ .Values.lake.url | quote }}
            - {{ .Values.lake.settleEverySeconds | quote }}
          resources: {{ toJson .Values.lake.driverResources }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/otel-cpt}
            - {name: tmp, mountPath: /tmp}
            - {name: config, mountPath: /etc/otel-cpt/config, readOnly: true}
        {{- end }}
      volumes:
        - name: tmp
          emptyDir: {}
        - name: config
          configMap:
            name: {{ include "otel-cpt.name" . }}
        {{- with .Values.tlsSecretName }}
        - name: tls
          secret:
            secretName: {{ quote . }}
            defaultMode: 0440
        {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.persistence.size }}
