{{- $edge := printf "%s-edge" (include "corral.name" .) }}
apiVersion: v1
kind: Pod
metadata: {{- include "corral.metadata" (list . "test") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- include "corral.podBasics" (list . 10001 dict) | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: check
      image: {{ include "corral.image" . | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      command: [python, -c, {{ .Files.Get "files/check.py" | toJson }}]
      {{- include "corral.containerSecurity" . | nindent 6 }}
      resources: {{ toJson .Values.defaults.resources }}
      env:
        - name: CORRAL_URL
          value: {{ empty .Values.tls.existingSecret | ternary "http" "https" }}://{{ $edge }}:{{ .Values.service.port }}
        - name: CORRAL_API_KEY
          valueFrom: {secretKeyRef: {name: {{ include "corral.secret" . | quote }}, key: admin-key, optional: true}}
  {{- with .Values.tls.existingSecret }}
        - {name: CORRAL_CA_FILE, value: /etc/corral-tls/ca.crt}
      volumeMounts: [{name: tls, mountPath: /etc/corral-tls, readOnly: true}]
  volumes: [{name: tls, secret: {secretName: {{ quote . }}, items: [{key: ca.crt, path: ca.crt}]}}]
  {{- end }}
