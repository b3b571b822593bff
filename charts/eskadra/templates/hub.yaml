{{- $part := list . "hub" }}
{{- $dedicated := eq .Values.hub.mode "dedicated" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "eskadra.metadata" $part | nindent 2 }}
spec:
  replicas: {{ .Values.hub.replicas }}
  selector:
    matchLabels:
      {{- include "eskadra.selector" $part | nindent 6 }}
  template:
    {{- include "eskadra.pod" $part | nindent 4 }}
      {{- if $dedicated }}
      {{- if .Values.hub.clusterAPI.namespaces }}
      serviceAccountName: {{ include "eskadra.name" . }}-hub
      {{- else }}
      automountServiceAccountToken: false
      {{- end }}
      {{- include "eskadra.clientVolumes" $part | nindent 6 }}
      # The CRDs are in the binary, so they are brought up to date before a new version runs.
      initContainers:
      - name: init
        {{- include "eskadra.container" . | nindent 8 }}
        args:
        - init
        - --kubeconfig=/etc/eskadra/kubeconfig/kubeconfig
        - --mode=dedicated
        - --wait=10m
        {{- if .Values.hub.certificates.managed }}
        - --admin-generation={{ int .Values.hub.certificates.adminGeneration }}
        {{- end }}
        - --log-format={{ .Values.logFormat }}
        {{- with .Values.hub.id }}
        - {{ printf "--hub-id=%s" . | quote }}
        {{- end }}
        resources: {{ toJson .Values.hub.resources }}
        {{- include "eskadra.clientMounts" . | nindent 8 }}
      {{- else }}
      serviceAccountName: {{ include "eskadra.name" . }}-hub
      {{- end }}
      containers:
      - name: hub
        {{- include "eskadra.container" . | nindent 8 }}
        args:
        - hub
        - --log-level={{ .Values.logLevel }}
        - --log-format={{ .Values.logFormat }}
        {{- if $dedicated }}
        - --kubeconfig=/etc/eskadra/kubeconfig/kubeconfig
        {{- end }}
        {{- with .Values.hub.clusterAPI.namespaces }}
        - --cluster-api-namespaces={{ join "," . }}
        - --cluster-api-on-host
        {{- end }}
        {{- range .Values.hub.extraArgs }}
        - {{ quote . }}
        {{- end }}
        resources: {{ toJson .Values.hub.resources }}
        {{- include "eskadra.probes" . | nindent 8 }}
        {{- if $dedicated }}
        {{- include "eskadra.clientMounts" . | nindent 8 }}
        {{- end }}
