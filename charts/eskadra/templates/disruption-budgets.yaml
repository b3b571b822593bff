{{- $hub := .Values.hub }}
{{- $replicas := dict "hub" $hub.replicas }}
{{- if .Values.gateway.enabled }}
{{- $_ := set $replicas "gateway" .Values.gateway.replicas }}
{{- end }}
{{- if .Values.dashboard.enabled }}
{{- $_ := set $replicas "dashboard" .Values.dashboard.replicas }}
{{- end }}
{{- if eq $hub.mode "dedicated" }}
{{- $_ := set $replicas "apiserver" $hub.apiserver.replicas }}
{{- $_ := set $replicas "etcd" (include "eskadra.etcdHosts" . | fromJsonArray | len) }}
{{- end }}
{{- range $component, $count := $replicas }}
{{- if and $.Values.podDisruptionBudget.enabled (gt (int $count) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "eskadra.metadata" (list $ $component) | nindent 2 }}
spec:
  maxUnavailable: 1
  # A member of etcd is not ready without a quorum, and is needed to get one back.
  unhealthyPodEvictionPolicy: {{ ternary "IfHealthyBudget" "AlwaysAllow" (eq $component "etcd") }}
  selector:
    matchLabels:
      {{- include "eskadra.selector" (list $ $component) | nindent 6 }}
{{- end }}
{{- end }}
