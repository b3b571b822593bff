{{- $name := include "agent.name" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "agent.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  # A standby counts as ready, which would hide a bad token from `helm upgrade --wait`.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "agent.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "agent.selector" . | nindent 8 }}
      {{- $settings := list .Values.hub .Values.joinToken | toJson | sha256sum }}
      annotations: {{ merge (dict "eskadra.dev/settings" $settings) .Values.podAnnotations | toJson }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      securityContext: {{ toJson .Values.podSecurityContext }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" "affinity" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- if not .Values.affinity }}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            {{- include "agent.selector" . | nindent 12 }}
      {{- end }}
      volumes:
      - name: settings
        projected:
          sources:
          - secret: {name: {{ $name }}.settings}
          {{- with .Values.joinTokenSecret }}
          - secret: {name: {{ quote . }}, optional: true, items: [{key: token, path: token}]}
          {{- end }}
      containers:
      - name: agent
        image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        terminationMessagePolicy: FallbackToLogsOnError
        args:
        - agent
        - --cluster-name={{ .Values.clusterName }}
        - {{ printf "--hub-url=%s" .Values.hub.url | quote }}
        - --hub-ca-file=/etc/eskadra/ca.crt
        {{- with .Values.hub.serverName }}
        - {{ printf "--hub-server-name=%s" . | quote }}
        {{- end }}
        - --join-token-file=/etc/eskadra/token
        - --credential-lifetime={{ .Values.credentialLifetime }}
        - --tunnel={{ .Values.tunnel.enabled }}
        {{- with .Values.tunnel.url }}
        - {{ printf "--gateway-url=%s" . | quote }}
        {{- end }}
        - --allow={{ list (ternary "exec" "" .Values.allow.exec) (ternary "proxy" "" .Values.allow.proxy) | compact | join "," | default "none" }}
        - --log-level={{ .Values.logLevel }}
        - --log-format={{ .Values.logFormat }}
        {{- range .Values.extraArgs }}
        - {{ quote . }}
        {{- end }}
        {{- if .Values.hub.proxyURL }}
        env:
        - name: ESKADRA_HUB_PROXY_URL
          valueFrom: {secretKeyRef: {name: {{ $name }}.settings, key: proxyURL}}
        {{- end }}
        resources: {{ toJson .Values.resources }}
        ports:
        - {name: metrics, containerPort: 8080}
        livenessProbe:
          httpGet: {path: /healthz, port: metrics}
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: metrics}
          periodSeconds: 3
          timeoutSeconds: 3
        volumeMounts:
        - {name: settings, mountPath: /etc/eskadra, readOnly: true}
{{- if and .Values.podDisruptionBudget.enabled (gt (int .Values.replicas) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "agent.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  # An agent that is cut off from the hub is not ready, and must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "agent.selector" . | nindent 6 }}
{{- end }}
{{- if .Values.monitoring.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "agent.metadata" . | nindent 2 }}
    {{- with .Values.monitoring.podMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "agent.selector" . | nindent 6 }}
  podMetricsEndpoints:
  - {port: metrics, interval: {{ quote .Values.monitoring.podMonitor.interval }}}
{{- end }}
