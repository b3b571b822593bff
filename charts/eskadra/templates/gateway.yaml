{{- if .Values.gateway.enabled }}
{{- $part := list . "gateway" }}
{{- $name := printf "%s-gateway" (include "eskadra.name" .) }}
{{- $dedicated := eq .Values.hub.mode "dedicated" }}
{{- $service := include "eskadra.gatewayService" . | fromJson }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "eskadra.metadata" $part | nindent 2 }}
spec:
  replicas: {{ .Values.gateway.replicas }}
  selector:
    matchLabels:
      {{- include "eskadra.selector" $part | nindent 6 }}
  template:
    {{- include "eskadra.pod" $part | nindent 4 }}
      serviceAccountName: {{ $name }}
      {{- if $dedicated }}
      {{- include "eskadra.clientVolumes" $part | nindent 6 }}
      {{- end }}
      containers:
      - name: gateway
        {{- include "eskadra.container" . | nindent 8 }}
        args:
        - gateway
        - --service={{ $name }}
        - --peers={{ $name }}-peers.{{ .Release.Namespace }}.svc:8443
        {{- with .Values.gateway.url }}
        - {{ printf "--url=%s" . | quote }}
        {{- end }}
        {{- with .Values.gateway.clusterProfileNamespaces }}
        - --cluster-profile-namespaces={{ join "," . }}
        {{- end }}
        - --log-level={{ .Values.logLevel }}
        - --log-format={{ .Values.logFormat }}
        {{- if $dedicated }}
        - --kubeconfig=/etc/eskadra/kubeconfig/kubeconfig
        {{- end }}
        {{- range .Values.gateway.extraArgs }}
        - {{ quote . }}
        {{- end }}
        resources: {{ toJson .Values.gateway.resources }}
        {{- include "eskadra.probes" . | replace "ports:" "ports:\n- {name: gateway, containerPort: 8443}" | nindent 8 }}
        {{- if $dedicated }}
        {{- include "eskadra.clientMounts" . | nindent 8 }}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "eskadra.metadata" $part | nindent 2 }}
  {{- with $service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ $service.type }}
  {{- if eq $service.type "LoadBalancer" }}
  {{- with $service.loadBalancerClass }}
  loadBalancerClass: {{ quote . }}
  {{- end }}
  {{- with $service.loadBalancerSourceRanges }}
  loadBalancerSourceRanges: {{ toJson . }}
  {{- end }}
  {{- end }}
  selector:
    {{- include "eskadra.selector" $part | nindent 4 }}
  ports:
  - name: https
    port: {{ $service.port }}
    targetPort: gateway
    {{- with $service.nodePort }}
    nodePort: {{ . }}
    {{- end }}
---
# An agent's tunnel ends at one replica, where the others find it.
apiVersion: v1
kind: Service
metadata:
  {{- include "eskadra.metadata" (list . "gateway-peers") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "eskadra.selector" $part | nindent 4 }}
  ports:
  - {name: https, port: 8443, targetPort: gateway}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "eskadra.metadata" $part | nindent 2 }}
{{- $profiles := .Values.gateway.clusterProfileNamespaces }}
{{- range $namespace := append $profiles .Release.Namespace | uniq }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "eskadra.labels" $part | nindent 4 }}
rules:
{{- if eq $namespace $.Release.Namespace }}
- {apiGroups: [""], resources: [services], verbs: [get], resourceNames: [{{ $name }}]}
{{- end }}
{{- if has $namespace $profiles }}
- {apiGroups: [multicluster.x-k8s.io], resources: [clusterprofiles, clusterprofiles/status], verbs: [list, create, patch, delete]}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "eskadra.labels" $part | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
- {kind: ServiceAccount, namespace: {{ quote $.Release.Namespace }}, name: {{ $name }}}
{{- end }}
{{- end }}
