{{- if not .Values.database.existingSecret }}
{{- $id := list . "postgres" }}
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "corral.metadata" $id | nindent 2 }}
spec:
  serviceName: {{ include "corral.name" . }}-postgres
  replicas: 1
  selector:
    matchLabels: {{- include "corral.selector" $id | nindent 6 }}
  template:
    metadata:
      # No version, or each upgrade of corral would restart the database.
      labels: {{ include "corral.podLabels" (list (include "corral.selector" $id) .Values.postgres) }}
    spec:
      {{- include "corral.podBasics" (list . 999 .Values.postgres) | nindent 6 }}
      containers:
        - name: postgres
          image: {{ quote .Values.postgres.image }}
          args: [-c, max_connections={{ .Values.postgres.maxConnections | default (include "corral.connections" .) }}]
          {{- include "corral.containerSecurity" . | nindent 10 }}
          resources: {{ toJson .Values.postgres.resources }}
          ports: [{name: postgres, containerPort: 5432}]
          readinessProbe: {exec: {command: [pg_isready, -h, 127.0.0.1, -U, corral]}, periodSeconds: 5}
          env:
            - {name: POSTGRES_USER, value: corral}
            - {name: POSTGRES_DB, value: corral}
            - name: POSTGRES_PASSWORD
              valueFrom: {secretKeyRef: {name: {{ include "corral.secret" . | quote }}, key: postgres-password}}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql}
            - {name: run, mountPath: /var/run/postgresql}
            - {name: tmp, mountPath: /tmp}
      volumes: [{name: run, emptyDir: {}}, {name: tmp, emptyDir: {}}]
  {{- include "corral.dataVolume" .Values.postgres | nindent 2 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "corral.metadata" $id | nindent 2 }}
spec:
  selector: {{- include "corral.selector" $id | nindent 4 }}
  ports: [{name: postgres, port: 5432, targetPort: postgres}]
{{- end }}
