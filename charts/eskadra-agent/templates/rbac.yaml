{{- $name := include "agent.name" . }}
{{- $global := printf "%s:%s" .Release.Namespace $name }}
{{- $own := printf "eskadra-agent-%s" .Values.clusterName }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "agent.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $global }}
  {{- include "agent.labels" . | nindent 2 }}
rules:
# To report the member's ID and capacity.
- {apiGroups: [""], resources: [namespaces], verbs: [get], resourceNames: [kube-system]}
- {apiGroups: [""], resources: [nodes, pods], verbs: [list, watch]}
- {apiGroups: [karpenter.sh], resources: [nodepools], verbs: [list, watch]}
# To say why pods do not run.
- {apiGroups: [""], resources: [pods, events], verbs: [get, list, watch]}
{{- if .Values.tunnel.enabled }}
- {apiGroups: [""], resources: [pods/log], verbs: [get]}
- {apiGroups: [apps, batch], resources: [replicasets, jobs], verbs: [get, list, watch]}
- {apiGroups: [metrics.k8s.io], resources: [pods], verbs: [get, list]}
{{- if .Values.allow.exec }}
- {apiGroups: [""], resources: [pods/exec, pods/attach, pods/portforward], verbs: [get, create]}
{{- end }}
{{- if .Values.allow.proxy }}
# RBAC cannot narrow this to a prefix. The agent puts eskadra: before every name.
- {apiGroups: [""], resources: [users, groups], verbs: [impersonate]}
{{- end }}
{{- end }}
{{- range .Values.rules }}
- {{ toJson . }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ quote $global }}
  {{- include "agent.labels" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $global }}}
subjects:
- {kind: ServiceAccount, namespace: {{ quote .Release.Namespace }}, name: {{ $name }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "agent.metadata" . | nindent 2 }}
rules:
# Its credential. The agent makes this Secret, so it outlives the release.
- {apiGroups: [""], resources: [secrets], verbs: [get, create, patch], resourceNames: [{{ $own }}]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, update], resourceNames: [{{ $own }}]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "agent.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
- {kind: ServiceAccount, namespace: {{ quote .Release.Namespace }}, name: {{ $name }}}
