{{- if .Values.dashboard.enabled }}
{{- $part := list . "dashboard" }}
{{- $name := printf "%s-dashboard" (include "eskadra.name" .) }}
{{- $dedicated := eq .Values.hub.mode "dedicated" }}
{{- $scheme := ternary "HTTP" "HTTPS" .Values.dashboard.behindProxy }}
{{- $tlsSecret := ternary "" .Values.dashboard.tlsSecret .Values.dashboard.behindProxy }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "eskadra.metadata" $part | nindent 2 }}
spec:
  replicas: {{ .Values.dashboard.replicas }}
  selector:
    matchLabels:
      {{- include "eskadra.selector" $part | nindent 6 }}
  template:
    {{- include "eskadra.pod" $part | nindent 4 }}
      {{- if $dedicated }}
      automountServiceAccountToken: false
      {{- include "eskadra.clientVolumes" $part | nindent 6 }}
      {{- else }}
      serviceAccountName: {{ $name }}
      {{- if $tlsSecret }}
      volumes:
      {{- end }}
      {{- end }}
      {{- with $tlsSecret }}
      - name: serving
        secret: {secretName: {{ quote . }}}
      {{- end }}
      containers:
      - name: dashboard
        {{- include "eskadra.container" . | nindent 8 }}
        args:
        - dashboard
        - --sign-in
        - --listen=:8090
        {{- if .Values.dashboard.behindProxy }}
        - --behind-proxy
        {{- else if $tlsSecret }}
        - --tls-cert-file=/etc/eskadra/serving/tls.crt
        - --tls-key-file=/etc/eskadra/serving/tls.key
        {{- end }}
        - --log-level={{ .Values.logLevel }}
        - --log-format={{ .Values.logFormat }}
        {{- if $dedicated }}
        - --kubeconfig=/etc/eskadra/kubeconfig/kubeconfig
        {{- end }}
        {{- range .Values.dashboard.extraArgs }}
        - {{ quote . }}
        {{- end }}
        resources: {{ toJson .Values.dashboard.resources }}
        ports:
        - {name: http, containerPort: 8090}
        livenessProbe:
          httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
          periodSeconds: 3
          timeoutSeconds: 3
        {{- if $dedicated }}
        {{- include "eskadra.clientMounts" . | nindent 8 }}
        {{- else if $tlsSecret }}
        volumeMounts:
        {{- end }}
        {{- if $tlsSecret }}
        - {name: serving, mountPath: /etc/eskadra/serving, readOnly: true}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "eskadra.metadata" $part | nindent 2 }}
spec:
  selector:
    {{- include "eskadra.selector" $part | nindent 4 }}
  ports:
  - {name: http, port: 8090, targetPort: http, appProtocol: {{ lower $scheme }}}
{{- end }}
