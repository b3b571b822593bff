{{- if eq .Values.hub.mode "dedicated" }}
{{- $part := list . "certs" }}
{{- $name := include "eskadra.name" . }}
{{- $certificates := .Values.hub.certificates }}
{{- $etcdHosts := include "eskadra.etcdHosts" . | fromJsonArray }}
{{- $hosts := concat (list (printf "%s-apiserver.%s.svc" $name .Release.Namespace) "localhost" "127.0.0.1") $certificates.extraHosts }}
{{- with .Values.hub.apiserver.url }}
{{- $hosts = append $hosts (urlParse .).hostname }}
{{- end }}
{{- $made := list "keys" }}
{{- if $certificates.managed }}
{{- $made = concat $made (list "apiserver" "controller-manager" "hub" "admin" "dashboard" "gateway") }}
{{- if not $certificates.caSecret }}{{ $made = append $made "ca" }}{{ end }}
{{- if $etcdHosts }}{{ $made = concat $made (list "etcd-ca" "etcd" "etcd-client") }}{{ end }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "eskadra.metadata" $part | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "eskadra.metadata" $part | nindent 2 }}
rules:
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, create, patch]
  resourceNames:
  {{- range $made }}
  - {{ $name }}-{{ . }}
  {{- end }}
- apiGroups: [""]
  resources: [secrets]
  verbs: [get]
  resourceNames: {{ list (printf "%s-apiserver" $name) $certificates.caSecret | compact | toJson }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, update]
  resourceNames: [{{ $name }}-certs]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "eskadra.metadata" $part | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-certs}
subjects:
- {kind: ServiceAccount, namespace: {{ quote .Release.Namespace }}, name: {{ $name }}-certs}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "eskadra.metadata" $part | nindent 2 }}
spec:
  replicas: 1
  # A standby counts as ready, which would hide a bad CA from `helm upgrade --wait`.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "eskadra.selector" $part | nindent 6 }}
  template:
    {{- include "eskadra.pod" $part | nindent 4 }}
      serviceAccountName: {{ $name }}-certs
      containers:
      - name: certs
        {{- include "eskadra.container" . | nindent 8 }}
        args:
        - certs
        - --name={{ $name }}
        - --log-level={{ .Values.logLevel }}
        - --log-format={{ .Values.logFormat }}
        {{- if $certificates.managed }}
        - --admin-generation={{ int $certificates.adminGeneration }}
        - --lifetime={{ $certificates.lifetime }}
        - {{ printf "--apiserver-hosts=%s" (uniq $hosts | join ",") | quote }}
        {{- with $etcdHosts }}
        - --etcd-hosts={{ join "," . }},localhost,127.0.0.1
        {{- end }}
        {{- with $certificates.caSecret }}
        - --ca-secret={{ . }}
        {{- end }}
        {{- end }}
        resources: {{ toJson $certificates.resources }}
        {{- include "eskadra.probes" . | nindent 8 }}
{{- end }}
