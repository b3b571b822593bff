{{- $name := .Release.Name }}
{{- range $kind := list "Deployment" "StatefulSet" "DaemonSet" }}
---
apiVersion: apps/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
spec:
  {{- if ne $kind "DaemonSet" }}
  replicas: 2
  {{- end }}
  selector:
    matchLabels: {app: {{ $name }}, kind: {{ $kind }}}
  template:
    metadata:
      labels: {app: {{ $name }}, kind: {{ $kind }}}
    spec:
      containers:
      - name: app
        image: {{ eq $kind "Deployment" | ternary $.Values.webImage "" | default $.Values.image }}
        envFrom:
        - configMapRef: {name: {{ $name }}}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
spec:
  type: {{ .Values.serviceType }}
  selector: {app: {{ $name }}}
  ports:
  - port: 80
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: {{ $name }}, kind: Deployment}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  annotations:
    helm.sh/hook: pre-install
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
      - {name: migrate, image: "registry.example/shop/migrate:1"}
{{- with .Values.jobImage }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-{{ $.Release.Revision }}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
      - {name: load, image: {{ quote . }}}
{{- end }}
