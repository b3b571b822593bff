{{- $version := int .Values.version }}
{{- range $name := list "web" "worker" }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {version: "{{ $version }}"}
spec:
  replicas: 1
  selector:
    matchLabels: {app: {{ $name }}}
  template:
    metadata:
      labels: {app: {{ $name }}}
    spec:
      containers:
      - name: app
        image: "app:{{ $version }}"
        envFrom:
        - secretRef: {name: key}
{{- end }}
---
apiVersion: v1
kind: Secret
metadata:
  name: key
  labels: {version: "{{ $version }}"}
data:
  word: {{ printf "hunter%d" $version | b64enc }}
{{- range $name := list "web" (printf "only-%d" $version) }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {version: "{{ $version }}"}
spec:
  selector: {app: web}
  ports:
  - {name: http, port: {{ add 8000 $version }}}
{{- end }}
{{- range $name, $when := dict "migrate" "pre" "check" "post" }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  labels: {version: "{{ $version }}"}
  annotations:
    helm.sh/hook: {{ $when }}-install,{{ $when }}-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: app
        image: "{{ eq $when "pre" | ternary $.Values.migration $.Values.check }}:{{ $version }}"
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: unmigrate
  annotations:
    helm.sh/hook: pre-rollback
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
      - {name: app, image: "{{ .Values.migration }}:{{ $version }}"}
