{{- /* `eskadra init` makes the roles. */}}
{{- if and .Values.dashboard.enabled (eq .Values.hub.mode "host") }}
{{- $part := list . "dashboard" }}
{{- $name := printf "%s-dashboard" (include "eskadra.name" .) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "eskadra.metadata" $part | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "eskadra.labels" $part | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: eskadra-dashboard}
subjects:
- {kind: ServiceAccount, namespace: {{ quote .Release.Namespace }}, name: {{ $name }}}
{{- end }}
