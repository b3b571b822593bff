{{/* Short enough for the longest suffix, and for the revision label of etcd's pods. */}}
{{- define "eskadra.name" -}}
{{- $usual := ternary .Release.Name (printf "%s-eskadra" .Release.Name) (contains "eskadra" .Release.Name) -}}
{{- .Values.fullnameOverride | default $usual | replace "." "-" | trunc 40 | trimSuffix "-" -}}
{{- end }}

{{- define "eskadra.image" -}}
{{- printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote -}}
{{- end }}

{{/* Each of the rest takes (list ROOT COMPONENT). */}}
{{- define "eskadra.selector" -}}
app.kubernetes.io/name: eskadra
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- /* A selector cannot be changed, so neither can the mode, even where the chart is rendered without lookup. */}}
{{- if eq (last .) "hub" }}
eskadra.dev/mode: {{ (first .).Values.hub.mode }}
{{- end }}
{{- end }}

{{- define "eskadra.labels" -}}
{{ include "eskadra.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "eskadra.metadata" -}}
name: {{ include "eskadra.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "eskadra.labels" . | nindent 2 }}
{{- end }}

{{/* A pod template, up to its containers. It has no version label, so that an upgrade restarts only what changed. */}}
{{- define "eskadra.pod" -}}
{{- $values := (first .).Values -}}
metadata:
  labels:
    {{- include "eskadra.selector" . | nindent 4 }}
  {{- with $values.podAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  enableServiceLinks: false
  securityContext: {{ toJson $values.podSecurityContext }}
  {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" "affinity" }}
  {{- with get $values $field }}
  {{ $field }}: {{ toJson . }}
  {{- end }}
  {{- end }}
  {{- if not $values.affinity }}
  affinity:
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        podAffinityTerm:
          topologyKey: kubernetes.io/hostname
          labelSelector:
            matchLabels:
              {{- include "eskadra.selector" . | nindent 14 }}
  {{- end }}
{{- end }}

{{/* Takes the capabilities to keep. */}}
{{- define "eskadra.confined" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
    {{- with . }}
    add: {{ toJson . }}
    {{- end }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* What every container of Eskadra's own has. Takes ROOT. */}}
{{- define "eskadra.container" -}}
image: {{ include "eskadra.image" . }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{ include "eskadra.confined" list }}
{{- end }}

{{- define "eskadra.probes" -}}
ports:
- {name: metrics, containerPort: 8080}
livenessProbe:
  httpGet: {path: /healthz, port: metrics}
  timeoutSeconds: 5
readinessProbe:
  httpGet: {path: /readyz, port: metrics}
  periodSeconds: 3
  timeoutSeconds: 3
{{- end }}

{{/* The mounts and volumes behind /etc/eskadra/kubeconfig/kubeconfig. */}}
{{- define "eskadra.clientMounts" -}}
env:
# Nothing reads this. The address in a kubeconfig is taken once, so a new port needs a new pod.
- {name: HUB_PORT, value: {{ quote .Values.hub.apiserver.service.port }}}
volumeMounts:
- {name: kubeconfig, mountPath: /etc/eskadra/kubeconfig, readOnly: true}
- {name: client, mountPath: /etc/eskadra/client, readOnly: true}
- {name: server, mountPath: /etc/eskadra/server, readOnly: true}
{{- end }}

{{- define "eskadra.clientVolumes" -}}
{{- $name := include "eskadra.name" (first .) -}}
volumes:
- name: kubeconfig
  configMap: {name: {{ $name }}-kubeconfig}
- name: client
  secret: {secretName: {{ $name }}-{{ last . }}}
- name: server
  secret:
    secretName: {{ $name }}-apiserver
    items: [{key: ca.crt, path: ca.crt}]
{{- end }}

{{/* A JSON list of the DNS names of etcd's members, or an empty one if etcd is external. Takes ROOT. */}}
{{- define "eskadra.etcdHosts" -}}
{{- $name := include "eskadra.name" . -}}
{{- $hosts := list -}}
{{- if not .Values.hub.etcd.external.endpoints -}}
{{- range until (int .Values.hub.etcd.members) -}}
{{- $hosts = append $hosts (printf "%s-etcd-%d.%s-etcd.%s.svc" $name . $name $.Release.Namespace) -}}
{{- end -}}
{{- end -}}
{{- toJson $hosts -}}
{{- end }}

{{/* The settings of the gateway's Service, as JSON. Annotations may name an address that only one can have. Takes ROOT. */}}
{{- define "eskadra.gatewayService" -}}
{{- $service := deepCopy .Values.gateway.service -}}
{{- $ofHub := .Values.hub.apiserver.service -}}
{{- if and (not $service.type) (eq .Values.hub.mode "dedicated") (not $ofHub.annotations) -}}
{{- range list "type" "loadBalancerClass" "loadBalancerSourceRanges" -}}
{{- $_ := set $service . (get $service . | default (get $ofHub .)) -}}
{{- end -}}
{{- end -}}
{{- set $service "type" ($service.type | default "ClusterIP") | toJson -}}
{{- end }}
