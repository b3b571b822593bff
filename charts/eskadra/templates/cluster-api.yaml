{{- $part := list . "hub" }}
{{- $name := printf "%s-hub" (include "eskadra.name" .) }}
{{- if and .Values.hub.clusterAPI.namespaces (eq .Values.hub.mode "dedicated") }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "eskadra.metadata" $part | nindent 2 }}
{{- end }}
{{- range .Values.hub.clusterAPI.namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-cluster-api
  namespace: {{ quote . }}
  labels:
    {{- include "eskadra.labels" $part | nindent 4 }}
rules:
- {apiGroups: [cluster.x-k8s.io], resources: [clusters], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [secrets], verbs: [get]}
- {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-cluster-api
  namespace: {{ quote . }}
  labels:
    {{- include "eskadra.labels" $part | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-cluster-api}
subjects:
- {kind: ServiceAccount, namespace: {{ quote $.Release.Namespace }}, name: {{ $name }}}
{{- end }}
