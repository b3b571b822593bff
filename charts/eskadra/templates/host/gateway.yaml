{{- /* `eskadra init` makes the roles. */}}
{{- if and .Values.gateway.enabled (eq .Values.hub.mode "host") }}
{{- $name := printf "%s-gateway" (include "eskadra.name" .) }}
{{- range $suffix, $namespace := dict "" "" "-keys" "karmada-system" "-members" "karmada-cluster" "-clients" "kube-system" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if $namespace }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ $name }}{{ $suffix }}
  {{- with $namespace }}
  namespace: {{ . }}
  {{- end }}
  labels:
    {{- include "eskadra.labels" (list $ "gateway") | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: eskadra-gateway{{ $suffix }}}
subjects:
- {kind: ServiceAccount, namespace: {{ quote $.Release.Namespace }}, name: {{ $name }}}
{{- end }}
{{- end }}
